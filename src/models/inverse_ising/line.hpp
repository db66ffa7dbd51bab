// A line through the states, along which a group of units bursts.
#pragma once

#include "models/inverse_ising/target.hpp"

namespace widrow::detail::inverse_ising {

/// A state lies at x = sum_i u_i v_i. The line's square is x (x - 2 m) / 2, where m is the data's
/// mean of x. Parameters that add it to the log of each weight favour both ends of the line.
class Line {
 public:
  Line(Buffer<double> loadings, const Target& target);

  [[nodiscard]] double square(double x) const { return x * (x - 2 * middle) / 2; }
  /// The square's mean under these moments. It is linear in them.
  [[nodiscard]] double mean_square(const Triangle& moments) const;
  void add_square(double factor, Triangle& theta) const;
  /// The mean of (x - m)^2.
  [[nodiscard]] double variance(const Triangle& moments) const {
    return 2 * mean_square(moments) + middle * middle;
  }
  /// sum_{i<j} u_i u_j (v_i - mean_i) (v_j - mean_j), for independent units with these means.
  [[nodiscard]] double covariance(const Buffer<double>& means, const Target& target) const;
  void add_covariance(double factor, const Target& target, Triangle& theta) const;

  Buffer<double> u;
  double middle = 0;
  /// That which independent units would give the square's parameter.
  double curvature = 0;
};

}  // namespace widrow::detail::inverse_ising
