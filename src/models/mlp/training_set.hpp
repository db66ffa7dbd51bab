#pragma once

#include <widrow/mlp.hpp>

#include "data/column_moments.hpp"
#include "data/histograms.hpp"
#include "data/sample_size.hpp"
#include "runtime/supervised.hpp"

namespace widrow::detail {

template <class T>
struct InputScaling {
  Histograms<T> histograms;
  Scaler<T> scaler;
  double power = 0;        ///< The mean squared length of a scaled row.
  Buffer<double> means{};  ///< Of the latest batch's scaled columns, unless it is the first.
};

/// Training data, with what networks ask about it worked out once for all of them.
template <class T>
class TrainingSet {
 public:
  explicit TrainingSet(const Examples<T>& given) : examples(given) {}

  /// Refuses targets that the output unit cannot reach.
  void expect_reachable(Activation output, std::string_view name);
  const BatchSize& size();
  /// The inputs and the targets, with the sample weights.
  [[nodiscard]] WeightedRows<T> x() const { return examples.x_rows(); }
  [[nodiscard]] WeightedRows<T> y() const { return examples.y_rows(); }
  /// The scaling of X for a network that has seen `earlier` data too, beside which this set makes
  /// up `share`.
  InputScaling<T> x_scaling(const Histograms<T>& earlier, double share, bool center);
  const ColumnMoments& y_moments(bool center);
  /// The mean squared length of a row of X.
  double input_power();
  [[nodiscard]] double mean_weight() const;

  Examples<T> examples;

 private:
  std::optional<Activation> reachable_;
  std::optional<BatchSize> size_;
  Histograms<T> histograms_;
  /// Without and with centring.
  std::array<InputScaling<T>, 2> first_scalings_;
  std::array<ColumnMoments, 2> y_moments_;
  std::optional<double> input_power_;
};

}  // namespace widrow::detail
