// Presents patterns to a layer of Units. For kernel sources only, below a WIDROW_FLAT function.
#pragma once

#include <utility>

#include "simd/linear.hpp"
#include "simd/simd.hpp"

namespace widrow::kernels {
namespace {

/// The dot products that fit in three quarters of the registers.
template <class T>
constexpr size_t most_dots = lesser<size_t>(8, registers * 3 / 4 / PartialSums<T>::count);

/// Keeps a loaded vector in a register. GCC would otherwise load it again for each use.
template <class T>
WIDROW_INLINE Vec<T> held(Vec<T> value) {
#if defined(WIDROW_PATH_AVX2) || defined(WIDROW_PATH_AVX512)
  asm("" : "+v"(value.data));
#endif
  return value;
}

/// One level of PartialSums' tree for two vectors at once: lanes `half` apart are added, those of
/// `a` into the lower lane of each such pair and those of `b` into the upper.
template <size_t half, class T, size_t... lane>
WIDROW_INLINE Vec<T> fold_pair(Vec<T> a, Vec<T> b, std::index_sequence<lane...> /*lanes*/) {
  constexpr size_t n = lanes<T>;
  return __builtin_shufflevector(a.data, b.data, (lane & half ? n + lane : lane)...) +
         __builtin_shufflevector(a.data, b.data, (lane & half ? n + lane - half : lane + half)...);
}

/// Lane k gets the total of v[k], for `count` vectors, which it overwrites.
template <size_t count, class T, size_t half = lanes<T> / 2>
WIDROW_INLINE Vec<T> totals(Vec<T>* v) {
  constexpr size_t left = lesser(half, count);
  WIDROW_UNROLL
  for (size_t k = 0; k < left; ++k) {
    v[k] = fold_pair<half, T>(v[k], v[k + half < count ? k + half : k],
                              std::make_index_sequence<lanes<T>>{});
  }
  if constexpr (half > 1) return totals<left, T, half / 2>(v);
  return v[0];
}

/// emit(r, s, the dot product of unit r and row s of x), for `count` units and x (patterns, n).
/// `column(at, i, part)` gives a function from r to the unit's vector at `at`, which meets the
/// `part` of x at i. Meanwhile it fetches `n` elements at `ahead` into the cache.
template <size_t count, size_t patterns, class T, class Column, class Emit>
WIDROW_INLINE void dots(const T* x, size_t n, const T* ahead, const Column& column,
                        const Emit& emit) {
  constexpr size_t size = count * patterns;
  constexpr size_t parts = PartialSums<T>::count;
  Vec<T> sums[parts][size];
  WIDROW_UNROLL
  for (size_t k = 0; k < parts * size; ++k) sums[k / size][k % size] = Vec<T>(0);
  for_lines<T>(n, [&](size_t i, size_t k, auto part) {
    if (k == 0) __builtin_prefetch(ahead + i);
    Vec<T> values[patterns];
    WIDROW_UNROLL
    for (size_t s = 0; s < patterns; ++s) values[s] = held(part.load(x + s * n + i));
    // Beyond the inputs, the bias and the padding meet zeros.
    const bool whole = std::is_same_v<decltype(part), AllLanes<T>>;
    const auto of_unit = column(whole ? i : n / line<T> * line<T> + k * lanes<T>, i, part);
    WIDROW_UNROLL
    for (size_t r = 0; r < count; ++r) {
      const Vec<T> weights = patterns > 1 ? held(of_unit(r)) : of_unit(r);
      WIDROW_UNROLL
      for (size_t s = 0; s < patterns; ++s) {
        sums[k][s * count + r] = fused(weights, values[s], sums[k][s * count + r]);
      }
    }
  });
  WIDROW_UNROLL
  for (size_t half = parts / 2; half > 0; half /= 2) {
    WIDROW_UNROLL
    for (size_t k = 0; k < half * size; ++k)
      sums[k / size][k % size] += sums[half + k / size][k % size];
  }
  T total[size + lanes<T>];
  constexpr size_t filled = size / lanes<T> * lanes<T>;
  WIDROW_UNROLL
  for (size_t k = 0; k != filled; k += lanes<T>) store(total + k, totals<lanes<T>, T>(sums[0] + k));
  if constexpr (filled < size) store(total + filled, totals<size - filled, T>(sums[0] + filled));
  WIDROW_UNROLL
  for (size_t k = 0; k < size; ++k) emit(k % count, k / count, total[k]);
}

/// Calls `body(first, count)` over `units`, with a constant count of at most `most`.
template <size_t most, class Body>
WIDROW_INLINE void for_tiles(size_t units, const Body& body) {
  for (size_t j = 0; j < units;) {
    const size_t left = units - j;
    const size_t count = left <= most ? left : lesser(most, (left + 1) / 2);
    with_constant<most>(count, [&](auto constant) { body(j, constant); });
    j += count;
  }
}

/// out (patterns, outputs) for x (patterns, n), whose rows may go on with zeros up to `n`. Each
/// tile of units fetches a further row at `ahead`, until `patterns` are on their way.
template <size_t patterns, size_t most, class W, class T>
WIDROW_INLINE void activate(const Units<W>& u, const T* x, size_t n, const T* ahead, T* out,
                            bool backwards = false) {
  size_t tile = 0;
  for_tiles<most>(u.outputs, [&](size_t done, auto count) {
    const size_t j = backwards ? u.outputs - done - count.value : done;
    const T* w = u.weights + j * u.stride;
    dots<count.value, patterns>(
        x, n, ahead + lesser(tile++, patterns - 1) * u.inputs,
        [&](size_t at, size_t /*i*/, auto /*part*/) {
          return [&, at](size_t r) { return load(w + r * u.stride + at); };
        },
        [&](size_t r, size_t s, T sum) {
          out[s * u.outputs + j + r] = sum + w[r * u.stride + u.inputs];
        });
  });
}

/// (x - offset) factor, or x itself if `offset` is null, followed by zeros to the end of a line.
template <class T>
WIDROW_INLINE void stage(const T* x, const T* offset, const T* factor, size_t n, T* to) {
  const auto copy = [&](const auto& value) {
    size_t at = 0;
    for_lines<T>(n, [&](size_t i, size_t /*k*/, auto part) {
      store(to + at, value(i, part));
      at += lanes<T>;
    });
  };
  if (offset == nullptr) {
    return copy([&](size_t i, auto part) { return part.load(x + i); });
  }
  copy([&](size_t i, auto part) {
    return (part.load(x + i) - part.load(offset + i)) * part.load(factor + i);
  });
}

template <class T>
WIDROW_INLINE size_t whole_lines(size_t n) {
  return (n + line<T> - 1) / line<T> * line<T>;
}

/// A pattern and the bias's input, to be added to units. It moves whole vectors of their padded
/// rows, since a load that follows a store of only part of it has to wait.
template <class T>
class Stimulus {
 public:
  WIDROW_INLINE Stimulus(const T* x, size_t inputs, bool bias)
      : x_(x), whole_(inputs / lanes<T> * lanes<T>) {
    static constexpr T one[32] = {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1};
    const size_t rest = inputs - whole_;
    last_ = FirstLanes<T>(rest).load(x + whole_);
    if (bias) last_ |= load(one + 16 - rest);
  }

  WIDROW_INLINE void add_to(T* w, T step) const {
    const Vec<T> factor(step);
#pragma GCC unroll 2
    for (size_t i = 0; i < whole_; i += lanes<T>) {
      store(w + i, fused(factor, load(x_ + i), load(w + i)));
    }
    store(w + whole_, fused(factor, last_, load(w + whole_)));
  }

 private:
  const T* x_;
  size_t whole_;
  Vec<T> last_;
};

/// One pattern of a sequence.
template <class T>
struct Shown {
  const T* x;  ///< Scaled. It lasts until the next pattern but one.
  size_t n;    ///< The length of x, with any zeros that follow the inputs.
  const T* y;
  T weight;
  const T* ahead;  ///< A pattern to come, for the cache.
};

/// Calls `respond(t, shown)` for each pattern of the sequence. `work` holds two rows of units.
template <class T, class Respond>
WIDROW_INLINE void present(const Units<T>& u, const Sequence<T>& l, T* work,
                           const Respond& respond) {
  // Short rows are dealt with in less time than memory takes to answer.
  const size_t lead = u.inputs * sizeof(T) > 1024 ? 2 : 8;
  const bool staged = l.offset != nullptr;
  const size_t n = staged ? whole_lines<T>(u.inputs) : u.inputs;
  for (size_t t = 0; t < l.count; ++t) {
    const size_t row = l.order[t];
    const size_t later = l.order[lesser(t + lead, l.count - 1)];
    const T* ahead = l.x + later * u.inputs;
    __builtin_prefetch(ahead + u.inputs - 1);
    __builtin_prefetch(l.y + later * l.y_row);
    __builtin_prefetch(l.y + later * l.y_row + u.outputs - 1);
    const T* x = l.x + row * u.inputs;
    if (staged) {
      stage(x, l.offset, l.factor, u.inputs, work + t % 2 * n);
      x = work + t % 2 * n;
    }
    respond(t, Shown<T>{x, n, l.y + row * l.y_row, l.weights != nullptr ? l.weights[row] : T(1),
                        ahead});
  }
}

}  // namespace
}  // namespace widrow::kernels
