#include "kernels/linear.hpp"

#include "kernels/presentation.hpp"
#include "kernels/product.hpp"

namespace widrow::kernels {
namespace {

/// A few patterns stay in the first-level cache while the units pass by.
template <class T>
void sums(const Units<const T>& units, const T* x, T* out, size_t rows) {
  constexpr size_t tile = most_dots<T>;
  const Units<const T> u = units;
  for (; rows >= tile; rows -= tile, x += tile * u.inputs, out += tile * u.outputs) {
    for (size_t j = 0; j < u.outputs; ++j) {
      const T* w = u.weights + j * u.stride;
      const T* ahead = rows > tile + j && j < tile ? x + (tile + j) * u.inputs : w;
      dots<tile>(x, u.inputs, w, u.inputs, ahead,
                 [&](size_t r, T sum) { out[r * u.outputs + j] = sum + w[u.inputs]; });
    }
  }
  for (; rows > 0; --rows, x += u.inputs, out += u.outputs) activate(u, x, x, out);
}

template <class T>
void learn_units(const Units<T>& u, const Sequence<T>& lesson, T* squares, T* work) {
  present(u, lesson, work, [&](size_t, const T* x, const T* y, T weight, const T* sum) {
    for (size_t j = 0; j < u.outputs; ++j) {
      const T error = y[j] - sum[j];
      squares[j] = fused(weight * error, error, squares[j]);
      move_unit(u.weights + j * u.stride, lesson.rate * weight * error, x, u.inputs, lesson.bias);
    }
  });
}

/// Turns the sums of pattern `t` into its steps, in place.
template <class T>
WIDROW_INLINE void correct(const Sequence<T>& lesson, size_t t, size_t first, size_t outputs,
                           T* sum, T* squares) {
  const size_t row = lesson.order[t];
  const T weight = lesson.weights != nullptr ? lesson.weights[row] : T(1);
  const T* y = lesson.y + row * lesson.y_row + first;
  for_vectors<T>(outputs, [&](size_t j, auto part) {
    const Vec<T> error = part.load(y + j) - part.load(sum + j);
    store(squares + j, fused(error * weight, error, load(squares + j)));
    store(sum + j, error * (lesson.rate * weight));
  });
}

template <class T>
void learn_singly(T* w, size_t w_row, size_t outputs, const Sequence<T>& lesson, const Blocks<T>& b,
                  T* squares, T* steps) {
  const size_t whole = (outputs + lanes<T> - 1) / lanes<T> * lanes<T>;
  for (size_t t = 0; t < lesson.count; ++t) {
    const T* x = b.x + t * b.x_row;
    for (size_t j = 0; j < whole; ++j) steps[j] = 0;
    for (size_t i = 0; i < b.inputs; i += 8) {  // a few rows at a time, as they lie in memory
      multiply_in_place<T>({1,
                            whole,
                            lesser<size_t>(8, b.inputs - i),
                            {x + i, 0},
                            {w + i * w_row, w_row},
                            steps,
                            0,
                            steps,
                            0});
    }
    correct(lesson, t, 0, outputs, steps, squares);
    for (size_t i = b.inputs; i-- > 0;) add_scaled(w + i * w_row, x[i], steps, whole);
  }
}

template <class T>
constexpr size_t width = tile_vectors * lanes<T>;

/// `strip` is (inputs, width), and holds the weights of `outputs` outputs from `first`.
template <class T>
void learn_strip(T* strip, size_t first, size_t outputs, const Sequence<T>& lesson,
                 const Blocks<T>& b, T* squares, T* steps) {
  constexpr size_t w = width<T>;
  const size_t whole = (outputs + lanes<T> - 1) / lanes<T> * lanes<T>;
  for (size_t start = 0; start < lesson.count; start += b.size) {
    const size_t count = lesser(b.size, lesson.count - start);
    const T* x = b.x + start * b.x_row;
    for (size_t t = 0; t < count; ++t) {
      const T* y = lesson.y + lesson.order[start + t] * lesson.y_row + first;
      for (size_t j = 0; j < outputs; j += line<T>) __builtin_prefetch(y + j);
      __builtin_prefetch(y + outputs - 1);
    }
    multiply_in_place<T>({count, whole, b.inputs, {x, b.x_row}, {strip, w}, steps, w});
    for (size_t t = 0; t < count; ++t) {
      correct(lesson, start + t, first, outputs, steps + t * w, squares);
      const T* overlaps = b.grams + (start + t) * b.size;
      for (size_t j = 0; j < whole; j += lanes<T>) {
        const Vec<T> step = load(steps + t * w + j);
#pragma GCC unroll 4
        for (size_t s = t + 1; s < count; ++s) {
          store(steps + s * w + j, fused(Vec<T>(overlaps[s]), step, load(steps + s * w + j)));
        }
      }
    }
    multiply_in_place<T>({b.inputs, whole, count, {x, 1, b.x_row}, {steps, w}, strip, w, strip, w});
  }
}

/// Outputs learn independently, so each strip of them goes through all the patterns in the cache.
template <class T>
void learn_blocks(T* w, size_t w_row, size_t outputs, const Sequence<T>& lesson, const Blocks<T>& b,
                  T* squares, T* work) {
  if (b.size == 1) return learn_singly(w, w_row, outputs, lesson, b, squares, work);
  static_assert(width<T> <= Linear<T>::strip);
  for (size_t first = 0; first < outputs; first += width<T>) {
    const size_t count = lesser(width<T>, outputs - first);
    const auto copy = [&](const T* from, size_t from_row, T* to, size_t to_row) {
      for (size_t i = 0; i < b.inputs; ++i, from += from_row, to += to_row) {
        for_vectors<T>(count, [&](size_t j, auto /*part*/) { store(to + j, load(from + j)); });
      }
    };
    copy(w + first, w_row, work, width<T>);
    learn_strip(work, first, count, lesson, b, squares + first, work + b.inputs * width<T>);
    copy(work, width<T>, w + first, w_row);
  }
}

template <class T>
constexpr Linear<T> linear{
    .sums = sums<T>, .learn_units = learn_units<T>, .learn_blocks = learn_blocks<T>};

}  // namespace

WIDROW_KERNEL_TABLE(Linear<float>) = linear<float>;
WIDROW_KERNEL_TABLE(Linear<double>) = linear<double>;

}  // namespace widrow::kernels
