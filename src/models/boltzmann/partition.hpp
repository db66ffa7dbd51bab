// ln Z of a machine: exactly where it is small, and otherwise by annealed importance sampling
// (Neal 2001).
#pragma once

#include <widrow/log_partition.hpp>

#include "models/boltzmann/couplings.hpp"
#include "models/boltzmann/enumeration.hpp"

namespace widrow::detail {

struct Effort {
  /// The most coupled units that are enumerated.
  std::size_t enumerated = most_enumerated;
  /// Sampling ends at this standard error, or with a round of so many cycles.
  double error = 0.01;
  double cycles = 4e9;
  /// Or of so many, while the error is above a half. A few weights then carry the mean, and more
  /// work buys the most.
  double most_cycles = 8 * cycles;

  /// An error that the caller names is worth minutes.
  static Effort of(std::optional<double> tol) {
    return tol ? Effort{.error = *tol, .cycles = 4e11, .most_cycles = 4e11} : Effort{};
  }

  /// Takes the number of runs, their steps and a seed.
  using Round = FunctionRef<LogPartition(std::size_t, std::size_t, std::uint64_t)>;
  /// Rounds grow from `steps` until the error is small enough. Only the last one counts: its path
  /// and its size are fixed before it begins, so its mean weight is unbiased.
  [[nodiscard]] LogPartition spend(std::uint64_t seed, std::size_t steps, double step_cycles,
                                   Round run) const;
};

LogPartition log_partition(const Couplings& couplings, double temperature, const Effort& effort,
                           std::uint64_t seed);

}  // namespace widrow::detail
