// The operations "sample" and "temper". Plain sampling is tempering with a ladder of one rung.
#pragma once

#include "models/boltzmann/checkpoint.hpp"
#include "models/boltzmann/options.hpp"
#include "models/boltzmann/problem.hpp"

namespace widrow::detail {

/// The chains that a call asks for: new ones, or those of the array "checkpoint".
Checkpoint chains_of(const Problem& problem, const Inputs& arrays, const SampleArguments& given,
                     std::uint64_t seed, bool tempered);

/// Runs the chains for so many samples, and returns the arrays of `Samples` by name.
Results sample(const Problem& problem, Checkpoint chains, std::size_t samples, bool keep_states);

}  // namespace widrow::detail
