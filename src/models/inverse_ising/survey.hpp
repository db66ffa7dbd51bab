// A machine's moments by sampling, level by level. A state's level is its number of active units.
//
// A machine that matches bursty spikes has a further valley for each group that bursts. It may hold
// a thousandth of the weight and half of the pairs' moments, and plain chains neither enter nor
// leave it. So these chains take Jumps, under a bias that favours the levels far from the data's.
// Each is first driven through all the levels, which shows how light those are that it then never
// reaches.
#pragma once

#include "models/inverse_ising/line.hpp"

namespace widrow::detail::inverse_ising {

/// The samples at one level in one valley.
struct Stratum {
  std::size_t level;
  double log_share;
  Buffer<std::size_t> rows;
};

struct Survey {
  /// From the parameters of `units` units.
  Survey(const Triangle& theta, std::size_t units, const Target& target, double sweeps,
         std::uint64_t seed);

  /// Whether bursts have swallowed the machine.
  [[nodiscard]] bool runaway() const { return spread > 8; }
  /// In the order of their levels.
  [[nodiscard]] std::vector<Stratum> strata() const;

  /// Every level has some.
  States states;
  /// A number for the valley that each lies in.
  Buffer<std::uint32_t> basins;
  /// That of all units alike, and those to the valleys that the chains have been in.
  std::vector<Line> lines;
  /// The log of each level's share of the distribution.
  Buffer<double> log_shares;
  Triangle moments;
  /// The standard error of these moments, from the spread between chains, as Target::error.
  double noise = 0;
  /// The standard error of their distance from the data's.
  double doubt = 0;
  /// The mean square of the level's distance from the data's mean, over the data's variance.
  double spread = 0;
};

}  // namespace widrow::detail::inverse_ising
