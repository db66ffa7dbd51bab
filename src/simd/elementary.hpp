// exp, log and what derives from them, built from exactly rounded operations alone, so that
// every path gives the same bits. NaN gives NaN. For kernel sources only.
//
// exp and log are within 1.5 ulp, logistic and tanh within 3.
#pragma once

#include "simd/simd.hpp"

namespace widrow::kernels {
namespace {

template <class T>
struct Format;

// `exp_series` is a Chebyshev fit of (e^r - 1 - r) / r^2 on |r| <= ln(2) / 2. `ln2_high` has
// trailing zeros, so its product with an exponent is exact.
template <>
struct Format<float> {
  using Bits = std::uint32_t;
  static constexpr int fraction_bits = 23;
  static constexpr Bits exponent_bias = 127;
  static constexpr float ln2_high = 0.693359375F;
  static constexpr float ln2_low = -2.12194440e-4F;
  static constexpr float exp_from = -87;
  static constexpr float exp_to = 88;
  static constexpr float least_normal = 0x1p-126F;
  static constexpr float exp_series[] = {0.5F, 0.1666657699F, 0.04166655462F, 0.008363179053F,
                                         0.001392618359F};
  static constexpr float log_series[] = {2.F / 3, 2.F / 5, 2.F / 7, 2.F / 9};
};

template <>
struct Format<double> {
  using Bits = std::uint64_t;
  static constexpr int fraction_bits = 52;
  static constexpr Bits exponent_bias = 1023;
  static constexpr double ln2_high = 6.93147180369123816490e-01;
  static constexpr double ln2_low = 1.90821492927058770002e-10;
  static constexpr double exp_from = -708;
  static constexpr double exp_to = 709;
  static constexpr double least_normal = 0x1p-1022;
  static constexpr double exp_series[] = {0.5000000000000001,     0.16666666666666669,
                                          0.04166666666662413,    0.008333333333330062,
                                          0.0013888888917213717,  0.00019841269863053618,
                                          2.4801521295954376e-05, 2.7557268459997064e-06,
                                          2.7620088445409746e-07, 2.510038549551032e-08};
  static constexpr double log_series[] = {2. / 3,  2. / 5,  2. / 7,  2. / 9,  2. / 11,
                                          2. / 13, 2. / 15, 2. / 17, 2. / 19, 2. / 21};
};

template <class T>
constexpr T infinity = __builtin_inf();

template <class T>
WIDROW_INLINE Vec<typename Format<T>::Bits> bits_of(Vec<T> x) {
  return xsimd::bitwise_cast<typename Format<T>::Bits>(x);
}

/// c[0] + c[1] x + ..., two terms a step: half the latency of Horner's rule.
template <class T, size_t n>
WIDROW_INLINE Vec<T> polynomial(const T (&c)[n], Vec<T> x, Vec<T> x_squared) {
  const auto pair = [&](size_t i) {
    return i + 1 < n ? fused(Vec<T>(c[i + 1]), x, Vec<T>(c[i])) : Vec<T>(c[i]);
  };
  Vec<T> sum = pair((n - 1) / 2 * 2);
  WIDROW_UNROLL
  for (size_t i = (n - 1) / 2 * 2; i > 0; i -= 2) sum = fused(sum, x_squared, pair(i - 2));
  return sum;
}

/// e^x = scale (1 + excess), with scale a power of two, for exp_from <= x <= exp_to.
template <class T>
struct Exponential {
  Vec<T> scale;
  Vec<T> excess;

  WIDROW_INLINE explicit Exponential(Vec<T> x) {
    using F = Format<T>;
    // Adding `shift` rounds x / ln 2 to an integer, and leaves it, biased, in the low bits.
    constexpr T shift = T(3ULL << (F::fraction_bits - 1)) + T(F::exponent_bias);
    const Vec<T> shifted = fused(x, Vec<T>(T(1.4426950408889634)), Vec<T>(shift));
    const Vec<T> n = shifted - Vec<T>(shift);
    const Vec<T> r = fused(n, Vec<T>(-F::ln2_low), fused(n, Vec<T>(-F::ln2_high), x));
    const Vec<T> r_squared = r * r;
    scale = xsimd::bitwise_cast<T>(bits_of(shifted) << F::fraction_bits);
    excess = fused(polynomial(F::exp_series, r, r_squared), r_squared, r);
  }

  /// e^x + addend, without cancellation near x = 0.
  [[nodiscard]] WIDROW_INLINE Vec<T> plus(T addend) const {
    return fused(scale, excess, scale + Vec<T>(addend));
  }
};

/// 0 below exp_from, so never subnormal, and infinite above exp_to.
template <class T>
WIDROW_INLINE Vec<T> exp(Vec<T> x) {
  const Exponential<T> e(x);
  const Vec<T> low =
      xsimd::select(x < Vec<T>(Format<T>::exp_from), Vec<T>(0), fused(e.scale, e.excess, e.scale));
  return xsimd::select(x > Vec<T>(Format<T>::exp_to), Vec<T>(infinity<T>), low);
}

/// 1 / (1 + e^-x); exactly 0 below exp_from.
template <class T>
WIDROW_INLINE Vec<T> logistic(Vec<T> x) {
  const Mask<T> far = xsimd::abs(x) > Vec<T>(-Format<T>::exp_from);
  const Vec<T> limit = xsimd::select(x > Vec<T>(0), Vec<T>(1), Vec<T>(0));
  return xsimd::select(far, limit, Vec<T>(1) / Exponential<T>(x ^ Vec<T>(-0.0)).plus(1));
}

template <class T>
WIDROW_INLINE Vec<T> tanh(Vec<T> x) {
  const Vec<T> size = xsimd::abs(x);
  const Exponential<T> e(size + size);
  return xsimd::select(size > Vec<T>(20), Vec<T>(1), e.plus(-1) / e.plus(1)) | (x & Vec<T>(-0.0));
}

/// With x = 2^n (1 + f) and s = f / (2 + f), ln(1 + f) = 2 atanh(s) = f - s (f - s^2 series).
/// It gives ln(x / 2^raised), for an x that is positive, finite and not subnormal.
template <class T>
WIDROW_INLINE Vec<T> log_of_normal(Vec<T> x, Vec<T> raised = Vec<T>(0)) {
  using F = Format<T>;
  using Bits = Vec<typename F::Bits>;
  constexpr T whole = T(1ULL << F::fraction_bits);
  const Bits root_half = bits_of(Vec<T>(T(0.7071067811865476)));
  const Bits moved = bits_of(x) + (bits_of(Vec<T>(1)) - root_half);
  const Bits fraction = moved & Bits((typename F::Bits{1} << F::fraction_bits) - 1);
  const Vec<T> f = xsimd::bitwise_cast<T>(fraction + root_half) - Vec<T>(1);
  const Vec<T> n = xsimd::bitwise_cast<T>((moved >> F::fraction_bits) | bits_of(Vec<T>(whole))) -
                   (Vec<T>(whole + F::exponent_bias) + raised);
  const Vec<T> s = f / (f + Vec<T>(2));
  const Vec<T> z = s * s;
  const Vec<T> correction = fused(z, polynomial(F::log_series, z, z * z), -f);
  return fused(n, Vec<T>(F::ln2_high), f + fused(s, correction, n * Vec<T>(F::ln2_low)));
}

template <class T>
WIDROW_INLINE Vec<T> log(Vec<T> x) {
  constexpr int digits = Format<T>::fraction_bits;
  const Mask<T> tiny = x < Vec<T>(Format<T>::least_normal);
  const Vec<T> result = log_of_normal(xsimd::select(tiny, x * Vec<T>(T(1ULL << digits)), x),
                                      xsimd::select(tiny, Vec<T>(T(digits)), Vec<T>(0)));
  const Vec<T> edge = xsimd::select(x == Vec<T>(0), Vec<T>(-infinity<T>),
                                    xsimd::select(x > Vec<T>(0), x, Vec<T>(T(__builtin_nan("")))));
  return xsimd::select((x > Vec<T>(0)) & (x < Vec<T>(infinity<T>)), result, edge);
}

}  // namespace
}  // namespace widrow::kernels
