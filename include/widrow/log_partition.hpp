#pragma once

#include <cstdint>
#include <optional>

namespace widrow {

/// ln Z, where Z is the sum of exp(-E / T) over all states. The free energy is -T ln Z.
struct LogPartition {
  double value = 0;
  double error = 0;  ///< The standard error of `value`; 0 where it is exact.
};

/// For ln Z of more than 24 units, which comes from annealed importance sampling.
struct EstimateOptions {
  /// The standard error to reach. By default 0.01, or what a few seconds of work give.
  std::optional<double> tol{};
  std::optional<std::uint64_t> random_state{};
};

}  // namespace widrow
