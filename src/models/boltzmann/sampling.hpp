// The operations "sample" and "temper". Plain sampling is tempering with a ladder of one rung.
#pragma once

#include "models/boltzmann/options.hpp"
#include "models/boltzmann/problem.hpp"

namespace widrow::detail {

std::size_t count_chains(const Problem& problem, const Inputs& arrays, const SampleArguments& arguments, bool tempered);

/// `seed` serves unless the array "checkpoint" is given.
Results sample(const Problem& problem, const Inputs& arrays, const SampleArguments& arguments,
               std::uint64_t seed, bool tempered);

}  // namespace widrow::detail
