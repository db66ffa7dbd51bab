// The vector type of the path being compiled. For kernel sources only.
//
// Everything in a kernel source sits in an unnamed namespace, so that the linker can never hand
// wide instructions to baseline code. Results must not depend on `lanes`: vectorise across
// outputs or replicas, or reduce through PartialSums. Use no xsimd function that rounds in its
// own way (exp, log, fma, reduce_add, rsqrt), and no min or max where a NaN or -0 can occur.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <xsimd/xsimd.hpp>

#include "simd/dispatch.hpp"

#if defined(WIDROW_PATH_PORTABLE) || !defined(__OPTIMIZE__)
// Such code is slow anyway (the portable fma is a call), and unrolling only lengthens the build.
#define WIDROW_INLINE inline
#define WIDROW_FLAT
#define WIDROW_UNROLL
#else
#define WIDROW_INLINE [[gnu::always_inline]] inline
/// For the function at the top of a hot loop: inlines every lambda below it, which -O2 does not.
#define WIDROW_FLAT [[gnu::flatten, gnu::noinline]]
#define WIDROW_UNROLL _Pragma("GCC unroll 32")
#endif

/// Defines this path's copy of a table: `WIDROW_KERNEL_TABLE(Dense<float>) = {...};`
#define WIDROW_KERNEL_TABLE(...) \
  template <>                    \
  constinit const __VA_ARGS__ Compiled<__VA_ARGS__, Path::WIDROW_PATH>::table

#ifdef __aarch64__
// xsimd serves float division and square roots on AArch64 with 32-bit Arm's estimates, which
// are not exactly rounded.
namespace xsimd::kernel {
template <>
XSIMD_INLINE batch<float, neon64> div(const batch<float, neon64>& lhs,
                                      const batch<float, neon64>& rhs,
                                      requires_arch<neon> /*arch*/) noexcept {
  return vdivq_f32(lhs, rhs);
}
template <>
XSIMD_INLINE batch<float, neon64> sqrt(const batch<float, neon64>& arg,
                                       requires_arch<neon> /*arch*/) noexcept {
  return vsqrtq_f32(arg);
}
}  // namespace xsimd::kernel
#endif

namespace widrow::kernels {
namespace {

using std::size_t;

#if defined(WIDROW_PATH_AVX512)
using Arch = xsimd::avx512bw;
constexpr size_t registers = 32;
#elif defined(WIDROW_PATH_AVX2)
using Arch = xsimd::fma3<xsimd::avx2>;
constexpr size_t registers = 16;
#elif defined(__aarch64__)
using Arch = xsimd::neon64;
constexpr size_t registers = 32;
#else
using Arch = xsimd::default_arch;
constexpr size_t registers = 16;
#endif

template <class T>
using Vec = xsimd::batch<T, Arch>;
template <class T>
using Mask = xsimd::batch_bool<T, Arch>;
template <class T>
constexpr size_t lanes = Vec<T>::size;
/// The elements of a cache line: a whole number of vectors on every path.
template <class T>
constexpr size_t line = 64 / sizeof(T);

template <class T>
WIDROW_INLINE constexpr T lesser(T a, T b) {
  return b < a ? b : a;
}

template <class T>
WIDROW_INLINE Vec<T> load(const T* from) {
  return Vec<T>::load_unaligned(from);
}

template <class T>
WIDROW_INLINE void store(T* to, Vec<T> value) {
  if constexpr (std::is_floating_point_v<T>) {
    // Unlike an intrinsic's, this store cannot alias sizes and pointers, so they stay in registers.
    using Typed [[gnu::vector_size(sizeof value), gnu::aligned(sizeof(T))]] = T;
    *reinterpret_cast<Typed*>(to) = value.data;
  } else {
    value.store_unaligned(to);
  }
}

WIDROW_INLINE float fused(float a, float b, float c) { return __builtin_fmaf(a, b, c); }
WIDROW_INLINE double fused(double a, double b, double c) { return __builtin_fma(a, b, c); }

/// a b + c with one rounding, on every path.
template <class T>
WIDROW_INLINE Vec<T> fused(Vec<T> a, Vec<T> b, Vec<T> c) {
#ifdef WIDROW_PATH_PORTABLE
  T x[lanes<T>], y[lanes<T>], z[lanes<T>];
  store(x, a);
  store(y, b);
  store(z, c);
  for (size_t i = 0; i < lanes<T>; ++i) z[i] = fused(x[i], y[i], z[i]);
  return load(z);
#else
  return xsimd::fma(a, b, c);
#endif
}

/// The first `count` lanes of a float or double vector, 0 <= count <= lanes. The other lanes
/// load as zero, and their memory is not touched.
template <class T>
class FirstLanes {
 public:
#if defined(WIDROW_PATH_AVX512)
  WIDROW_INLINE explicit FirstLanes(size_t count) : mask_((1U << count) - 1) {}
  WIDROW_INLINE Vec<T> load(const T* from) const {
    if constexpr (sizeof(T) == 4) {
      return _mm512_maskz_loadu_ps(mask_, from);
    } else {
      return _mm512_maskz_loadu_pd(mask_, from);
    }
  }
  WIDROW_INLINE void store(T* to, Vec<T> value) const {
    if constexpr (sizeof(T) == 4) {
      _mm512_mask_storeu_ps(to, mask_, value);
    } else {
      _mm512_mask_storeu_pd(to, mask_, value);
    }
  }

 private:
  __mmask16 mask_;
#else
  WIDROW_INLINE explicit FirstLanes(size_t count) : count_(count) {}
  WIDROW_INLINE Vec<T> load(const T* from) const {
#ifdef WIDROW_PATH_AVX2
    const __m256i mask =
        _mm256_cmpgt_epi32(_mm256_set1_epi32(static_cast<int>(count_ * sizeof(T) / 4)),
                           _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
    if constexpr (sizeof(T) == 4) {
      return _mm256_maskload_ps(from, mask);
    } else {
      return _mm256_maskload_pd(from, mask);
    }
#else
    T values[lanes<T>];
    for (size_t i = 0; i < lanes<T>; ++i) values[i] = i < count_ ? from[i] : T{};
    return kernels::load(values);
#endif
  }
  /// In pieces of 4, 2 and 1: AVX2's masked store is microcoded on AMD processors.
  WIDROW_INLINE void store(T* to, Vec<T> value) const {
    T values[lanes<T>];
    kernels::store(values, value);
    WIDROW_UNROLL
    for (size_t piece = lanes<T>; piece > 0; piece /= 2) {
      const size_t at = count_ & ~(2 * piece - 1) & (lanes<T> - 1);
      if ((count_ & piece) != 0) __builtin_memcpy(to + at, values + at, piece * sizeof(T));
    }
  }

 private:
  size_t count_;
#endif
};

/// FirstLanes' interface for a whole vector.
template <class T>
struct AllLanes {
  WIDROW_INLINE Vec<T> load(const T* from) const { return kernels::load(from); }
  WIDROW_INLINE void store(T* to, Vec<T> value) const { kernels::store(to, value); }
};

/// Calls `body(i, part)` over [0, n) a vector at a time; `part` has load and store.
template <class T, class Body>
WIDROW_INLINE void for_vectors(size_t n, const Body& body) {
  size_t i = 0;
  for (; i + lanes<T> <= n; i += lanes<T>) body(i, AllLanes<T>{});
  if (i < n) body(i, FirstLanes<T>(n - i));
}

/// Calls `body(i, k, part)` over [0, n) padded with zeros to whole lines; the vector at `i`
/// belongs to PartialSums::parts[k].
template <class T, class Body>
WIDROW_INLINE void for_lines(size_t n, const Body& body) {
  constexpr size_t count = line<T> / lanes<T>;
  size_t i = 0;
  for (; i + line<T> <= n; i += line<T>) {
    WIDROW_UNROLL
    for (size_t k = 0; k < count; ++k) body(i + k * lanes<T>, k, AllLanes<T>{});
  }
  if (i == n) return;
  WIDROW_UNROLL
  for (size_t k = 0; k < count; ++k) {
    const size_t at = lesser(n, i + k * lanes<T>);
    body(at, k, FirstLanes<T>(lesser(lanes<T>, n - at)));
  }
}

/// A sum whose order is the same on every path: term i goes to partial sum i mod `line`, and
/// `total` adds the upper half of the partial sums to the lower until one is left.
template <class T>
struct PartialSums {
  static constexpr size_t count = line<T> / lanes<T>;
  Vec<T> parts[count];

  WIDROW_INLINE PartialSums() {
    WIDROW_UNROLL
    for (size_t k = 0; k < count; ++k) parts[k] = Vec<T>(0);
  }

  [[nodiscard]] WIDROW_INLINE T total() const {
    T values[line<T>];
    WIDROW_UNROLL
    for (size_t k = 0; k < count; ++k) store(values + k * lanes<T>, parts[k]);
    return fold<64>(values);
  }

 private:
  template <size_t bytes>
  WIDROW_INLINE static T fold(T* values) {
    if constexpr (bytes == 2 * sizeof(T)) {
      return values[0] + values[1];
    } else {
      using Half [[gnu::vector_size(bytes / 2)]] = T;
      Half low;
      Half high;
      __builtin_memcpy(&low, values, sizeof low);
      __builtin_memcpy(&high, values + sizeof low / sizeof(T), sizeof high);
      low += high;
      __builtin_memcpy(values, &low, sizeof low);
      return fold<bytes / 2>(values);
    }
  }
};

template <class T>
WIDROW_INLINE T dot(const T* a, const T* b, size_t n) {
  PartialSums<T> sums;
  for_lines<T>(n, [&](size_t i, size_t k, auto part) {
    sums.parts[k] = fused(part.load(a + i), part.load(b + i), sums.parts[k]);
  });
  return sums.total();
}

/// y += factor x
template <class T>
WIDROW_INLINE void add_scaled(T* y, T factor, const T* x, size_t n) {
  for_vectors<T>(n, [=](size_t i, auto part) {
    part.store(y + i, fused(Vec<T>(factor), part.load(x + i), part.load(y + i)));
  });
}

/// Calls `body` with `count`, 1 <= count <= most, as a compile-time constant.
template <size_t most, class Body>
WIDROW_INLINE void with_constant(size_t count, const Body& body) {
  if constexpr (most > 1) {
    if (count < most) return with_constant<most - 1>(count, body);
  }
  body(std::integral_constant<size_t, most>{});
}

}  // namespace
}  // namespace widrow::kernels
