// Machines and patterns on signs, as learning sees them in either coding.
//
// The weights are a symmetric matrix, with a last unit that is always on and carries the biases.
#pragma once

#include "models/boltzmann/couplings.hpp"
#include "models/boltzmann/enumeration.hpp"

namespace widrow::detail {

Matrix<double> weights_on_signs(const Couplings& couplings);
/// The reverse, rounded to the model's precision.
Couplings couplings_of(const Matrix<double>& weights, Coding coding, DType precision);

/// Training patterns as signs, (rows, visible).
struct TrainingPatterns {
  Buffer<std::int8_t> signs;
  std::size_t rows;
  std::size_t visible;
  /// For exact statistics: each pattern's share of the rows, by state_number.
  Buffer<double> shares{};

  void count_shares();
  /// Of a machine from those shares, in nats.
  [[nodiscard]] double divergence(const Enumeration& machine) const;
};

}  // namespace widrow::detail
