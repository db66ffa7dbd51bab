// A machine as cluster updates see it: on signs s, E = sum_i h_i s_i + sum_{i<j} K_ij s_i s_j, up
// to a constant. It never changes.
#pragma once

#include "models/boltzmann/kernels/clusters.hpp"
#include "models/boltzmann/problem.hpp"

namespace widrow::detail {

/// h. It is empty if it is all zero, when flipping every unit leaves the energy as it is.
Buffer<double> fields_on_signs(const Couplings& couplings);

/// Whether some loop of couplings cannot be satisfied all at once.
bool is_frustrated(const Couplings& couplings);

class Bonds {
 public:
  explicit Bonds(const Problem& given);

  [[nodiscard]] std::size_t slots() const { return strengths_.size(); }
  [[nodiscard]] kernels::BondGraph graph() const;
  /// For each slot, 2^32 times the chance 1 - exp(-2 |K| / T) that it is bonded when satisfied.
  void chances(double temperature, std::uint32_t* out) const;
  /// Only for a countable problem.
  [[nodiscard]] double energy(const std::int8_t* values) const;

  const Problem* problem;
  Buffer<double> fields;

 private:
  Buffer<std::uint32_t> offsets_;
  Buffer<std::uint32_t> firsts_;
  Buffer<std::uint32_t> seconds_;
  Buffer<std::uint64_t> opposed_;
  /// 2 |K|, by slot.
  Buffer<double> strengths_;
  /// For a countable problem: J by slot, and the linear terms, in quanta.
  Buffer<std::int16_t> quanta_;
  Buffer<std::int16_t> linear_;
};

}  // namespace widrow::detail
