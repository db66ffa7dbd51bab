#pragma once

#include "models/linear/linear_map.hpp"
#include "runtime/supervised.hpp"

namespace widrow::detail {

/// Least squares by conjugate gradients (Hestenes and Stiefel 1952), for sparse rows that are too
/// long to factor. It keeps the rows, so that more can be added.
class SparseLeastSquares {
 public:
  /// Whether it should take less work than a factorisation.
  template <class T>
  static bool suits(const Examples<T>& data);

  explicit operator bool() const { return !weights_.empty(); }
  template <class T>
  void add(const Examples<T>& data);

  struct Outcome {
    double residual;  ///< The weighted root mean square.
    bool converged;
  };
  /// Fills in the weights of a fresh map, which has its scaler.
  template <class T>
  Outcome solve(LinearMap<T>& map, double ridge, bool bias) const;

  void persist(Archive& archive, std::size_t inputs, std::size_t outputs);

 private:
  RowStore<double> x_;
  RowStore<double> y_;
  Buffer<double> weights_;
};

}  // namespace widrow::detail
