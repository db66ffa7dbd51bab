#include "runtime/supervised.hpp"

#include <cmath>

#include "data/precision.hpp"
#include "data/sparse.hpp"
#include "platform/pace.hpp"

namespace widrow::detail {
namespace {

/// Float32 rounds away the variation of some targets, such as timestamps: no fit could find it.
void expect_resolved(const View& y, const float* rounded) {
  constexpr double most_lost = 1e-3;  // of the variance
  Scratch scratch;
  const double* exact = values_as<double>(y, "y", scratch);
  const std::size_t width = y.columns();
  const auto rows = static_cast<double>(y.rows());
  struct Sums {
    double shift = 0, squares = 0, lost = 0;
  };
  Buffer<Sums> columns(width);
  paced(y.rows(), width, [&](std::size_t row) {
    const std::size_t i = row * width;
    for (std::size_t j = 0; j < width; ++j) {
      const double shift = exact[i + j] - exact[j];
      // The rounding that all rows share only moves the mean.
      const double error = shift - (static_cast<double>(rounded[i + j]) - rounded[j]);
      columns[j] = {columns[j].shift + shift, columns[j].squares + shift * shift,
                    columns[j].lost + error * error};
    }
  });
  for (std::size_t j = 0; j < width; ++j) {
    const auto [shift, squares, lost] = columns[j];
    const double deviation = std::sqrt(squares / rows - shift * shift / rows / rows);
    // A spread within float64's own rounding is a constant.
    if (deviation > 1e-14 * std::abs(exact[j]) && lost / rows > most_lost * deviation * deviation) {
      throw NeedsFloat64();
    }
  }
}

}  // namespace

template <class T>
Examples<T> read_pair(const Input& x, const Input& y, Scratch& scratch) {
  constexpr std::size_t narrow = 32;  // such rows are a few cache lines, and gain nothing
  WeightedRows<T> inputs = rows_of_view<T>(x.view, x.name, scratch);
  WeightedRows<T> targets = rows_of_view<T>(y.view, y.name, scratch);
  // Beside a dense x, targets are worth keeping sparse only if they would dwarf it.
  const bool sparse_targets =
      targets.sparse && targets.columns >= (inputs.sparse ? narrow : narrow + 4 * inputs.columns);
  const bool sparse_inputs = sparse_targets || (inputs.sparse && inputs.columns >= narrow);
  inputs = sparse_inputs ? compressed(inputs, scratch) : expanded(inputs, scratch);
  if (!sparse_targets) targets = expanded(targets, scratch);
  return Examples<T>::of(inputs, targets, y.view.rank() == 1);
}

template <class T>
void Supervised<T>::expect_examples(const View& x, const View& y) const {
  fitted ? expect_width(x, "X", inputs, kind) : expect_matrix(x, "X");
  expect_targets(y, "y", x.rows());
  if (fitted && y.columns() != outputs) {
    refuse("y has ", y.columns(), " columns, but this ", kind, " has ", outputs, " outputs");
  }
}

template <class T>
Examples<T> Supervised<T>::read_examples(const Inputs& data, const View& y,
                                         Scratch& scratch) const {
  const View& x = data.at("X");
  expect_examples(x, y);
  if (!fitted && x.sparse()) {  // its width costs the caller nothing, and the model several arrays
    require_memory(8 * sizeof(T) * static_cast<double>(x.columns()), "a model of so many inputs",
                   "drop the empty columns of X, or hash into fewer");
  }
  Examples<T> examples = read_pair<T>({"X", x}, {"y", y}, scratch);
  if constexpr (std::is_same_v<T, float>) {
    if (!fitted && examples.y != nullptr && y.dtype() != DType::f32 && size_of(y.dtype()) > 1)
      expect_resolved(y, examples.y);
  }
  examples.weights = sample_weights<T>(data, x.rows(), scratch);
  return examples;
}

template <class T>
void Supervised<T>::train(const Inputs& data, const TrainingCall& request) {
  if (!data.find("y")) refuse(kind, " requires y to be passed, but the target y is None");
  Scratch scratch;
  learn(read_examples(data, data.at("y"), scratch), request);
}

template <class T>
void Supervised<T>::adopt_shape(std::size_t n_inputs, std::size_t n_outputs, bool one_dimension) {
  inputs = n_inputs;
  outputs = n_outputs;
  flat = one_dimension;
  fitted = true;
}

template <class T>
void Supervised<T>::map_rows(const View& x, T* y, std::size_t width, double work,
                             RowFunction function) const {
  for_row_blocks<T>(x, "X", work, [&](const T* block, std::size_t first, std::size_t rows) {
    function(block, y + first * width, rows);
    expect_finite(y + first * width, first, rows, width);
  });
}

template <class T>
void Supervised<T>::expect_finite(const T* y, std::size_t first, std::size_t rows,
                                  std::size_t width) {
  if (dense<T>().all_finite(y, rows * width)) return;
  const T* bad = std::find_if(y, y + rows * width, [](T value) { return !std::isfinite(value); });
  refuse("the result for row ", first + (bad - y) / width,
         " of X overflows: its values are too large for this model");
}

template <class T>
void Supervised<T>::score_blocks(const View& x, T* y, ScoreUse use) const {
  x.sparse() ? sparse_blocks(x, true, y, use) : dense_blocks(x, true, y, use);
}

template <class T>
void Supervised<T>::sparse_blocks(const View& x, bool raw, T* y, ScoreUse use) const {
  dense_blocks(x, raw, y, use);
}

template <class T>
void Supervised<T>::dense_blocks(const View& x, bool raw, T* y, ScoreUse use) const {
  for_row_blocks<T>(x, "X", row_work(), [&](const T* block, std::size_t first, std::size_t rows) {
    Scratch scratch;
    T* scores = y != nullptr ? y + first * outputs : scratch.take<T>(rows * outputs);
    raw ? score_rows(block, scores, rows) : predict_rows(block, scores, rows);
    use(scores, first, rows);
  });
}

template <class T>
Array Supervised<T>::decision_function(const Inputs& arrays) const {
  const View& x = patterns(arrays);
  Array result = Array::of<T>(output_shape(x.rows()));
  score_blocks(x, result.values<T>().data(),
               [this](T* scores, std::size_t first, std::size_t rows) {
                 expect_finite(scores, first, rows, outputs);
               });
  return result;
}

template <class T>
Array Supervised<T>::map_rows(const View& x, const Shape& shape, double work,
                              RowFunction function) const {
  Array result = Array::of<T>(shape);
  map_rows(x, result.values<T>().data(), result.size() / x.rows(), work, function);
  return result;
}

template <class T>
void Supervised<T>::predict(const View& x, void* y) const {
  // A simulation's call, straight through. Anything amiss is left for the usual way to report.
  if (x.rows() == 1 && x.dtype() == dtype_of<T>() && x.strides()[1] == sizeof(T) &&
      reinterpret_cast<std::uintptr_t>(x.data()) % sizeof(T) == 0) {
    const auto* row = static_cast<const T*>(x.data());
    auto* out = static_cast<T*>(y);
    if (dense<T>().all_finite(row, inputs)) {
      predict_rows(row, out, 1);
      if (outputs == 1 ? std::isfinite(*out) : dense<T>().all_finite(out, outputs)) return;
    }
  }
  if (x.sparse()) {
    return sparse_blocks(x, false, static_cast<T*>(y),
                         [this](T* results, std::size_t first, std::size_t rows) {
                           expect_finite(results, first, rows, outputs);
                         });
  }
  map_rows(x, static_cast<T*>(y), prediction_shape(1)[1], row_work(),
           [this](const T* block, T* out, std::size_t rows) { predict_rows(block, out, rows); });
}

template <class T>
void Supervised<T>::persist_shape(Archive& archive) {
  archive("n_outputs", outputs);
  archive("flat", flat);
  archive.require(outputs > 0 && outputs >> 31 == 0 && (!flat || outputs == 1), "n_outputs");
}

template Examples<float> read_pair(const Input&, const Input&, Scratch&);
template Examples<double> read_pair(const Input&, const Input&, Scratch&);
template class Supervised<float>;
template class Supervised<double>;

}  // namespace widrow::detail
