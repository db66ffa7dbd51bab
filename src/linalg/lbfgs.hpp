// L-BFGS: its direction, and a whole search.
#pragma once

#include <span>

#include "platform/function_ref.hpp"
#include "platform/memory.hpp"

namespace widrow::detail {

/// A step, how it changed the gradient, and their dot product.
template <class T>
struct Secant {
  const T* step;
  const T* change;
  double product;
};

/// Multiplies the `n` values at `v` by the inverse Hessian that the secants estimate: Nocedal's two
/// loops. There must be some, with the latest last.
template <class T>
void times_inverse_hessian(std::span<const Secant<T>> secants, T* v, std::size_t n);

/// For a smooth function of many parameters that is costly to evaluate.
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
