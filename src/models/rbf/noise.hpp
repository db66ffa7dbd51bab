// The noise in the targets: what it means for error bars, and averaging it away.
#pragma once

#include "models/rbf/patchwork.hpp"
#include "models/rbf/points.hpp"

namespace widrow::detail::rbf {

/// A new observation is taken to be as noisy as the rows are on average.
class Noise {
 public:
  Noise() = default;
  /// `shares` is empty, or each row's share of the ridge.
  template <class T>
  Noise(const Points& points, const Examples<T>& data, std::span<const double> shares);

  /// Completes the error bars of a network that was solved on these points.
  template <class T>
  void give_error_bars(const Points& points, Network<T>& net) const;

  /// For each output, what the gaps in the data ask of Network::variance. It may be empty.
  Buffer<double> least_variance;

 private:
  double row_slack_ = 0;
  double distinct_share_ = 1;
  Buffer<double> scatter_;  ///< Each output's scatter_within.
};

/// A patch averages noise over its own points only, so very noisy data would gain nothing from
/// being dense. These are the means of up to `most` neighbours that differ by noise alone, or
/// nothing if there are none such. `x` holds the rows that the points came from.
template <class T>
Dataset<T> local_means(const Points& points, const T* x, std::size_t most);

}  // namespace widrow::detail::rbf
