// The operations "sample" and "temper".
#pragma once

#include "models/boltzmann/arguments.hpp"
#include "models/boltzmann/checkpoint.hpp"
#include "models/boltzmann/problem.hpp"

namespace widrow::detail {

/// The arrays of `Samples` by name, from new chains or from those of the array "checkpoint".
Results sample(const Problem& problem, const Inputs& arrays, const SampleArguments& given,
               std::uint64_t seed, bool tempered);

/// Runs chains as their headers say, with neither pilots nor diagnostics.
Results sample(const Problem& problem, Checkpoint chains, std::size_t samples, bool keep_states);

/// Checks a call of "sample" or "temper", and runs nothing.
std::size_t count_chains(const Problem& problem, const Inputs& arrays, const SampleArguments& given,
                         bool tempered);

/// "ess" and "rhat", from the results "energies", "magnetizations" and "checkpoint".
Results diagnose(const Problem& problem, const Inputs& arrays);

}  // namespace widrow::detail
