#include "simd/linear.hpp"

#include "simd/presentation.hpp"
#include "simd/product.hpp"
#include "simd/soft_limit.hpp"

namespace widrow::kernels {
namespace {

/// `stage` for so many rows of patterns that have limits. They share the reading of the map.
template <size_t rows, class T>
WIDROW_FLAT void stage_limited(const Patterns<T>& patterns, const T* x, size_t n, T* to) {
  const Patterns<T> p = patterns;
  const size_t pitch = whole_lines<T>(n);
  for_lines<T>(n, [&](size_t i, size_t /*k*/, auto part) {
    const Vec<T> low = part.load(p.low + i);
    const Vec<T> high = part.load(p.high + i);
    const Vec<T> offset = part.load(p.offset + i);
    const Vec<T> factor = part.load(p.factor + i);
    WIDROW_UNROLL
    for (size_t s = 0; s < rows; ++s) {
      const Vec<T> inner = soft_limit(part.load(x + s * n + i), low, high, factor, p.tail);
      store(to + s * pitch, (inner - offset) * factor);
    }
    to += lanes<T>;
  });
}

/// `tile` patterns at a time against `most` units, from `row` on. Returns the first row not done.
template <size_t tile, size_t most, class T>
WIDROW_FLAT size_t tiled_sums(const Units<const T> u, const Patterns<T> p, size_t row, T* out,
                              T* work) {
  // Rows that many units read are worth aligning.
  const bool staged = p.offset != nullptr || u.outputs > 2 * most;
  const size_t n = staged ? whole_lines<T>(u.inputs) : u.inputs;
  for (; row + tile <= p.rows; row += tile) {
    const T* x = p.x + row * u.inputs;
    if (p.low != nullptr) stage_limited<tile>(p, x, u.inputs, work);
    for (size_t s = 0; staged && p.low == nullptr && s < tile; ++s)
      stage(x + s * u.inputs, p.offset, p.factor, u.inputs, work + s * n);
    activate<tile, most>(u, staged ? work : x, n, x + tile * u.inputs, out + row * u.outputs);
  }
  return row;
}

/// The same for rows of `used` vectors, within one line. Their totals cost more than their
/// products, so a vector's worth of rows is totalled at once.
template <size_t used, bool scaled, class T>
WIDROW_FLAT size_t short_sums(const Units<const T> u, const Patterns<T> p, T* out) {
  constexpr size_t parts = PartialSums<T>::count;
  const FirstLanes<T> last(u.inputs - (used - 1) * lanes<T>);
  const auto piece = [&](const T* from, size_t k) {
    return k + 1 < used ? load(from + k * lanes<T>) : last.load(from + k * lanes<T>);
  };
  size_t row = 0;
  for (; row + lanes<T> <= p.rows; row += lanes<T>) {
    for (size_t j = 0; j < u.outputs; ++j) {
      const T* w = u.weights + j * u.stride;
      Vec<T> each[lanes<T>];
      WIDROW_UNROLL
      for (size_t s = 0; s < lanes<T>; ++s) {
        PartialSums<T> sums;
        WIDROW_UNROLL
        for (size_t k = 0; k < used; ++k) {
          Vec<T> x = piece(p.x + (row + s) * u.inputs, k);
          if constexpr (scaled) {
            const Vec<T> factor = piece(p.factor, k);
            if (p.low != nullptr)
              x = soft_limit(x, piece(p.low, k), piece(p.high, k), factor, p.tail);
            x = (x - piece(p.offset, k)) * factor;
          }
          sums.parts[k] = fused(load(w + k * lanes<T>), x, sums.parts[k]);
        }
        WIDROW_UNROLL
        for (size_t half = parts / 2; half > 0; half /= 2) {
          WIDROW_UNROLL
          for (size_t k = 0; k < half; ++k) sums.parts[k] += sums.parts[half + k];
        }
        each[s] = sums.parts[0];
      }
      T total[lanes<T>];
      store(u.outputs == 1 ? out + row : total, totals<lanes<T>, T>(each) + Vec<T>(w[u.inputs]));
      if (u.outputs == 1) break;
      WIDROW_UNROLL
      for (size_t s = 0; s < lanes<T>; ++s) out[(row + s) * u.outputs + j] = total[s];
    }
  }
  return row;
}

template <class T>
void sums(const Units<const T>& u, const Patterns<T>& p, T* out, T* work) {
  constexpr size_t tile = lesser<size_t>(4, registers / 4 / PartialSums<T>::count);
  size_t row = 0;
  if (p.rows >= lanes<T> && u.inputs <= line<T> && u.outputs < 4) {
    with_constant<PartialSums<T>::count>((u.inputs + lanes<T> - 1) / lanes<T>, [&](auto used) {
      row = p.offset != nullptr ? short_sums<used.value, true>(u, p, out)
                                : short_sums<used.value, false>(u, p, out);
    });
  } else if (p.rows > 1) {
    row = u.outputs == 1 ? tiled_sums<lesser<size_t>(4, most_dots<T>), 1>(u, p, 0, out, work)
                         : tiled_sums<tile, 3>(u, p, 0, out, work);
  }
  if (row < p.rows) tiled_sums<1, most_dots<T>>(u, p, row, out, work);
}

/// Units' sums for a run of rows of a column-major x. Vectors go down the rows, so each of
/// PartialSums' sums is a matrix product, and its tree adds whole matrices.
template <class T>
struct ColumnSums {
  static constexpr size_t depth = 16;

  Units<const T> u;
  Patterns<T> p;
  size_t stride;
  size_t run;
  T* staged;  ///< (depth, run)

  /// to (outputs, run) = the sum over the inputs first, first + line, ...
  WIDROW_FLAT void partial(size_t first, T* to) const {
    for (size_t i = first; i < u.inputs; i += depth * line<T>) {
      const size_t count = lesser(depth, (u.inputs - i + line<T> - 1) / line<T>);
      Strided<T> columns{p.x + i * stride, line<T> * stride};
      if (p.offset != nullptr) {
        for (size_t k = 0, at = i; k < count; ++k, at += line<T>) {
          const T* from = p.x + at * stride;
          const Vec<T> offset(p.offset[at]);
          const Vec<T> factor(p.factor[at]);
          T* row = staged + k * run;
          for_vectors<T>(p.rows, [=, next = from + stride](size_t r, auto part) {
            __builtin_prefetch(next + r);
            store(row + r, (part.load(from + r) - offset) * factor);
          });
        }
        columns = {staged, run};
      }
      multiply_in_place<T>({u.outputs,
                            p.rows,
                            count,
                            {u.weights + i, u.stride, line<T>},
                            columns,
                            to,
                            run,
                            i > first ? to : nullptr,
                            run});
    }
  }

  /// The sum over the inputs first, first + step, ... Further matrices after `to` are overwritten.
  void total(size_t first, size_t step, T* to) const {  // NOLINT(misc-no-recursion): four deep
    if (step == line<T>) return partial(first, to);
    total(first, 2 * step, to);
    if (first + step >= u.inputs) return;
    T* other = to + u.outputs * run;
    total(first + step, 2 * step, other);
    for (size_t j = 0; j < u.outputs; ++j) add_scaled(to + j * run, T(1), other + j * run, p.rows);
  }
};

template <class T>
void column_sums(const Units<const T>& u, const Patterns<T>& p, size_t stride, T* out, T* work) {
  using Sums = ColumnSums<T>;
  // Memory is read fastest in long runs, but the partial sums must stay in the cache.
  const size_t run = (u.outputs < 4 ? 8192 / u.outputs / 64 * 64 - 64 : 960) / sizeof(T);
  T* const totals = work + Sums::depth * run;
  for (size_t row = 0; row < p.rows; row += run) {
    const size_t rows = lesser(run, p.rows - row);
    Sums{u, {p.x + row, rows, p.offset, p.factor}, stride, run, work}.total(0, 1, totals);
    for (size_t j = 0; j < u.outputs; ++j) {
      const T bias = u.weights[j * u.stride + u.inputs];
      T* to = out + row * u.outputs + j;
      for (size_t r = 0; r < rows; ++r) to[r * u.outputs] = totals[j * run + r] + bias;
    }
  }
}

/// A pattern's steps are taken in the pass over the weights that finds the next pattern's sums.
template <class T>
WIDROW_FLAT void learn_units(const Units<T>& units, const Sequence<T>& patterns, T* squares,
                             T* work) {
  const Units<T> u = units;
  const Sequence<T> sequence = patterns;
  // Each unit of a tile has its partial sums and its step in registers.
  constexpr size_t most = lesser<size_t>(8, (registers - 4) / (PartialSums<T>::count + 1));
  T* const steps = work + 2 * u.stride;
  T* const biases = steps + u.outputs;
  for (size_t j = 0; j < u.outputs; ++j) {
    steps[j] = 0;
    biases[j] = u.weights[j * u.stride + u.inputs];
  }
  const T* before = nullptr;
  present(u, sequence, work, [&](size_t t, const Shown<T>& now) {
    if (t == 0) before = now.x;
    for_tiles<most>(u.outputs, [&](size_t first, auto count) {
      Vec<T> pending[count.value];
      WIDROW_UNROLL
      for (size_t r = 0; r < count.value; ++r) pending[r] = Vec<T>(steps[first + r]);
      T* w = u.weights + first * u.stride;
      const auto move = [&](size_t at, size_t i, auto part) {
        return [&, at, earlier = held(part.load(before + i))](size_t r) {
          const Vec<T> moved = fused(pending[r], earlier, load(w + r * u.stride + at));
          store(w + r * u.stride + at, moved);
          return moved;
        };
      };
      dots<count.value, 1>(now.x, now.n, now.ahead, move, [&](size_t r, size_t /*s*/, T sum) {
        const size_t j = first + r;
        const T error = now.y[j] - (sum + biases[j]);
        const T step = sequence.rate * now.weight * error;
        steps[j] = step;
        squares[j] = fused(now.weight * error, error, squares[j]);
        if (sequence.bias) biases[j] += step;
      });
    });
    before = now.x;
  });
  if (before == nullptr) return;
  const Stimulus<T> last(before, u.inputs, false);
  for (size_t j = 0; j < u.outputs; ++j) {
    last.add_to(u.weights + j * u.stride, steps[j]);
    u.weights[j * u.stride + u.inputs] = biases[j];
  }
}

/// Turns the sums of `count` patterns from `t` into their steps, in place and one after another:
/// each step moves the later sums by the patterns' `overlaps`.
template <size_t count, class T>
WIDROW_FLAT void correct(const Sequence<T>& sequence, size_t t, size_t first, size_t outputs,
                         Strided<T> overlaps, T* sums, size_t sums_row, T* squares) {
  const T* y[count];
  T weights[count];
  WIDROW_UNROLL
  for (size_t r = 0; r < count; ++r) {
    const size_t row = sequence.order[t + r];
    y[r] = sequence.y + row * sequence.y_row + first;
    weights[r] = sequence.weights != nullptr ? sequence.weights[row] : T(1);
  }
  const T rate = sequence.rate;
  for_vectors<T>(outputs, [&](size_t j, auto part) {
    Vec<T> steps[count];
    Vec<T> total = load(squares + j);
    WIDROW_UNROLL
    for (size_t r = 0; r < count; ++r) {
      Vec<T> sum = load(sums + r * sums_row + j);
      WIDROW_UNROLL
      for (size_t s = 0; s != r; ++s)
        sum = fused(Vec<T>(overlaps.data[r * overlaps.row + s]), steps[s], sum);
      const Vec<T> error = part.load(y[r] + j) - sum;
      total = fused(error * weights[r], error, total);
      steps[r] = error * (rate * weights[r]);
      store(sums + r * sums_row + j, steps[r]);
    }
    store(squares + j, total);
  });
}

template <class T>
void learn_singly(T* w, size_t w_row, size_t outputs, const Sequence<T>& sequence,
                  const Blocks<T>& b, T* squares, T* steps) {
  const size_t whole = (outputs + lanes<T> - 1) / lanes<T> * lanes<T>;
  for (size_t t = 0; t < sequence.count; ++t) {
    const T* x = b.x + t * b.x_row;
    for (size_t j = 0; j < whole; ++j) steps[j] = 0;
    for (size_t i = 0; i < b.inputs; i += 8) {  // a few rows at a time, as they lie in memory
      multiply_in_place<T>({.m = 1,
                            .n = whole,
                            .k = lesser<size_t>(8, b.inputs - i),
                            .a = {x + i, 0},
                            .b = {w + i * w_row, w_row},
                            .c = steps,
                            .c_row = 0,
                            .start = steps,
                            .start_row = 0});
    }
    correct<1>(sequence, t, 0, outputs, {}, steps, 0, squares);
    for (size_t i = b.inputs; i-- > 0;) add_scaled(w + i * w_row, x[i], steps, whole);
  }
}

template <class T>
constexpr size_t width = tile_vectors * lanes<T>;

/// `strip` is (inputs, width), and holds the weights of `outputs` outputs from `first`.
template <class T>
void learn_strip(T* strip, size_t first, size_t outputs, const Sequence<T>& sequence,
                 const Blocks<T>& b, T* squares, T* steps) {
  constexpr size_t w = width<T>;
  const size_t whole = (outputs + lanes<T> - 1) / lanes<T> * lanes<T>;
  for (size_t start = 0; start < sequence.count; start += b.size) {
    const size_t count = lesser(b.size, sequence.count - start);
    const T* x = b.x + start * b.x_row;
    for (size_t t = 0; t < count; ++t) {
      const T* y = sequence.y + sequence.order[start + t] * sequence.y_row + first;
      for (size_t j = 0; j < outputs; j += line<T>) __builtin_prefetch(y + j);
      __builtin_prefetch(y + outputs - 1);
    }
    multiply_in_place<T>({count, whole, b.inputs, {x, b.x_row}, {strip, w}, steps, w});
    // Each tile of patterns takes in the steps of the tiles before it, then its own one by one.
    for (size_t top = 0; top < count; top += tile_rows) {
      const size_t end = lesser(count, top + tile_rows);
      const T* overlaps = b.grams + start * b.size;
      T* own = steps + top * w;
      if (top > 0) {
        multiply_in_place<T>(
            {end - top, whole, top, {overlaps + top * b.size, b.size}, {steps, w}, own, w, own, w});
      }
      with_constant<tile_rows>(end - top, [&](auto rows) {
        correct<rows.value>(sequence, start + top, first, outputs,
                            {overlaps + top * (b.size + 1), b.size}, own, w, squares);
      });
    }
    multiply_in_place<T>({b.inputs, whole, count, {x, 1, b.x_row}, {steps, w}, strip, w, strip, w});
  }
}

/// Outputs learn independently, so each strip of them goes through all the patterns in the cache.
template <class T>
void learn_blocks(T* w, size_t w_row, size_t outputs, const Sequence<T>& sequence,
                  const Blocks<T>& b, T* squares, T* work) {
  if (b.size == 1) return learn_singly(w, w_row, outputs, sequence, b, squares, work);
  static_assert(width<T> <= Linear<T>::strip);
  for (size_t first = 0; first < outputs; first += width<T>) {
    const size_t count = lesser(width<T>, outputs - first);
    const auto copy = [&](const T* from, size_t from_row, T* to, size_t to_row) {
      for (size_t i = 0; i < b.inputs; ++i, from += from_row, to += to_row) {
        if (i + 16 < b.inputs) __builtin_prefetch(w + (i + 16) * w_row + first);
        for_vectors<T>(count, [&](size_t j, auto /*part*/) { store(to + j, load(from + j)); });
      }
    };
    copy(w + first, w_row, work, width<T>);
    learn_strip(work, first, count, sequence, b, squares + first, work + b.inputs * width<T>);
    copy(work, width<T>, w + first, w_row);
  }
}

template <class T>
constexpr Linear<T> linear{.sums = sums<T>,
                           .column_sums = column_sums<T>,
                           .learn_units = learn_units<T>,
                           .learn_blocks = learn_blocks<T>};

}  // namespace

WIDROW_KERNEL_TABLE(Linear<float>) = linear<float>;
WIDROW_KERNEL_TABLE(Linear<double>) = linear<double>;

}  // namespace widrow::kernels
