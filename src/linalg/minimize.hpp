// Newton's method inside a box, for a few parameters of a function that is costly to evaluate.
#pragma once

#include "linalg/matrix.hpp"
#include "platform/function_ref.hpp"

namespace widrow::detail {

/// A function near one place. Both parts may be estimates.
struct Quadratic {
  explicit Quadratic(std::size_t size) : gradient(size), curvature(size, size) {}

  Buffer<double> gradient;
  Matrix<double> curvature;  ///< Positive semidefinite. Only the upper triangle is read.
};

/// The caller holds the best place so far, and with it whatever work the derivatives can reuse.
struct Minimizer {
  /// Equal bounds fix a parameter.
  Buffer<double> low;
  Buffer<double> high;
  /// A step that promises or gains less than this ends the search.
  double tolerance;
  std::size_t most_steps;

  /// Starts at x. `attempt` returns by how much the function is lower at a place than at the best
  /// so far; if that is positive, the place has become the best. `expand` describes the best place.
  /// The parameters should be logarithms, or otherwise such that 1 is a fair step.
  void operator()(Buffer<double> x, FunctionRef<double(const Buffer<double>&)> attempt,
                  FunctionRef<Quadratic()> expand) const;
};

}  // namespace widrow::detail
