// Chooses each chain's burn-in and update, from pilot chains that begin far apart.
//
// Pilots have streams of their own. They depend on the seed, and on a chain's temperatures, its
// clamped units and whether it starts aligned; so a chain still does not depend on its neighbours.
#pragma once

#include "models/boltzmann/arguments.hpp"
#include "models/boltzmann/sampler.hpp"

namespace widrow::detail {

/// The seed of pilots, apart from that of any chain.
inline std::uint64_t pilot_seed(std::uint64_t seed) {
  return derived_seed(seed, ~std::uint64_t{0});
}

/// Sets what `given` leaves open in the headers of new chains. Returns, for each, whether its
/// pilots agreed.
Array follow_pilots(const Sampler& sampler, Checkpoint& chains, const SampleArguments& given);

}  // namespace widrow::detail
