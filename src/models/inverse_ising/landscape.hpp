// What mean fields tell of the valleys of a machine that is being fitted.
#pragma once

#include "models/boltzmann/couplings.hpp"
#include "models/inverse_ising/line.hpp"

namespace widrow::detail::inverse_ising {

/// The parameters of `units` units, as a 0/1 machine.
Couplings as_couplings(const Triangle& theta, std::size_t units);

/// A valley, as seen from home, which is the valley of the data's means.
struct Burst {
  /// From home to it.
  Line line;
  /// The visible units' means in it.
  Buffer<double> means;
  /// ln(its weight / home's)
  double log_odds;
  /// Whether it takes in most of a smaller one, as when several groups burst at once.
  bool compound = false;
};

/// The valleys next to home, some in which those come together, and those that the `seeds` lie in.
/// The smallest come first.
std::vector<Burst> find_bursts(const Triangle& theta, const Target& target, const States& seeds);

}  // namespace widrow::detail::inverse_ising
