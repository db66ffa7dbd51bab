// From the weights of importance sampling to a partition function.
#pragma once

#include <widrow/log_partition.hpp>

#include <span>

namespace widrow::detail {

/// ln of the mean weight, from the finite logarithms of two or more independent weights.
///
/// The weights' own variance gives too small an error once a few of them carry the mean, because
/// the larger ones that were never drawn are missing from it. So the error is at least that of
/// log-normal weights with the same spread above their median, and includes their bias.
LogPartition log_mean_weight(std::span<const double> log_weights);

}  // namespace widrow::detail
