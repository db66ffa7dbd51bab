// Chooses the width and the ridge by leave-one-out error.
#pragma once

#include "models/rbf/system.hpp"

namespace widrow::detail::rbf {

struct Choice {
  double width;  ///< Multiplies the profile.
  double ridge;
};

struct Search {
  RBFKernel kernel;
  const Monomials* monomials;
  /// The widths up to a common factor: {1}, or one a centre with a median of 1.
  std::span<const double> profile;
  /// What is given is not searched for.
  std::optional<double> width;
  std::optional<double> ridge;

  /// For the points as their own centres.
  [[nodiscard]] Choice for_interpolation(const Points& all) const;
  [[nodiscard]] Choice for_regression(const Points& points, const Matrix<double>& centers) const;
};

}  // namespace widrow::detail::rbf
