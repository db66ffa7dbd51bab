// The deepest valley that mean fields find in a machine, and the valleys next to it. In a machine
// fitted to bursty spikes these are silence, and a burst in each group of neurons. They follow from
// the couplings and the conditions alone, so a chain that jumps between them remembers nothing.
#pragma once

#include <array>
#include <vector>

#include "models/boltzmann/microstate.hpp"

namespace widrow::detail {

/// The units in which a valley differs from the deepest. Side 0 is the deepest, and side 1 is it.
struct Assembly {
  struct Member {
    std::uint32_t unit;
    /// By side: its Microstate::steps at the bottom, where each member has its likelier value.
    std::array<double, 2> step;
    /// By side: what its field gains if the later members are at their means instead.
    std::array<double, 2> bias;
    /// What its field gains from bottom 0 to bottom 1, and its mean from side 0 to side 1.
    double swing;
    double shift;
  };

  /// Where a state lies on the line from the means of side 0 to those of side 1, given each unit's
  /// Microstate::steps. It is on the side that this is nearer to.
  template <class Step>
  [[nodiscard]] double position(const Step& step) const {
    double sum = 0;
    for (const Member& member : members) sum += step(member.unit) * member.shift;
    return (ends[0] - sum) / (ends[0] - ends[1]);
  }

  Buffer<Member> members;
  /// By side: the mean of the sum of shift times step.
  std::array<double, 2> ends{};
};

struct Valleys {
  Valleys() = default;
  /// `clamped` is as in Conditions. No such unit is a member of an assembly.
  Valleys(const Couplings& couplings, double temperature, std::span<const std::int8_t> clamped);

  /// The bottom of the deepest.
  Microstate ground;
  std::vector<Assembly> assemblies;
  /// The chance that a sweep tries a given assembly. It keeps to about twice the units a sweep.
  double turn = 1;
};

/// 1 / T, but finite, so that a cost of 0 stays 0.
double finite_beta(double temperature);

}  // namespace widrow::detail
