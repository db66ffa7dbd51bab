// A move between two valleys that are roughly each other's mirror image, such as silence and a
// burst among neurons. It flips every unit and makes one Gibbs sweep, which takes a state of one
// valley to a typical state of the other. The chances of that sweep and of the one back are
// products over the units, so Metropolis and Hastings's rule can accept it exactly.
#pragma once

#include "models/boltzmann/problem.hpp"
#include "platform/random.hpp"

namespace widrow::detail {

/// Offers the move to each row of `signs` (streams, units).
void offer_mirror_jumps(const Problem& problem, double beta, std::span<Stream> streams,
                        std::int8_t* signs);

}  // namespace widrow::detail
