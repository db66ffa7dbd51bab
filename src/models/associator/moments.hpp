#pragma once

#include "linalg/gram.hpp"
#include "runtime/archive.hpp"

namespace widrow::detail {

/// 1 - (1 - rate eigenvalue)^steps: how much of a component the batch rule has learned.
double learned_share(double eigenvalue, double rate, std::size_t steps);

/// What the batch rule depends on: F'[F, G], or [F, G] itself if that has fewer rows.
class Moments {
 public:
  Moments() = default;
  Moments(RowSource rows, std::size_t count, std::size_t inputs, std::size_t outputs);

  explicit operator bool() const { return matrix_.rows() > 0; }
  [[nodiscard]] bool summed() const { return *this && matrix_.rows() == inputs_; }
  /// For summed moments: of F'F.
  [[nodiscard]] double largest_eigenvalue(double tolerance) const;
  /// For summed moments: takes a step from w (outputs, inputs), and returns how far the sum of
  /// squared errors lay below |G|^2 before it.
  double step(double* w, double rate) const;
  /// The corrected equation 2.8.
  [[nodiscard]] Matrix<double> weights_at(std::size_t steps, double rate) const;

  void persist(Archive& archive, std::size_t inputs, std::size_t outputs);

 private:
  [[nodiscard]] std::size_t outputs() const { return matrix_.columns() - inputs_; }

  Matrix<double> matrix_;
  std::size_t inputs_ = 0;
};

}  // namespace widrow::detail
