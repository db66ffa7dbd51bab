#include "models/boltzmann/cluster_replicas.hpp"

#include <numeric>

#include "models/boltzmann/chances.hpp"
#include "models/boltzmann/start.hpp"

namespace widrow::detail {

ClusterReplicas::ClusterReplicas(const Bonds& bonds, std::size_t count, Scratch& scratch)
    : bonds_(&bonds),
      kernels_(&kernels::use<kernels::SpinClusters>()),
      graph_(bonds.graph()),
      scratch_(&scratch),
      count_(count),
      stride_(padded<std::int8_t>(graph_.units + kernels::bond_group)),
      off_(static_cast<std::int8_t>(off_value(bonds.problem->couplings.coding))),
      values_(scratch.take<std::int8_t>(count * stride_)),
      known_(scratch.take<const std::int8_t*>(count)),
      baths_(scratch.take<Bath>(count)),
      links_(scratch.take<std::uint64_t>(stride_ / kernels::bond_group)),
      parents_(scratch.take<std::uint32_t>(stride_)),
      coins_(scratch.take<std::int8_t>(stride_)) {
  std::fill_n(links_, stride_ / kernels::bond_group, 0);
  std::fill_n(coins_, stride_, 0);
}

void ClusterReplicas::place(std::size_t r, Stream stream, const std::int8_t* signs,
                            const std::int8_t* known) {
  const std::size_t n = graph_.units;
  draw_start(signs, n, off_, stream, values(r));
  std::fill(values(r) + n, values(r) + stride_, off_);
  known_[r] = if_any(known, n);
  baths_[r].stream = stream;
  pace_(n);
}

void ClusterReplicas::set_temperature(std::size_t r, double temperature) {
  baths_[r].temperature = temperature;
  const Bath* same = std::find_if(
      baths_, baths_ + r, [=](const Bath& other) { return other.temperature == temperature; });
  if (same != baths_ + r) {
    baths_[r].chances = same->chances;
    return;
  }
  auto* chances = scratch_->take<std::uint32_t>(bonds_->slots());
  bonds_->chances(temperature, chances);
  baths_[r].chances = chances;
}

void ClusterReplicas::sweep() {
  const std::size_t n = graph_.units;
  for (std::size_t r = 0; r < count_; ++r) {
    Stream& own = stream(r);
    const std::array key{own.word(), own.word()};
    kernels_->join(graph_, values(r), baths_[r].chances, key[0], key[1], links_, parents_);
    if (bonds_->fields.empty()) {
      const std::array other{own.word(), own.word()};
      kernels_->toss(n, other[0], other[1], coins_);
    } else {
      weigh_clusters(r);
    }
    if (known_[r] != nullptr) pin_clusters(known_[r]);
    kernels_->flip(n, parents_, coins_, off_, values(r));
    pace_(n + bonds_->slots());
  }
}

void ClusterReplicas::weigh_clusters(std::size_t r) {
  const std::size_t n = graph_.units;
  const std::int8_t* own = values(r);
  const double* fields = bonds_->fields.data();
  Scratch scratch;
  auto* costs = scratch.take<double>(n);
  auto* roots = scratch.take<std::uint32_t>(n);
  std::fill_n(costs, n, 0);
  std::size_t count = 0;
  for (std::uint32_t i = 0; i < n; ++i) {
    const std::uint32_t root = parents_[i] = parents_[parents_[i]];
    costs[root] += fields[i] * (2 - 4 * static_cast<int>(own[i] > 0));
    roots[count] = i;
    count += root == i ? 1 : 0;
  }
  for (std::size_t k = 0; k < count; ++k) {
    costs[k] = in_temperatures(costs[roots[k]], baths_[r].temperature);
  }
  to_chances(costs, count, true);
  Stream draws = stream(r);
  for (std::size_t k = 0; k < count; ++k) coins_[roots[k]] = draws.uniform() < costs[k] ? -1 : 0;
  stream(r) = draws;
}

void ClusterReplicas::pin_clusters(const std::int8_t* known) {
  for (std::size_t i = 0, n = graph_.units; i < n; ++i) {
    const std::uint32_t root = parents_[i] = parents_[parents_[i]];
    if (known[i] != 0) coins_[root] = 0;
  }
}

void ClusterReplicas::unpack(std::int8_t* const* targets) const {
  for (std::size_t r = 0; r < count_; ++r) std::copy_n(values(r), graph_.units, targets[r]);
}

void ClusterReplicas::measure(double* energies, double* sums) const {
  const std::size_t n = graph_.units;
  for (std::size_t r = 0; r < count_; ++r) sums[r] = std::accumulate(values(r), values(r) + n, 0);
  if (bonds_->problem->countable) {
    for (std::size_t r = 0; r < count_; ++r) energies[r] = bonds_->energy(values(r));
    return;
  }
  Scratch scratch;
  auto* states = scratch.take<std::int8_t>(count_ * n);
  for (std::size_t r = 0; r < count_; ++r) std::copy_n(values(r), n, states + r * n);
  bonds_->problem->energies(states, count_, energies);
}

}  // namespace widrow::detail
