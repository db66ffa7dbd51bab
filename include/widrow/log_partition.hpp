#pragma once

namespace widrow {

/// ln Z, where Z is the sum of exp(-E / T) over all states. The free energy is -T ln Z.
struct LogPartition {
  double value = 0;
  double error = 0;  ///< The standard error of `value`; 0 where it is exact.
};

}  // namespace widrow
