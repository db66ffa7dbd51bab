// Placing fewer centres than there are points.
#pragma once

#include "models/rbf/system.hpp"

namespace widrow::detail::rbf {

/// `count` centres, at most one a point, by k-means++ and Lloyd's iteration.
Matrix<double> k_means(const Points& points, std::size_t count, Stream stream);

struct Greedy {
  RBFKernel kernel;
  const Monomials* monomials;
  double sigma;
  std::optional<std::size_t> most;
  /// The mean squared error to reach on the points. Without one, selection ends where more centres
  /// stop paying by the Bayesian information criterion.
  std::optional<double> goal;

  /// Orthogonal least squares (Chen, Cowan and Grant): each step adds the point whose unit lowers
  /// the error most. Returns their rows in X, in that order. T is the model's type.
  template <class T>
  [[nodiscard]] Buffer<std::uint32_t> select(const Points& points) const;
};

}  // namespace widrow::detail::rbf
