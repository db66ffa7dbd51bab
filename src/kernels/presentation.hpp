// Presents patterns to a layer of Units. For kernel sources only.
#pragma once

#include "kernels/linear.hpp"
#include "kernels/simd.hpp"

namespace widrow::kernels {
namespace {

/// The dot products that fit in three quarters of the registers.
template <class T>
constexpr size_t most_dots = lesser<size_t>(8, registers * 3 / 4 / PartialSums<T>::count);

/// emit(r, s, the dot product of row r of `a` and row s of `b`) for `rows` and `others` of them.
/// Meanwhile it fetches `n` elements at `ahead` into the cache.
template <size_t rows, size_t others, class T, class Emit>
WIDROW_INLINE void dots(const T* a, size_t a_row, const T* b, size_t b_row, size_t n,
                        const T* ahead, const Emit& emit) {
  PartialSums<T> sums[rows][others];
  for_lines<T>(n, [&](size_t i, size_t k, auto part) __attribute__((always_inline)) {
    if (k == 0) __builtin_prefetch(ahead + i);
    Vec<T> values[others];
    WIDROW_UNROLL
    for (size_t s = 0; s < others; ++s) values[s] = part.load(b + s * b_row + i);
    WIDROW_UNROLL
    for (size_t r = 0; r < rows; ++r) {
      const Vec<T> value = part.load(a + r * a_row + i);
      WIDROW_UNROLL
      for (size_t s = 0; s < others; ++s) {
        sums[r][s].parts[k] = fused(value, values[s], sums[r][s].parts[k]);
      }
    }
  });
  WIDROW_UNROLL
  for (size_t r = 0; r < rows; ++r) {
    WIDROW_UNROLL
    for (size_t s = 0; s < others; ++s) emit(r, s, sums[r][s].total());
  }
}

/// Every unit's sum for one pattern.
template <class W, class T>
WIDROW_INLINE void activate(const Units<W>& u, const T* x, const T* ahead, T* out) {
  for (size_t j = 0; j < u.outputs;) {
    const size_t left = u.outputs - j;
    const size_t count = left <= most_dots<T> ? left : lesser(most_dots<T>, (left + 1) / 2);
    const T* w = u.weights + j * u.stride;
    with_constant<most_dots<T>>(count, [&](auto rows) __attribute__((always_inline)) {
      dots<rows.value, 1>(w, u.stride, x, 0, u.inputs, ahead, [&](size_t r, size_t /*s*/, T sum) {
        out[j + r] = sum + w[r * u.stride + u.inputs];
      });
    });
    j += count;
  }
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

/// Calls `respond(t, x, y, weight, sums)` for each pattern of the lesson, with the sums of the
/// weights as they then stand. `work` holds inputs + outputs.
template <class T, class Respond>
WIDROW_INLINE void present(const Units<T>& units, const Sequence<T>& lesson, T* work,
                           const Respond& respond) {
  const Units<T> u = units;
  const Sequence<T> l = lesson;
  // Short rows are dealt with in less time than memory takes to answer.
  const size_t lead = u.inputs * sizeof(T) > 1024 ? 2 : 8;
  T* const sums = work + u.inputs;
  for (size_t t = 0; t < l.count; ++t) {
    const size_t row = l.order[t];
    const size_t later = l.order[lesser(t + lead, l.count - 1)];
    const T* ahead = l.x + later * u.inputs;
    __builtin_prefetch(ahead + u.inputs - 1);
    __builtin_prefetch(l.y + later * l.y_row);
    __builtin_prefetch(l.y + later * l.y_row + u.outputs - 1);
    const T* x = l.x + row * u.inputs;
    if (l.offset != nullptr) {
      for_vectors<T>(u.inputs, [&](size_t i, auto part) {
        part.store(work + i,
                   (part.load(x + i) - part.load(l.offset + i)) * part.load(l.factor + i));
      });
      x = work;
    }
    activate(u, x, ahead, sums);
    respond(t, x, l.y + row * l.y_row, l.weights != nullptr ? l.weights[row] : T(1), sums);
  }
}

}  // namespace
}  // namespace widrow::kernels
