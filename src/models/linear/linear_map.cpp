#include "models/linear/linear_map.hpp"

#include <algorithm>
#include <cmath>

#include "data/checks.hpp"
#include "data/coding.hpp"
#include "data/columns.hpp"
#include "platform/errors.hpp"
#include "platform/pace.hpp"

namespace widrow::detail {
namespace {

/// Dot products suit long rows with few outputs; a matrix product needs a vector of outputs.
bool suits_units(std::size_t inputs, std::size_t outputs) {
  return outputs < 4 || (outputs < 16 && inputs > 8 * outputs);
}

/// to (rows, columns) = `from`, in tiles that keep a transposition within the cache.
/// Without `pace` it cannot be interrupted.
template <class S, class D>
void copy_strided(kernels::Strided<S> from, std::size_t rows, std::size_t columns, D* to,
                  std::size_t to_row, std::optional<Pace> pace = Pace()) {
  constexpr std::size_t side = 64;
  for (std::size_t i = 0; from.column == 1 && i < rows; ++i) {
    if (pace) (*pace)(columns);
    std::copy_n(from.data + i * from.row, columns, to + i * to_row);
  }
  for (std::size_t i = 0; from.column != 1 && i < rows; i += side) {
    if (pace) (*pace)(side* columns);
    const std::size_t count = std::min(side, rows - i);
    if constexpr (std::is_same_v<S, D>) {
      dense<S>().transpose(from.data + i, from.column, columns, count, to + i * to_row, to_row);
    } else {
      for (std::size_t j = 0; j < columns; ++j) {
        for (std::size_t r = i; r < i + count; ++r) {
          to[r * to_row + j] = static_cast<D>(from.data[r + j * from.column]);
        }
      }
    }
  }
}

}  // namespace

template <class T>
LinearMap<T>::LinearMap(std::size_t n_inputs, std::size_t n_outputs, bool units)
    : inputs_(n_inputs), outputs_(n_outputs), as_units_(units || suits_units(inputs_, outputs_)) {
  require_memory(sizeof(T) * static_cast<double>(inputs_) * static_cast<double>(outputs_),
                 "the matrix of weights", "use fewer inputs or outputs");
  matrix = as_units_ ? Matrix<T>::aligned(outputs_, inputs_ + 1)
                     : Matrix<T>::aligned(inputs_ + 1, outputs_);
}

template <class T>
LinearMap<T> LinearMap<T>::from(const Inputs& arrays, bool units) {
  const View weights = as_rows(arrays.at("weights"));
  expect_matrix(weights, "weights");
  LinearMap map(weights.columns(), weights.rows(), units);
  Scratch scratch;
  map.write(values_as<T>(weights, "weights", scratch), map.inputs_, map.inputs_, true);
  if (const View& bias = arrays.find("bias")) map.set(Part::bias, bias);
  return map;
}

template <class T>
kernels::Patterns<T> LinearMap<T>::patterns(const T* x, std::size_t rows) const {
  return {x,
          rows,
          scaler ? scaler.offset.data() : nullptr,
          scaler.factor.data(),
          scaler.low.empty() ? nullptr : scaler.low.data(),
          scaler.high.data(),
          scaler.tail};
}

template <class T>
void LinearMap<T>::product(kernels::Strided<T> x, T* y, std::size_t rows) const {
  const T* biases = matrix[inputs_];
  // float32 has too few digits for a sum to start from its bias.
  const bool last =
      sizeof(T) == 4 && std::any_of(biases, biases + outputs_, [](T b) { return b != 0; });
  multiply<T>({rows,
               outputs_,
               inputs_,
               x,
               {matrix.data(), matrix.stride()},
               y,
               outputs_,
               last ? nullptr : biases});
  if (last) add_to_rows(biases, y, rows, outputs_);
}

template <class T>
void LinearMap<T>::apply(const T* x, T* y, std::size_t rows) const {
  Scratch scratch;
  if (!as_units_) return product({scaler.apply(x, rows, scratch), inputs_}, y, rows);
  kernels::use<kernels::Linear<T>>().sums({matrix.data(), inputs_, outputs_, matrix.stride()},
                                          patterns(x, rows), y,
                                          scratch.take<T>(4 * matrix.stride()));
}

template <class T>
void LinearMap<T>::apply_to_columns(const T* x, std::size_t stride, T* y, std::size_t rows) const {
  if (!as_units_) return product({x, 1, stride}, y, rows);
  Scratch scratch;
  kernels::use<kernels::Linear<T>>().column_sums(
      {matrix.data(), inputs_, outputs_, matrix.stride()}, patterns(x, rows), stride, y,
      scratch.take<T>(kernels::Linear<T>::column_work));
}

template <class T>
SparseLayer<T> LinearMap<T>::answering_layer(const Rest<T>& rest, std::size_t nonzeros,
                                             Scratch& scratch) const {
  auto& map = const_cast<LinearMap&>(*this);  // NOLINT(*-const-cast): sums change nothing
  return {answering<T>({map.matrix.data(), outputs_, matrix.stride(), as_units_}, inputs_, nonzeros,
                       scratch),
          {&map.bias(0), as_units_ ? matrix.stride() : 1},
          rest,
          scratch};
}

template <class T>
void LinearMap<T>::apply_to_all(const View& x, T* y,
                                FunctionRef<void(T*, std::size_t, std::size_t)> use) const {
  const auto block = [&](std::size_t first, std::size_t rows, const auto& fill) {
    Scratch scratch;
    T* results = y != nullptr ? y + first * outputs_ : scratch.take<T>(rows * outputs_);
    fill(results);
    use(results, first, rows);
  };
  if (x.sparse()) {
    Scratch outer;
    const SparseScaling<T> scaling(scaler, outer);
    const SparseLayer<T> layer = answering_layer(scaling.rest(), x.values().rows(), outer);
    const auto answer = [&](const SparsePatterns<T>& some, std::size_t first, std::size_t rows) {
      block(first, rows, [&](T* results) {
        Scratch scratch;
        T* sums = scratch.take<T>(padded<T>(outputs_));
        for (std::size_t r = 0; r < rows; ++r) {
          layer.sums(some[r], sums);
          std::copy_n(sums, outputs_, results + r * outputs_);
        }
      });
    };
    return scaling.for_blocks(x, 4 * static_cast<double>(outputs_), 0, answer);
  }
  const bool by_columns = scaler.low.empty() && x.rows() >= 32 && matrix.size() <= 1'000'000 &&
                          (as_units_ ? outputs_ <= kernels::Linear<T>::column_outputs : !scaler);
  if (const std::size_t stride = by_columns ? column_stride<T>(x) : 0) {
    const auto work = static_cast<double>((matrix.size() + 8 * inputs_) * x.rows());
    const std::size_t blocks = x.rows() / (outputs_ < 4 ? 8192 : 384) + 1;
    try {
      return parallel_ranges(x.rows(), round_up(x.rows() / blocks + 1, 48), work,
                             [&](std::size_t first, std::size_t last) {
                               block(first, last - first, [&](T* results) {
                                 apply_to_columns(static_cast<const T*>(x.data()) + first, stride,
                                                  results, last - first);
                               });
                             });
    } catch (const Error& error) {  // the usual way names the cause
      if (error.failure() != Failure::invalid_argument) throw;
    }
  }
  const auto by_rows = [&](const T* rows, std::size_t first, std::size_t count) {
    block(first, count, [&](T* results) { apply(rows, results, count); });
  };
  for_row_blocks<T>(x, "X", static_cast<double>(matrix.size()), by_rows, true);
}

template <class T>
void LinearMap<T>::add_outer(const T* x, const T* d, std::size_t rows, bool with_bias) {
  // With few outputs the product reads down the columns of x, so a block must stay in the cache.
  const std::size_t block = as_units_ ? 16 + 16384 / inputs_ : 1152;
  T* w = matrix.data();
  const std::size_t stride = matrix.stride();
  Pace pace;
  for (std::size_t first = 0; first < rows; first += block, pace(block * inputs_)) {
    const std::size_t count = std::min(block, rows - first);
    Scratch scratch;
    const T* f = scaler.apply(x + first * inputs_, count, scratch);
    const T* g = d + first * outputs_;
    const auto [down, m] = as_units_ ? std::pair(g, outputs_) : std::pair(f, inputs_);
    const auto [across, n] = as_units_ ? std::pair(f, inputs_) : std::pair(g, outputs_);
    multiply_parallel<T>({m, n, count, {down, 1, m}, {across, n}, w, stride, w, stride});
    for (std::size_t i = 0; with_bias && i < count; ++i) {
      for (std::size_t j = 0; j < outputs_; ++j) bias(j) += g[i * outputs_ + j];
    }
  }
}

template <class T>
template <class U>
void LinearMap<T>::read(U* to, std::size_t stride, std::size_t columns) const {
  const std::size_t row = as_units_ ? matrix.stride() : 1;
  const std::size_t column = as_units_ ? 1 : matrix.stride();
  copy_strided<T>({matrix.data(), row, column}, outputs_, columns, to, stride);
}

template <class T>
template <class U>
void LinearMap<T>::write(const U* from, std::size_t stride, std::size_t columns, bool fresh) {
  const auto pace = fresh ? std::optional(Pace()) : std::nullopt;
  if (as_units_) {
    copy_strided<U>({from, stride}, outputs_, columns, matrix.data(), matrix.stride(), pace);
  } else {
    copy_strided<U>({from, 1, stride}, columns, outputs_, matrix.data(), matrix.stride(), pace);
  }
}

template <class T>
void LinearMap<T>::carry(const Buffer<Rescaling>& columns, Matrix<T>& weights) const {
  for (std::size_t j = 0; j < outputs_; ++j) {
    const auto weight = [&](std::size_t i) -> T& {
      return as_units_ ? weights[j][i] : weights[i][j];
    };
    double sum = weight(inputs_);
    for (std::size_t i = 0; i < inputs_; ++i) {
      sum += weight(i) * columns[i].shift;
      weight(i) = static_cast<T>(weight(i) * columns[i].gain);
    }
    weight(inputs_) = static_cast<T>(sum);
  }
}

template <class T>
Matrix<double> LinearMap<T>::folded() const {
  Matrix<double> w(outputs_, inputs_ + 1);
  read(w.data(), w.stride(), inputs_ + 1);
  for (std::size_t j = 0; scaler && j < outputs_; ++j) {
    for (std::size_t i = 0; i < inputs_; ++i) {
      w[j][i] *= scaler.factor[i];
      w[j][inputs_] -= w[j][i] * scaler.offset[i];
    }
  }
  return w;
}

template <class T>
Array LinearMap<T>::get(Part part) const {
  const bool weights = part == Part::weights;
  Array result = Array::of<T>(weights ? Shape{outputs_, inputs_} : Shape{outputs_});
  T* to = result.values<T>().data();
  if (weights && !scaler) {
    read(to, inputs_, inputs_);
  } else if (!scaler) {
    for (std::size_t j = 0; j < outputs_; ++j)
      to[j] = as_units_ ? matrix[j][inputs_] : matrix[inputs_][j];
  } else {
    const Matrix<double> w = folded();
    const std::size_t columns = weights ? inputs_ : 1;
    copy_strided<double>({w.data() + (weights ? 0 : inputs_), w.stride()}, outputs_, columns, to,
                         columns);
  }
  return result;
}

template <class T>
void LinearMap<T>::set(Part part, const View& values) {
  const bool weights = part == Part::weights;
  const std::string_view name = weights ? "weights" : "bias";
  const View given = weights ? as_rows(values) : values;
  if (weights || outputs_ > 1 || given.rank() > 0) {
    expect_shape(given, name, weights ? Shape{outputs_, inputs_} : Shape{outputs_});
  }
  Scratch scratch;
  const T* from = values_as<T>(given, name, scratch);
  if (!scaler) {
    if (weights) return write(from, inputs_, inputs_);
    for (std::size_t j = 0; j < outputs_; ++j) bias(j) = from[j];
    return;
  }
  Matrix<double> w = folded();
  const std::size_t columns = weights ? inputs_ : 1;
  copy_strided<T>({from, columns}, outputs_, columns, w.data() + (weights ? 0 : inputs_),
                  w.stride());
  for (std::size_t j = 0; j < outputs_; ++j) {
    for (std::size_t i = 0; i < inputs_; ++i) {
      w[j][inputs_] += w[j][i] * scaler.offset[i];
      w[j][i] /= scaler.factor[i];
    }
    const auto fits = [](double value) { return std::isfinite(static_cast<T>(value)); };
    if (!std::all_of(w[j], w[j] + inputs_ + 1, fits)) refuse(name, " is too large for this model");
  }
  write(w.data(), w.stride(), inputs_ + 1);
}

template <class T>
void LinearMap<T>::persist(Archive& archive, std::size_t n_inputs, std::size_t n_outputs,
                           bool units) {
  if (archive.loading()) {
    const View weights = archive.get("weights", dtype_of<T>(), 2);
    const View biases = archive.get("bias", dtype_of<T>(), 1);
    archive.require(weights.shape() == Shape{n_outputs, n_inputs} && biases.rows() == n_outputs,
                    "weights");
    *this = LinearMap(n_inputs, n_outputs, units);
    Scratch scratch;
    write(rows_as<T>(weights, "weights", 0, outputs_, scratch, false), inputs_, inputs_, true);
    const T* values = values_as<T>(biases, "bias", scratch);
    for (std::size_t j = 0; j < outputs_; ++j) bias(j) = values[j];
  } else {
    const View all = as_units_ ? matrix.view() : matrix.transposed_view();
    archive.put("weights", {all.data(), all.dtype(), {outputs_, inputs_}, all.strides()});
    archive.put("bias", {&bias(0), all.dtype(), {outputs_}, {all.strides()[0]}});
  }
  scaler.persist(archive, "x_scale", n_inputs);
}

template class LinearMap<float>;
template class LinearMap<double>;
template void LinearMap<float>::read(double*, std::size_t, std::size_t) const;
template void LinearMap<float>::read(float*, std::size_t, std::size_t) const;
template void LinearMap<double>::read(double*, std::size_t, std::size_t) const;
template void LinearMap<float>::write(const double*, std::size_t, std::size_t, bool);
template void LinearMap<float>::write(const float*, std::size_t, std::size_t, bool);
template void LinearMap<double>::write(const double*, std::size_t, std::size_t, bool);

}  // namespace widrow::detail
