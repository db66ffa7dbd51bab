// The chains that a call of "sample" or "temper" asks for.
#pragma once

#include "models/boltzmann/arguments.hpp"
#include "models/boltzmann/checkpoint.hpp"
#include "models/boltzmann/couplings.hpp"

namespace widrow::detail {

/// The checked temperatures of new chains; of a ladder that is still to be chosen, its two ends.
std::vector<double> temperatures_of(const SampleArguments& given, bool tempered);

/// Chains before their first sweep. Signs of 0 are still to be drawn.
Checkpoint new_chains(const Couplings& couplings, const Inputs& arrays,
                      const SampleArguments& given, const std::vector<double>& temperatures,
                      std::uint64_t seed, bool tempered);

/// Those of the array "checkpoint", if the options that came with them say nothing else.
Checkpoint resumed_chains(std::size_t units, const Inputs& arrays, const SampleArguments& given,
                          bool tempered);

}  // namespace widrow::detail
