// A block of patterns through a network, by matrix products.
#include "models/mlp/kernels/rows.hpp"
#include "simd/dense.hpp"

namespace widrow::kernels {

namespace {

template <class T>
WIDROW_INLINE void multiply(const Product<T>& product, T* work) {
  Compiled<Dense<T>, Path::WIDROW_PATH>::table.multiply(product, work);
}

template <class T>
WIDROW_INLINE T* rows_of(Block<T> block, const Layer& layer) {
  return block.values + block.rows * layer.units_before + block.first * layer.pitch;
}

template <class T>
WIDROW_INLINE T* slopes_of(Block<T> block, const Layer& layer, size_t row = 0) {
  if (block.slopes == nullptr) return nullptr;
  return rows_of<T>({block.slopes, block.rows, block.first + row}, layer);
}

template <class T>
WIDROW_FLAT void gather(const Layer& first, const Columns<T>& x, const std::uint32_t* order,
                        size_t rows, T* to) {
  constexpr size_t ahead = 4;
  for (size_t r = 0; r < rows; ++r, to += first.input_pitch) {
    if (order != nullptr && r + ahead < rows) prefetch_row(x, order[r + ahead], first.inputs);
    scaled_row(x, order != nullptr ? order[r] : r, first.inputs, to);
  }
}

/// `layer_sums` for outputs too few to share a reduction, so that the rows share it instead. There
/// is at least a vector of them.
template <class T>
WIDROW_INLINE void few_sums(const Layer& layer, const T* parameters, const T* x, size_t rows,
                            T* sums) {
  const size_t pitch = layer.pitch;
  for (size_t next = 0; next < rows; next += lanes<T>) {
    const size_t first = lesser(next, rows - lanes<T>);
    for (size_t r = 0; r < lanes<T>; ++r) store(sums + (first + r) * pitch, Vec<T>(0));
    for (size_t j = 0; j < layer.outputs; ++j) {
      const T* w = parameters + layer.weights + j * layer.input_pitch;
      T values[lanes<T>];
      store(values, dot_lanes<lanes<T>>(x, first, layer.input_pitch, w, Keep{}) +
                        Vec<T>(parameters[layer.bias + j]));
      WIDROW_UNROLL
      for (size_t r = 0; r < lanes<T>; ++r) sums[(first + r) * pitch + j] = values[r];
    }
  }
}

/// `activate_rows`. Short rows go down their columns, which sets a loop up less often.
template <class T>
WIDROW_FLAT void activate_block(const Layer& layer, T* sums, T* slopes, size_t rows) {
  const size_t n = layer.outputs;
  const size_t pitch = layer.pitch;
  if (n > 4 * line<T> || rows < 4 || is_smooth(layer.unit))
    return activate_rows(layer, sums, slopes, rows);
  with_unit(layer.unit, [&]<class F>(F) {
    for (size_t i = 0; i < pitch; i += lanes<T>) {
      T* const end = sums + rows * pitch + i;
      for (T* at = sums + i; i >= n && at != end; at += pitch) store(at, Vec<T>(0));
      for (T* at = sums + i; i < n && at != end; at += pitch)
        store(at, first_lanes(F::of(load(at)), lesser(lanes<T>, n - i)));
    }
  });
}

template <class T>
WIDROW_FLAT void forward(const Topology& net, size_t layers, const T* parameters, const T* x,
                         size_t x_row, size_t rows, Block<T> units, T* work) {
  for (size_t l = 0; l < layers; ++l) {
    const Layer& layer = net.layers[l];
    T* sums = rows_of(units, layer);
    if (x == nullptr) {
      // The caller has found them.
    } else if (layer.by_output && layer.outputs <= 2 && rows >= lanes<T>) {
      few_sums(layer, parameters, x, rows, sums);
    } else if (layer.by_output || rows == 1) {
      for (size_t r = 0; r < rows; ++r)
        layer_sums(layer, parameters, x + r * x_row, sums + r * layer.pitch);
    } else {
      multiply<T>({rows,
                   whole_vectors<T>(layer.outputs),
                   layer.inputs,
                   {x, x_row},
                   {parameters + layer.weights, layer.stride},
                   sums,
                   layer.pitch,
                   parameters + layer.bias},
                  work);
    }
    if (l + 1 < net.depth) activate_block(layer, sums, slopes_of(units, layer), rows);
    x = sums;
    x_row = layer.pitch;
  }
}

template <class T>
WIDROW_FLAT void respond(const Topology& net, Block<T> units, size_t rows, bool raw, T* y) {
  const Layer& layer = net.layers[net.depth - 1];
  const size_t n = layer.outputs;
  const bool joint = layer.unit == Unit::softmax;
  T* row = rows_of(units, layer);
  for (size_t r = 0; r < rows; ++r, row += layer.pitch) {
    if (!raw && joint) activate_output(layer, row);
    unpad(row, n, y + r * n);
  }
  if (raw || joint) return;
  // Packed, the outputs of several rows share a vector.
  if (is_smooth(layer.unit)) return activate_smooth<T>(layer.unit, y, nullptr, rows * n);
  with_unit(layer.unit, [&]<class F>(F) {
    for_vectors<T>(rows * n,
                   [=](size_t i, auto part) { part.store(y + i, F::of(part.load(y + i))); });
  });
}

template <class T>
WIDROW_FLAT void judge(const Topology& net, const Dataset<T>& dataset, const std::uint32_t* order,
                       size_t rows, Block<T> units, T factor, Block<T> signals, T* losses) {
  const Layer& layer = net.layers[net.depth - 1];
  T* spare = rows_of(signals, layer) + signals.rows * layer.pitch;
  for (size_t r = 0; r < rows; ++r) {
    T* row = rows_of(signals, layer) + r * layer.pitch;
    if (r + 8 < rows) prefetch_row(dataset.y, order[r + 8], layer.outputs);
    scaled_row(dataset.y, order[r], layer.outputs, row);
    const T weight = weight_of(dataset, order[r]);
    PartialSums<T> loss;
    judge_row(net, rows_of(units, layer) + r * layer.pitch, row, weight, weight * factor, loss,
              spare);
    losses[r] = loss.total();
  }
}

template <class T>
[[gnu::noinline]] void activate(const Topology& net, Block<T> units, size_t rows) {
  const Layer& layer = net.layers[net.depth - 1];
  T* o = rows_of(units, layer);
  if (layer.unit != Unit::softmax) return activate_block(layer, o, slopes_of(units, layer), rows);
  for (; rows > 0; --rows, o += layer.pitch) static_cast<void>(Softmax<T>(o, layer.outputs, o));
}

template <class T>
void seed(const Topology& net, Block<T> units, size_t rows, Block<T> signals) {
  const Layer& layer = net.layers[net.depth - 1];
  const T* o = rows_of(units, layer);
  T* row = rows_of(signals, layer);
  activate(net, units, rows);
  for (size_t r = 0; r < rows; ++r, o += layer.pitch) {
    for (size_t k = 0; k < layer.outputs; ++k, row += layer.pitch)
      seed_row<T>(layer, o, slopes_of(units, layer, r), k, row);
  }
}

template <class T>
WIDROW_FLAT void backward(const Topology& net, const T* parameters, Block<T> units, size_t rows,
                          size_t repeat, Block<T> signals, T* work) {
  for (size_t l = net.depth - 1; l > 0; --l) {
    const Layer& layer = net.layers[l];
    const Layer& below = net.layers[l - 1];
    const T* w = parameters + layer.weights;
    T* row = rows_of(signals, below);
    multiply<T>({rows * repeat,
                 layer.by_output ? whole_vectors<T>(layer.inputs) : layer.inputs,
                 layer.outputs,
                 {rows_of(signals, layer), layer.pitch},
                 layer.by_output ? Strided<T>{w, layer.input_pitch} : Strided<T>{w, 1, layer.pitch},
                 row,
                 below.pitch},
                work);
    const T* h = rows_of(units, below);
    for (size_t r = 0; r < rows; ++r, h += below.pitch) {
      const T* slopes = slopes_of(units, below, r);
      for (size_t k = 0; k < repeat; ++k, row += below.pitch) derive_row(below, h, slopes, row);
    }
  }
}

template <class T>
void accumulate(const Topology& net, const T* x, Block<T> units, Block<T> signals, size_t rows,
                T* into, bool add, size_t part, size_t parts, T* work) {
  const T one = 1;
  const auto sum_rows = [&](size_t m, size_t n, Strided<T> a, Strided<T> b, T* c, size_t c_row) {
    multiply<T>({m, whole_vectors<T>(n), rows, a, b, c, c_row, add ? c : nullptr, c_row}, work);
  };
  for (size_t l = 0; l < net.depth; ++l) {
    const Layer& layer = net.layers[l];
    const T* in = l == 0 ? x : rows_of(units, net.layers[l - 1]);
    const T* out = rows_of(signals, layer);
    const size_t height = layer.by_output ? layer.outputs : layer.inputs;
    const size_t from = height * part / parts;
    const size_t count = height * (part + 1) / parts - from;
    T* w = into + layer.weights;
    if (in != nullptr && layer.by_output) {
      sum_rows(count, layer.inputs, {out + from, 1, layer.pitch}, {in, layer.input_pitch},
               w + from * layer.input_pitch, layer.input_pitch);
    } else if (in != nullptr) {
      sum_rows(count, layer.outputs, {in + from, 1, layer.input_pitch}, {out, layer.pitch},
               w + from * layer.stride, layer.stride);
    }
    if (net.bias && part == 0) {
      sum_rows(1, layer.outputs, {&one, 0, 0}, {out, layer.pitch}, into + layer.bias, layer.pitch);
    }
  }
}

template <class T>
constexpr Mlp<T> mlp{gather<T>,   forward<T>, respond<T>,  judge<T>,
                     activate<T>, seed<T>,    backward<T>, accumulate<T>};

}  // namespace

WIDROW_KERNEL_TABLE(Mlp<float>) = mlp<float>;
WIDROW_KERNEL_TABLE(Mlp<double>) = mlp<double>;

}  // namespace widrow::kernels
