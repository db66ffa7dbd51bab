#pragma once

#include <widrow/population.hpp>

#include "models/mlp/options.hpp"

namespace widrow {

void describe(detail::Fields& fields, PopulationOptions& options);

namespace detail {

/// Each member's options, checked, with its seed in `random_state`.
std::vector<MLPOptions> member_options(const PopulationOptions& options, std::uint64_t seed);
std::size_t population_size(const PopulationOptions& options);

}  // namespace detail
}  // namespace widrow
