// How long chains stay in a valley. Where that is long and the valley is rare, a run holds few
// visits to it, and may hold none with no sign of that in its own statistics.
#pragma once

#include "models/boltzmann/chains.hpp"
#include "models/boltzmann/sampler.hpp"
#include "models/boltzmann/valleys.hpp"

namespace widrow::detail {

/// Whether jumps get chains out of the valleys so much sooner than single flips that they repay
/// their work.
bool jumps_leave_sooner(const Sampler& sampler, const Conditions& conditions,
                        const Valleys& valleys, std::uint64_t seed);

}  // namespace widrow::detail
