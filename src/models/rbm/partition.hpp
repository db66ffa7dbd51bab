// ln Z of an RBM: exactly if a layer is small, and otherwise by annealed importance sampling
// (Salakhutdinov and Murray 2008).
#pragma once

#include "models/boltzmann/partition.hpp"
#include "models/rbm/recent.hpp"

namespace widrow::detail {

/// Annealing starts from independent units, with the means of `recent` or else with even chances.
template <class T>
LogPartition rbm_log_partition(const Layers<T>& layers, const std::optional<Recent<T>>& recent,
                               double temperature, const Effort& effort, std::uint64_t seed);

}  // namespace widrow::detail
