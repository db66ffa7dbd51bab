// The points are the centres, with one width: (H + ridge slack) w + P t = y and P'w = 0.
//
// That network is the mean of a Gaussian process whose covariance is a multiple of
// A = H + ridge slack, with a flat prior on the tail. B is the matrix that gives w = B y.
#pragma once

#include "linalg/cholesky.hpp"
#include "models/rbf/system.hpp"

namespace widrow::detail::rbf {

/// Twice the negative log likelihood of output j is freedom log(energy[j]) + log_determinant, at
/// its likeliest multiple of A and up to a constant.
struct Evidence {
  Buffer<double> energy;  ///< y'B y
  double freedom;         ///< The points, less the terms of the tail.
  double log_determinant;
  Matrix<double> weights;  ///< (outputs, points)

  // B = S (inverse(M) - U'U / filler) S, for the diagonal S of `scale` and the tail's basis U.
  Cholesky cholesky;  ///< Of M
  Buffer<double> scale;
  std::shared_ptr<const TailBasis> basis;
  double filler;

  /// B, which costs two factorisations.
  [[nodiscard]] Matrix<double> inverse() const;
  /// An X (count, points) for which X'X estimates B.
  [[nodiscard]] Matrix<double> sketch(std::size_t count) const;
  /// Changes rows, so that the dot product of two is what u'B v was.
  void whiten(Matrix<double>& rows) const;
};

class Interpolation : public System {
 public:
  Interpolation(const Points& points, RBFKernel kernel, const Monomials& monomials);

  [[nodiscard]] double ridge_unit() const override;
  /// What a chosen ridge starts from, to outweigh rounding in a network of `order` centres.
  [[nodiscard]] double least_ridge(std::size_t order) const;
  [[nodiscard]] std::optional<Coefficients> solve(double ridge) const override;

  // The rest needs a tail of the kernel's least degree.

  /// Empty if the system is singular, or the tail alone fits the points.
  [[nodiscard]] std::optional<Evidence> evidence(double ridge) const;
  /// Of B. Leaving point i out misses it by w_i / B_ii (Rippa). 0 where the tail needs the point.
  [[nodiscard]] Buffer<double> inverse_diagonal(double ridge) const;
  /// The variance of the process at each row of z, given the points, in the units of A.
  [[nodiscard]] Buffer<double> variances(double ridge, const Matrix<double>& z) const;

 private:
  struct Projected;
  [[nodiscard]] Projected project(double ridge) const;
  void fill(Projected& p, double ridge) const;
  void couple(Projected& p) const;
  void remove_tail(Projected& p) const;

  bool definite_;
  /// Null unless every point has the same slack.
  std::shared_ptr<const TailBasis> even_basis_;
};

}  // namespace widrow::detail::rbf
