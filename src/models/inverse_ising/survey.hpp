// A machine's moments by sampling, level by level. A state's level is its number of active units.
//
// A machine that matches bursty spikes has a second valley, with most units active. It may hold a
// thousandth of the weight and half of every pair's moment, and plain chains neither enter nor
// leave it. So these chains are driven through all the levels, and then roam under a bias that
// fills in the rare ones (Berg and Neuhaus's multicanonical sampling). Where they still do not go,
// the levels' shares come from the rates of the flips between them (a transition matrix). Valleys
// that share their levels, as when several groups burst, are joined by flips of whole assemblies.
#pragma once

#include "models/inverse_ising/target.hpp"

namespace widrow::detail::inverse_ising {

struct Course {
  /// About how many the chains roam for, in all.
  double sweeps = 0;
  /// If a remote valley is expected, half as many again go to driving them slowly.
  bool remote = false;
};

struct Survey {
  /// From the parameters of `units` units.
  Survey(const Triangle& theta, std::size_t units, const Target& target, const Course& course,
         std::uint64_t seed);

  /// Every level has some.
  States states;
  /// The log of each level's share of the distribution.
  Buffer<double> log_shares;
  Triangle moments;
  /// The standard error of these moments, from the spread between chains, as Target::error.
  double noise = 0;
  /// The mean square of the level's distance from the data's mean, over the data's variance.
  double spread = 0;
  /// Whether a valley that matters lies where the chains go only if they are driven.
  bool found_remote = false;
  /// If bursts have swallowed the machine, `log_shares` at their worst.
  Buffer<double> runaway;
};

}  // namespace widrow::detail::inverse_ising
