// The operations "anneal" and "complete".
#pragma once

#include "models/boltzmann/cooling.hpp"
#include "models/boltzmann/problem.hpp"

namespace widrow::detail {

std::size_t count_reads(const Problem& problem, const Inputs& arrays, const AnnealOptions& options);

Results anneal(const Problem& problem, const Inputs& arrays, const AnnealOptions& options,
               std::uint64_t seed, FunctionRef<FlipLandscape()> landscape);

/// The patterns "X" of the first `visible` units, each filled in from the read of least energy.
Array complete(const Problem& problem, std::size_t visible, const Inputs& arrays,
               const CompletionOptions& options, std::uint64_t seed,
               FunctionRef<FlipLandscape()> landscape);

}  // namespace widrow::detail
