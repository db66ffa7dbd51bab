#include "models/solver/annealer.hpp"

#include "models/boltzmann/replicas.hpp"

namespace widrow::detail {

Candidate with_energy(const Problem& problem, Signs signs) {
  Signs values(signs.size());
  to_values(signs.data(), signs.size(), problem.couplings.coding, values.data());
  Candidate candidate{std::move(signs)};
  problem.energies(values.data(), 1, &candidate.energy);
  return candidate;
}

// The cheaper of reads in the lanes and units in the lanes, at three cycles a nanosecond.
Annealer::Annealer(const Problem& problem, const FlipLandscape& landscape, const std::int8_t* known)
    : problem_(&problem), known_(known), landscape_(landscape), reads_(32 / problem.width) {
  const auto n = static_cast<double>(problem_->units());
  const auto reads = static_cast<double>(reads_);
  const double cycles = std::min(16 + reads + problem_->mean_degree(), 10 * reads + n / 4);
  sweep_work_ = 150 + n * cycles / 3;
}

Temperatures Annealer::temperatures(std::size_t sweeps) const {
  return {{.n_sweeps = sweeps}, [this] { return landscape_; }};
}

Candidates Annealer::cool(std::span<const Read* const> starts, const Temperatures& temperatures,
                          std::size_t begin, std::size_t end, Task& task) const {
  const std::size_t n = problem_->units();
  const std::uint64_t high = task.stream.word();
  const std::uint64_t seed = high << 32 | task.stream.word();
  Scratch scratch;
  Replicas replicas(*problem_, Plan(*problem_, 1, reads_, static_cast<double>(end - begin)), reads_,
                    FlipRule::metropolis, scratch);
  for (std::size_t r = 0; r < reads_; ++r) {
    const bool given = r < starts.size() && starts[r] != nullptr;
    replicas.place(r, Stream(seed, r), given ? starts[r]->signs.data() : nullptr, known_);
  }
  replicas.begin();
  for (std::size_t sweep = begin; sweep < end; ++sweep) {
    replicas.set_temperature(temperatures.at(sweep));
    replicas.sweep();
    task.spend(sweep_work_);
  }

  std::array<double, 32> energies{};
  std::array<std::int8_t*, 32> targets{};
  replicas.measure(energies.data(), scratch.take<double>(reads_));
  Candidates reads(reads_);
  for (std::size_t r = 0; r < reads_; ++r) {
    reads[r] = {Signs(n), energies[r]};
    targets[r] = reads[r].signs.data();
  }
  replicas.unpack(targets.data());
  if (couplings().coding == Coding::binary) {
    for (Candidate& read : reads) to_signs(read.signs.data(), n, read.signs.data());
  }
  task.spend(10 * sweep_work_);
  keep_best(reads, reads_);
  return reads;
}

}  // namespace widrow::detail
