// L-BFGS, for a smooth function of many parameters that is costly to evaluate.
#pragma once

#include "platform/function_ref.hpp"
#include "platform/memory.hpp"

namespace widrow::detail {

struct LimitedMemorySearch {
  /// Returns the value at x and writes the gradient.
  using Function = FunctionRef<double(const Buffer<double>& x, Buffer<double>& gradient)>;

  /// Without curvature the gradient's size means nothing, so this is how far the first step goes.
  double first_step;
  /// No step moves a parameter further.
  double longest_step;
  /// Two steps in a row that gain less than this end the search.
  double tolerance;
  std::size_t evaluations;

  /// Moves x to the least value that it finds.
  void operator()(Function function, Buffer<double>& x) const;
};

}  // namespace widrow::detail
