// Levenberg and Marquardt's method. With J the derivatives of the outputs by the free parameters w,
// e the misses and D the weight decay, a step s solves (J'J + D + damping I) s = J'e - D w, where
// the products are means over the rows. J is never held whole.
#pragma once

#include "models/mlp/solvers.hpp"

namespace widrow::detail {

/// The error is that of the new weights.
template <class T>
class Marquardt {
 public:
  Marquardt(Mlp<T>& net, const Rows<T>& rows, Scratch& scratch);
  double epoch();

 private:
  /// Free parameters that join one of a row's inputs, its activations, or a constant 1 to units
  /// that follow each other.
  struct Fan {
    std::size_t from;
    std::size_t to;
    std::size_t units;
  };

  /// [J e] for these rows, a line for each row and output, times the root of the row's share.
  void linearise(const Rows<T>& given, double* lines) const;
  /// [J'J J'e]
  [[nodiscard]] Matrix<double> normal_equations() const;
  void weigh_evidence(const Matrix<double>& normal, double error);

  Mlp<T>* net_;
  Rows<T> rows_;
  WholeSet<T> whole_;
  double weight_;
  Buffer<Fan> fans_;
  /// Of the free parameters, in the order of the fans.
  Buffer<std::size_t> places_;
  T* trial_;
  /// At the present weights.
  std::optional<double> error_;
};

}  // namespace widrow::detail
