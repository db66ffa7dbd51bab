// Exact distributions of small machines, at T = 1.
#pragma once

#include "linalg/matrix.hpp"

namespace widrow::detail {

constexpr std::size_t most_enumerated = 24;

/// A state is numbered by its units that are off: unit 0 is the highest bit, so the states of one
/// visible pattern lie together.
inline std::size_t state_number(const std::int8_t* signs, std::size_t units) {
  std::size_t number = 0;
  for (std::size_t i = 0; i < units; ++i) number = 2 * number + (signs[i] > 0 ? 0 : 1);
  return number;
}

/// ln sum_i exp(x_i)
double log_sum_exp(const double* x, std::size_t n);

/// `weights` is symmetric and has a last unit that is always on, for the biases:
/// E = -sum_{i<j} w_ij s_i s_j over signs s.
class Enumeration {
 public:
  /// Refuses a machine that is too large.
  static void expect_small(std::size_t units);
  Enumeration(const Matrix<double>& weights, std::size_t visible);
  Enumeration(const Enumeration&) = delete;
  Enumeration& operator=(const Enumeration&) = delete;

  [[nodiscard]] double log_partition() const { return log_partition_; }
  [[nodiscard]] double log_probability(std::size_t pattern) const {
    return log_marginals_[pattern] - log_partition_;
  }
  /// Writes <s_i s_j> with the visible patterns at their `shares`, less <s_i s_j> running free.
  void contrast(const Buffer<double>& shares, Matrix<double>& out) const;

 private:
  std::size_t units_;
  std::size_t hidden_;
  Array storage_;
  /// P(hidden | visible) for each state.
  std::span<double> conditionals_;
  /// For each visible pattern, before the partition function divides them.
  std::span<double> log_marginals_;
  double log_partition_ = 0;
};

}  // namespace widrow::detail
