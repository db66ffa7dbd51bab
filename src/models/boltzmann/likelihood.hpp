// The operation "log_likelihood".
#pragma once

#include "models/boltzmann/problem.hpp"

namespace widrow::detail {

/// ln P at T = 1 of each row of `patterns` (rows, visible units) as "result", and its standard
/// "error", both of the given shape.
Results log_likelihoods(const Problem& problem, const View& patterns, const Shape& shape,
                        std::optional<double> tol, std::uint64_t seed);

}  // namespace widrow::detail
