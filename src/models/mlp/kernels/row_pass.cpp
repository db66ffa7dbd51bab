#include "models/mlp/kernels/row_pass.hpp"

#include "models/mlp/kernels/narrow.hpp"

namespace widrow::kernels {
namespace {

WIDROW_INLINE size_t all_units(const Layer& last) { return last.units_before + last.pitch; }

/// Whether `value(i, part)` is finite in each of n lanes.
template <class T, class Value>
WIDROW_INLINE bool finite_lanes(size_t n, const Value& value) {
  Vec<T> seen(0);
  for_vectors<T>(n, [&](size_t i, auto part) {
    const Vec<T> v = value(i, part);
    seen |= v - v;  // NOLINT(misc-redundant-expression): +0 unless v is NaN or infinite
  });
  return xsimd::all(seen == Vec<T>(0));
}

/// A layer of at most a cache line of units, which stay in registers from the bias to the
/// activation. Its padding may hold any finite value, since no weight leads from there.
template <size_t vectors, class T>
WIDROW_INLINE void slim_layer(const Layer& layer, const T* parameters, const T* x, T* h) {
  const auto each = [](const auto& body) { Narrow<T, vectors>::each(body); };
  const T* w = parameters + layer.weights;
  Vec<T> sums[vectors];
  each([&](size_t v, size_t i) { sums[v] = load(parameters + layer.bias + i); });
  const auto add = [&](size_t k) {
    each([&](size_t v, size_t i) {
      sums[v] = fused(Vec<T>(x[k]), load(w + k * line<T> + i), sums[v]);
    });
  };
  size_t left = layer.inputs;
  for (; left >= 8; left -= 8, x += 8, w += 8 * line<T>) {
    WIDROW_UNROLL
    for (size_t k = 0; k < 8; ++k) add(k);
  }
  WIDROW_UNROLL
  for (size_t k = 0; k < 7; ++k) {
    if (k == left) break;
    add(k);
  }
  with_unit(layer.unit,
            [&]<class F>(F) { each([&](size_t v, size_t i) { store(h + i, F::of(sums[v])); }); });
  for (size_t i = vectors * lanes<T>; i < line<T>; i += lanes<T>) store(h + i, Vec<T>(0));
}

// The rarer cases stay out of line, so that a small network pays nothing to set them up.

template <class T>
WIDROW_FLAT void any_layer(const Layer& layer, const T* parameters, const T* x, bool raw, T* h,
                           T* slopes) {
  layer_sums(layer, parameters, x, h);
  if (!raw) activate_output(layer, h, slopes);
}

template <class T>
WIDROW_FLAT void gather_row(const Columns<T>& x, size_t n, T* to) {
  scaled_row(x, 0, n, to);
}

template <class T>
WIDROW_FLAT bool give_outputs(const T* o, size_t n, const Columns<T>& map, T* y) {
  const auto value = [&](size_t i, auto part) {
    if (map.offset == nullptr) return first_lanes(load(o + i), lesser(lanes<T>, n - i));
    const Vec<T> v = load(o + i) / part.load(map.factor + i) + part.load(map.offset + i);
    return first_lanes(v, lesser(lanes<T>, n - i));
  };
  if (!finite_lanes<T>(n, value)) return false;
  if (y != nullptr)
    for_vectors<T>(n, [&](size_t i, auto part) { part.store(y + i, value(i, part)); });
  return true;
}

template <class T>
WIDROW_INLINE bool give_output(T o, const Columns<T>& map, T* y) {
  if (map.offset != nullptr) o = o / *map.factor + *map.offset;
  if (!__builtin_isfinite(o)) return false;
  if (y != nullptr) *y = o;
  return true;
}

template <class T>
WIDROW_FLAT bool answer(const Topology& net, const T* parameters, const Columns<T>& columns,
                        const Columns<T>& y_map, bool raw, T* work, T* y) {
  const Layer* layer = net.layers;
  const Layer* const last = layer + net.depth - 1;
  const size_t units = all_units(*last);
  const T* x = columns.rows;
  if (!finite_lanes<T>(layer->inputs, [=](size_t i, auto part) { return part.load(x + i); }))
    return false;
  if (columns.offset != nullptr || layer->by_output) {
    gather_row(columns, layer->inputs, work + 2 * units);
    x = work + 2 * units;
  }
  T* h = work;
  for (; layer != last; x = h, h += layer++->pitch) {
    if (layer->by_output || layer->pitch != line<T>) {
      any_layer(*layer, parameters, x, false, h, h + units);
      continue;
    }
    with_vectors<T>(*layer, [&](auto n) { slim_layer<n.value>(*layer, parameters, x, h); });
    if (is_smooth(layer->unit)) activate_smooth(layer->unit, h, h + units, layer->outputs);
  }
  if (last->outputs == 1 && last->by_output && (raw || last->unit == Unit::linear)) {
    const Vec<T> dot = dot_lanes<1>(parameters + last->weights, 0, last->input_pitch, x, Keep{});
    store(h, dot);  // the derivative of a linear unit needs no more than a place to look
    return give_output(*h + parameters[last->bias], y_map, y);
  }
  any_layer(*last, parameters, x, raw, h, h + units);
  return last->outputs == 1 ? give_output(*h, y_map, y) : give_outputs(h, last->outputs, y_map, y);
}

/// A few columns of a matrix from column j, with a lane for each of the rows `row(r)`.
template <class T>
struct Transposed {
#ifdef WIDROW_PATH_AVX2
  // Loads fill the halves of a vector from two rows, which spares the shuffles between halves.
  static constexpr size_t width = lanes<T> / 2;
  /// The blocks of rows whose sums and columns fit the registers together.
  static constexpr size_t most_blocks = 2;
  Vec<T> columns[width];

  template <class Row>
  WIDROW_INLINE void read(const Row& row, size_t j) {
    if constexpr (sizeof(T) == 4) {
      const auto pair = [&](size_t r) { return _mm256_loadu2_m128(row(r + 4) + j, row(r) + j); };
      const __m256 a = pair(0), b = pair(1), c = pair(2), d = pair(3);
      const __m256 ab_low = _mm256_unpacklo_ps(a, b), ab_high = _mm256_unpackhi_ps(a, b);
      const __m256 cd_low = _mm256_unpacklo_ps(c, d), cd_high = _mm256_unpackhi_ps(c, d);
      columns[0] = _mm256_shuffle_ps(ab_low, cd_low, 0x44);
      columns[1] = _mm256_shuffle_ps(ab_low, cd_low, 0xEE);
      columns[2] = _mm256_shuffle_ps(ab_high, cd_high, 0x44);
      columns[3] = _mm256_shuffle_ps(ab_high, cd_high, 0xEE);
    } else {
      const auto pair = [&](size_t r) { return _mm256_loadu2_m128d(row(r + 2) + j, row(r) + j); };
      const __m256d a = pair(0), b = pair(1);
      columns[0] = _mm256_unpacklo_pd(a, b);
      columns[1] = _mm256_unpackhi_pd(a, b);
    }
  }
#else
  static constexpr size_t width = lanes<T>;
  static constexpr size_t most_blocks = 1;
  Vec<T> columns[width];

  template <class Row>
  WIDROW_INLINE void read(const Row& row, size_t j) {
    WIDROW_UNROLL
    for (size_t r = 0; r < width; ++r) columns[r] = load(row(r) + j);
    xsimd::transpose(columns, columns + width);
  }
#endif
};

/// `back_across` for `blocks` vectors of inputs, whose weights are at `row(0)`, `row(1)`, ...
template <size_t count, size_t blocks, class T, class Row>
WIDROW_INLINE void back_to_blocks(const Layer& layer, const Row& row, const T* signals, T* below) {
  constexpr size_t width = Transposed<T>::width;
  const auto each_sum = [](const auto& body) {
    WIDROW_UNROLL
    for (size_t at = 0; at < count * blocks; ++at) body(at / blocks, at % blocks);
  };
  const size_t pitch = layer.pitch;
  Vec<T> sums[count][blocks];
  each_sum([&](size_t k, size_t b) { sums[k][b] = Vec<T>(0); });
  const auto add_columns = [&](size_t j, size_t n) {
    Transposed<T> weights[blocks];
    WIDROW_UNROLL
    for (size_t b = 0; b < blocks; ++b)
      weights[b].read([&](size_t r) { return row(b * lanes<T> + r); }, j);
    WIDROW_UNROLL
    for (size_t c = 0; c < width; ++c) {
      if (c == n) break;
      each_sum([&](size_t k, size_t b) {
        sums[k][b] = fused(Vec<T>(signals[k * pitch + j + c]), weights[b].columns[c], sums[k][b]);
      });
    }
  };
  size_t j = 0;
  for (; j + width <= layer.outputs; j += width) add_columns(j, width);
  if (j < layer.outputs) add_columns(j, layer.outputs - j);
  each_sum(
      [&](size_t k, size_t b) { store(below + k * layer.input_pitch + b * lanes<T>, sums[k][b]); });
}

/// Takes `count` rows of signals back through weights that have a row for each input. Each sum
/// runs along such a row in order, as a Product's does, so the weights are transposed on the way.
template <size_t count, class T>
WIDROW_FLAT void back_across(const Layer& layer, const T* w, const T* signals, T* below) {
  constexpr size_t blocks = Transposed<T>::most_blocks;
  const size_t stride = layer.stride;
  size_t i = 0;
  for (; blocks > 1 && i + blocks * lanes<T> <= layer.inputs; i += blocks * lanes<T>) {
    const auto row = [=](size_t r) { return w + (i + r) * stride; };
    back_to_blocks<count, blocks>(layer, row, signals, below + i);
  }
  for (const size_t last = layer.inputs - 1; i <= last; i += lanes<T>) {
    const auto row = [=](size_t r) { return w + lesser(i + r, last) * stride; };
    back_to_blocks<count, 1>(layer, row, signals, below + i);
  }
}

template <class T>
WIDROW_FLAT void jacobian(const Topology& net, const T* parameters, const T* work, T* room,
                          T* derivatives) {
  const Layer* const last = net.layers + net.depth - 1;
  const size_t inputs = net.layers->inputs;
  const T* const slopes = work + all_units(*last);
  for (size_t first = 0; first < last->outputs; first += row_pass_outputs) {
    const size_t count = lesser(row_pass_outputs, last->outputs - first);
    T* signals = room;
    for (size_t k = 0; k < count; ++k) {
      seed_row(*last, work + last->units_before, slopes + last->units_before, first + k,
               signals + k * last->pitch);
    }
    for (const Layer* layer = last;; --layer) {
      const T* w = parameters + layer->weights;
      T* const below = signals + count * layer->pitch;
      for (size_t k = 0; layer->by_output && k < count; ++k) {
        combine_rows(w, FirstRows{layer->outputs}, layer->stride, layer->inputs,
                     signals + k * layer->pitch, nullptr, below + k * layer->input_pitch);
      }
      if (!layer->by_output) {
        with_constant<row_pass_outputs>(
            count, [&](auto n) { back_across<n.value>(*layer, w, signals, below); });
      }
      signals = below;
      if (layer == net.layers) break;
      const Layer& hidden = layer[-1];
      for (size_t k = 0; k < count; ++k) {
        derive_row(hidden, work + hidden.units_before, slopes + hidden.units_before,
                   signals + k * hidden.pitch);
      }
    }
    for (size_t k = 0; k < count; ++k, derivatives += inputs)
      unpad(signals + k * net.layers->input_pitch, inputs, derivatives);
  }
}

}  // namespace

WIDROW_KERNEL_TABLE(RowPass<float>) = {answer<float>, jacobian<float>};
WIDROW_KERNEL_TABLE(RowPass<double>) = {answer<double>, jacobian<double>};

}  // namespace widrow::kernels
