// Chooses the kernel, the length scales, the width and the ridge.
#pragma once

#include "models/rbf/system.hpp"

namespace widrow::detail::rbf {

struct Choice {
  RBFKernel kernel;
  double width;
  Buffer<double> stretch;  ///< Multiplies each input's length scale.
  /// One, or one an output. Unless it was given, add Interpolation::least_ridge.
  Buffer<double> ridge;
  Buffer<double> least_variance{};  ///< Process::variances_for the gaps; empty for none.
};

struct Search {
  std::vector<RBFKernel> kernels;
  // What is given is not searched for.
  std::optional<int> degree;
  std::optional<double> ridge;
  bool lengths_given;
  /// Its outputs are compared with each other, so they share their ridge.
  bool classifier;
  /// The centres of the network, or of each patch.
  std::size_t order;

  /// On samples of all the points.
  [[nodiscard]] Choice operator()(const Points& points) const;
  /// On small neighbourhoods, which are taken for independent, as patches in few inputs are.
  [[nodiscard]] Choice for_patches(const Points& points) const;
};

/// Fewer centres than points make no Gaussian process, and their units must reach each other. So
/// the width and the ridge of their least squares are tuned again, by leave-one-out error.
struct WidthOnCenters {
  RBFKernel kernel;
  const Monomials* monomials;
  /// The widths up to a common factor: {1}, or one a centre with a median of 1.
  std::span<const double> profile;
  // What is given is not searched for.
  std::optional<double> width;
  std::optional<double> ridge;

  /// The width multiplies the profile, and the ridge is final.
  [[nodiscard]] Choice operator()(const Points& points, const Matrix<double>& centers) const;
};

}  // namespace widrow::detail::rbf
