// One pattern's way through a layer, on padded rows. For kernel sources only.
#pragma once

#include "models/mlp/kernels/units.hpp"

namespace widrow::kernels {
namespace {

template <class T>
constexpr size_t whole_vectors(size_t n) {
  return (n + lanes<T> - 1) / lanes<T> * lanes<T>;
}

/// `value` with its lanes from `count` on set to zero.
template <class T>
WIDROW_INLINE Vec<T> first_lanes(Vec<T> value, size_t count) {
  static constexpr std::int32_t window[32] = {-1, -1, -1, -1, -1, -1, -1, -1,
                                              -1, -1, -1, -1, -1, -1, -1, -1};
  return value & xsimd::bitwise_cast<T>(load(window + 16 - count * sizeof(T) / 4));
}

/// Writes `make(i, part)` to the padded row `to` of n values.
template <class T, class Make>
WIDROW_INLINE void fill_row(T* to, size_t n, const Make& make) {
  size_t i = 0;
  for (; i + lanes<T> <= n; i += lanes<T>) store(to + i, make(i, AllLanes<T>{}));
  if (i < n) {
    store(to + i, first_lanes(make(i, FirstLanes<T>(n - i)), n - i));
    i += lanes<T>;
  }
  WIDROW_UNROLL
  for (size_t k = 1; k < line<T> / lanes<T>; ++k, i += lanes<T>) {
    if (i % line<T> == 0) return;
    store(to + i, Vec<T>(0));
  }
}

/// The sum of `term(i)` over a padded row of n values, in PartialSums' order, into `sums`.
template <class T, class Term>
WIDROW_INLINE void add_row(PartialSums<T>& sums, size_t n, const Term& term) {
  for (size_t start = 0; start < n; start += line<T>) {
    WIDROW_UNROLL
    for (size_t k = 0; k < PartialSums<T>::count; ++k) {
      const size_t i = start + k * lanes<T>;
      if (i < n) sums.parts[k] += first_lanes(term(i), lesser(lanes<T>, n - i));
    }
  }
}

/// Asks memory for the start of a row of n values. The processor finds the rest of a long one.
template <class T>
WIDROW_INLINE void prefetch_row(const Columns<T>& columns, size_t row, size_t n) {
  const T* from = columns.rows + row * n;
  const size_t last = lesser(n, 8 * line<T>) - 1;
  for (size_t i = 0; i < last; i += line<T>) __builtin_prefetch(from + i);
  __builtin_prefetch(from + last);
}

/// Columns [first, first + n) of `row`, to the padded row `to`.
template <class T>
WIDROW_INLINE void scaled_values(const Columns<T>& columns, const T* row, size_t first, size_t n,
                                 T* to) {
  if (columns.offset == nullptr) {
    return fill_row(to, n, [=](size_t i, auto part) { return part.load(row + first + i); });
  }
  fill_row(to, n, [&](size_t i, auto part) {
    const auto at = [&](const T* values) { return part.load(values + first + i); };
    Vec<T> value = at(row);
    if (columns.low != nullptr)
      value =
          soft_limit(value, at(columns.low), at(columns.high), at(columns.factor), columns.tail);
    return (value - at(columns.offset)) * at(columns.factor);
  });
}

template <class T>
WIDROW_INLINE void scaled_row(const Columns<T>& columns, size_t row, size_t n, T* to) {
  scaled_values(columns, columns.rows + row * n, 0, n, to);
}

template <size_t half, size_t width>
struct Crossed {
  static constexpr size_t get(size_t i, size_t /*size*/) {
    return (i & half) != 0 ? width + i - half : i + half;
  }
};

template <size_t half>
struct Blended {
  static constexpr bool get(size_t i, size_t /*size*/) { return (i & half) != 0; }
};

/// One level of PartialSums' tree for two rows: a's sums go to the lanes without the bit `half`.
template <size_t half, class T>
WIDROW_INLINE Vec<T> halves_added(Vec<T> a, Vec<T> b) {
  using Index = typename Format<T>::Bits;
  constexpr auto crossed = xsimd::make_batch_constant<Index, Crossed<half, lanes<T>>, Arch>();
  constexpr auto blended = xsimd::make_batch_bool_constant<T, Blended<half>, Arch>();
  return xsimd::select(blended, b, a) + xsimd::shuffle(a, b, crossed);
}

/// Lane r of the result is the total of rows[r], by PartialSums' tree, for r < count.
template <size_t count, size_t half, class T>
WIDROW_INLINE Vec<T> totals(Vec<T>* rows) {
  constexpr size_t left = lesser(count, half);
  WIDROW_UNROLL
  for (size_t r = 0; r < left; ++r)
    rows[r] = halves_added<half>(rows[r], rows[r + half < count ? r + half : r]);
  if constexpr (half == 1) {
    return rows[0];
  } else {
    return totals<left, half / 2>(rows);
  }
}

/// Adds the first n vectors of a PartialSums into the first, by its tree; the others are zero.
template <size_t n, class T>
WIDROW_INLINE Vec<T>* fold_parts(Vec<T>* parts) {
  if constexpr (n > 2) parts[0] += parts[2];
  if constexpr (n > 3) parts[1] += parts[3];
  if constexpr (n > 1) parts[0] += parts[1];
  return parts;
}

/// For passes that only read the weights.
struct Keep {
  template <class... Arguments>
  WIDROW_INLINE void operator()(const Arguments&... /*arguments*/) const {}
};

/// The dot products of x with `count` rows of w from `row`, one a lane.
template <size_t count, class W, class T, class Visit>
WIDROW_INLINE Vec<T> dot_lanes(W* w, size_t row, size_t pitch, const T* x, const Visit& visit) {
  constexpr size_t parts = PartialSums<T>::count;
  constexpr size_t together = lesser(count, registers / 2 / parts);
  Vec<T> rows[count];
  WIDROW_UNROLL
  for (size_t first = 0; first < count; first += together) {
    const size_t some = lesser(together, count - first);
    PartialSums<T> sums[together];
    size_t i = 0;
    do {
      WIDROW_UNROLL
      for (size_t k = 0; k < parts; ++k, i += lanes<T>) {
        const Vec<T> input = load(x + i);
        WIDROW_UNROLL
        for (size_t r = 0; r < some; ++r) {
          W* at = w + (row + first + r) * pitch + i;
          const Vec<T> weight = load<T>(at);
          sums[r].parts[k] = fused(weight, input, sums[r].parts[k]);
          visit(at, weight, row + first + r, i);
        }
      }
    } while (i < pitch);
    WIDROW_UNROLL
    for (size_t r = 0; r < some; ++r) {
      rows[first + r] = *fold_parts<parts>(sums[r].parts);
    }
  }
  return totals<count, lanes<T> / 2>(rows);
}

/// Calls `take(r, sums)` with the dot products of x and rows r, r + 1, ... of w, a vector at a
/// time; lanes past `rows` hold anything. `visit(at, weight, row, column)` sees each weight once.
template <class W, class T, class Take, class Visit = Keep>
WIDROW_INLINE void dot_rows(W* w, size_t rows, size_t pitch, const T* x, const Take& take,
                            const Visit& visit = {}) {
  if (rows == 1) return take(0, dot_lanes<1>(w, 0, pitch, x, visit));
  for (size_t r = 0; r < rows; r += lanes<T>) {
    with_constant<lanes<T>>(
        rows - r, [&](auto count) { take(r, dot_lanes<count.value>(w, r, pitch, x, visit)); });
  }
}

/// Rows 0 ... count - 1, whose factors lie side by side.
struct FirstRows {
  size_t count;

  template <class T, class Body>
  WIDROW_INLINE void each(const T* factors, const Body& body) const {
    for (size_t r = 0; r < count; ++r) body(r, factors[r]);
  }
};

/// The rows whose bits are set, with their factors `stride` apart.
struct MarkedRows {
  std::uint32_t marks;
  size_t stride;

  template <class T, class Body>
  WIDROW_INLINE void each(const T* factors, const Body& body) const {
    for (std::uint32_t left = marks; left != 0; left &= left - 1) {
      const auto r = static_cast<unsigned>(__builtin_ctz(left));
      body(r, factors[r * stride]);
    }
  }
};

/// to = start + factors[0] w[0] + factors[1] w[1] + ..., over n columns: one row of a Product.
template <class W, class Rows, class T, class Visit = Keep>
WIDROW_INLINE void combine_rows(W* w, Rows rows, size_t pitch, size_t n, const T* factors,
                                const std::type_identity_t<T>* start, T* to,
                                const Visit& visit = {}) {
  size_t column = 0;
  const auto some = [&]<size_t vectors>() {
    Vec<T> sums[vectors];
    WIDROW_UNROLL
    for (size_t v = 0; v < vectors; ++v)
      sums[v] = start ? load(start + column + v * lanes<T>) : Vec<T>(0);
    W* const top = w + column;
    rows.each(factors, [&](size_t r, T factor) {
      W* row = top + r * pitch;
      WIDROW_UNROLL
      for (size_t v = 0; v < vectors; ++v) {
        const Vec<T> weight = load<T>(row + v * lanes<T>);
        sums[v] = fused(Vec<T>(factor), weight, sums[v]);
        visit(row + v * lanes<T>, weight, factor, column + v * lanes<T>);
      }
    });
    WIDROW_UNROLL
    for (size_t v = 0; v < vectors; ++v) store(to + column + v * lanes<T>, sums[v]);
    column += vectors * lanes<T>;
  };
  if (n > lanes<T>) {
    while (column + 7 * lanes<T> < n) some.template operator()<8>();
    if (column + 3 * lanes<T> < n) some.template operator()<4>();
    if (column + lanes<T> < n) some.template operator()<2>();
  }
  if (column < n) some.template operator()<1>();
}

/// The sums of a layer for one pattern.
template <class T>
WIDROW_INLINE void layer_sums(const Layer& layer, const T* parameters, const T* x, T* sums) {
  const T* w = parameters + layer.weights;
  const T* bias = parameters + layer.bias;
  if (!layer.by_output)
    return combine_rows(w, FirstRows{layer.inputs}, layer.stride, layer.outputs, x, bias, sums);
  dot_rows(w, layer.outputs, layer.input_pitch, x,
           [&](size_t r, Vec<T> dots) { store(sums + r, dots + load(bias + r)); });
}

/// Sums to activations, in place, for any unit but softmax. `slopes` is for `activate_smooth`.
template <class T>
WIDROW_INLINE void activate_rows(const Layer& layer, T* row, T* slopes = nullptr, size_t rows = 1) {
  const size_t n = layer.outputs;
  const size_t pitch = layer.pitch;
  if (is_smooth(layer.unit)) {
    if (n == pitch) return activate_smooth(layer.unit, row, slopes, rows * n);
    for (size_t at = 0; at < rows * pitch; at += pitch)
      activate_smooth(layer.unit, row + at, slopes != nullptr ? slopes + at : nullptr, n);
  }
  with_unit(layer.unit, [&]<class F>(F) {
    for (; rows > 0; --rows, row += pitch)
      fill_row(row, n, [=](size_t i, auto /*part*/) { return F::of(load(row + i)); });
  });
}

/// `signals` times the derivatives at the activations `h`, or for smooth units times `slopes`.
template <class T>
WIDROW_INLINE void derive_row(const Layer& layer, const T* h, const T* slopes, const T* signals,
                              T* to) {
  if (is_smooth(layer.unit)) {
    return fill_row(to, layer.outputs,
                    [=](size_t i, auto /*part*/) { return load(slopes + i) * load(signals + i); });
  }
  with_unit(layer.unit, [&]<class F>(F) {
    fill_row(to, layer.outputs,
             [=](size_t i, auto /*part*/) { return F::through(load(h + i), load(signals + i)); });
  });
}

/// The same in place.
template <class T>
WIDROW_INLINE void derive_row(const Layer& layer, const T* h, const T* slopes, T* signals) {
  derive_row<T>(layer, h, slopes, signals, signals);
}

/// `o` = softmax(`sums`), which may be the same row. ln of the sum of exp(sums) is top + ln(total).
template <class T>
struct Softmax {
  Vec<T> top;
  Vec<T> total;

  WIDROW_INLINE Softmax(const T* sums, size_t n, T* o) {
    T most = sums[0];
    for (size_t i = 1; i < n; ++i) most = sums[i] > most ? sums[i] : most;
    top = Vec<T>(most);
    fill_row(o, n, [&](size_t i, auto /*part*/) { return exp(load(sums + i) - top); });
    PartialSums<T> parts;
    add_row(parts, n, [=](size_t i) { return load(o + i); });
    total = Vec<T>(parts.total());
    for (size_t i = 0; i < n; i += lanes<T>) store(o + i, flushed(load(o + i) / total));
  }
};

/// Turns `signals`, the negative gradient at the outputs `o` of a softmax, into that at its sums.
template <class T>
WIDROW_INLINE void through_softmax(const T* o, size_t n, T* signals) {
  const Vec<T> mean(dot(o, signals, n));
  fill_row(signals, n,
           [=](size_t i, auto /*part*/) { return load(o + i) * (load(signals + i) - mean); });
}

/// `activate_rows` for one row of any unit.
template <class T>
WIDROW_INLINE void activate_output(const Layer& layer, T* row, T* slopes = nullptr) {
  if (layer.unit == Unit::softmax) {
    static_cast<void>(Softmax<T>(row, layer.outputs, row));
  } else {
    activate_rows(layer, row, slopes);
  }
}

/// The derivatives of output k by the output layer's sums, from its activations `o`.
template <class T>
WIDROW_INLINE void seed_row(const Layer& layer, const T* o, const T* slopes, size_t k, T* row) {
  for (size_t i = 0; i < layer.pitch; i += lanes<T>) store(row + i, Vec<T>(0));
  row[k] = 1;
  layer.unit == Unit::softmax ? through_softmax(o, layer.outputs, row)
                              : derive_row(layer, o, slopes, row);
}

template <class T>
WIDROW_INLINE void unpad(const T* row, size_t n, T* to) {
  if (n == 1) {
    *to = *row;
  } else {
    for_vectors<T>(n, [=](size_t i, auto part) { part.store(to + i, load(row + i)); });
  }
}

/// From the output layer's `sums`, which it may overwrite, and the targets in `signals`: leaves
/// the error signals times `factor` there, and adds `weight` times the loss to `loss`. A squared
/// error is added whole, though its gradient is that of half of it (Abdi 4.15).
template <class T>
WIDROW_INLINE void judge_row(const Topology& net, T* sums, T* signals, T weight, T factor,
                             PartialSums<T>& loss, T* spare) {
  const Layer& layer = net.layers[net.depth - 1];
  const size_t n = layer.outputs;
  const auto squared = [&]<class F>(F) {
    add_row(loss, n, [&](size_t i) {
      const Vec<T> o = F::of(load(sums + i));
      const Vec<T> miss = load(signals + i) - o;
      store(signals + i,
            first_lanes(F::through(o, miss * Vec<T>(factor)), lesser(lanes<T>, n - i)));
      return miss * miss * Vec<T>(weight);
    });
  };
  const auto entropy = [&](const auto& output, const auto& term) {
    add_row(loss, n, [&](size_t i) {
      const Vec<T> y = load(signals + i);
      store(signals + i,
            first_lanes(flushed((y - output(i)) * Vec<T>(factor)), lesser(lanes<T>, n - i)));
      return term(load(sums + i), y) * Vec<T>(weight);
    });
  };
  if (layer.unit < Unit::softmax) {
    if (!net.cross_entropy) return with_unit(layer.unit, squared);
    return entropy([=](size_t i) { return logistic(load(sums + i)); },
                   [](Vec<T> sum, Vec<T> y) { return logistic_loss(sum, y); });
  }
  if (net.cross_entropy) {
    const Softmax<T> softmax(sums, n, spare);
    const Vec<T> excess = log(softmax.total);
    return entropy([=](size_t i) { return load(spare + i); },
                   [&](Vec<T> sum, Vec<T> y) { return y * ((softmax.top - sum) + excess); });
  }
  const bool smooth = is_smooth(layer.unit);
  smooth ? activate_smooth(layer.unit, sums, spare, n)
         : static_cast<void>(Softmax<T>(sums, n, sums));
  squared(Activation<Unit::linear>{});
  smooth ? derive_row(layer, sums, spare, signals) : through_softmax(sums, n, signals);
}

template <class T>
WIDROW_INLINE T weight_of(const Dataset<T>& dataset, size_t row) {
  return dataset.weights != nullptr ? dataset.weights[row] * dataset.weight_factor : T(1);
}

}  // namespace
}  // namespace widrow::kernels
