#include "models/boltzmann/sampler.hpp"

#include "models/boltzmann/chains.hpp"
#include "models/boltzmann/cluster_replicas.hpp"
#include "models/boltzmann/jump_replicas.hpp"
#include "models/boltzmann/replicas.hpp"

namespace widrow::detail {
namespace {

/// Some chains, running. Their replicas are numbered by chain, copy and rung; a swap changes which
/// slot of the Movers, such as Replicas, holds each.
template <class Movers>
class Run {
 public:
  Run(Movers& replicas, Checkpoint& chains, std::span<const std::size_t> members,
      const Records& records, Scratch& scratch)
      : chains_(&chains),
        records_(&records),
        members_(members),
        header_(chains.header(members[0])),
        count_(members.size() * header_.replicas()),
        replicas_(&replicas),
        slots_(scratch.take<std::size_t>(count_)),
        energies_(scratch.take<double>(count_)),
        sums_(scratch.take<double>(count_)),
        inverses_(scratch.take<double>(count_)),
        odds_(scratch.take<double>(count_)),
        swaps_(scratch.take<double>(count_)),
        targets_(scratch.take<std::int8_t*>(count_)) {
    for_replicas([&](std::size_t chain, std::size_t replica, std::size_t r) {
      const ReplicaState replica_state = chains.replica_state(chain, replica);
      replicas_->place(r, replica_state.stream, chains.signs(chain, replica), chains.known(chain));
      replicas_->set_temperature(r, replica_state.temperature);
      slots_[r] = r;
      inverses_[r] = 1 / replica_state.temperature;
      swaps_[r] = 0;
    });
    replicas_->begin();
  }

  void operator()() {
    const std::uint64_t first = header_.sweeps;
    while (header_.sweeps < header_.burn_in) advance();
    for (std::size_t sample = 0; sample < records_->samples; ++sample) {
      for (std::size_t sweep = 0; sweep < header_.thin; ++sweep) advance();
      record(sample);
    }
    finish(first);
  }

 private:
  template <class Body>
  void for_replicas(const Body& body) const {
    Pace pace;
    for (std::size_t r = 0; const std::size_t chain : members_) {
      for (std::size_t replica = 0; replica < header_.replicas(); ++replica, pace(header_.units)) {
        body(chain, replica, r++);
      }
    }
  }

  /// Rungs k and k + 1 swap with the chance min(1, exp((1/T_k - 1/T_k+1) (E_k - E_k+1))), for even
  /// k after even sweeps and odd k after odd ones.
  void advance() {
    replicas_->sweep();
    const std::size_t parity = header_.sweeps++ % 2;
    if (header_.tempered == 0) return;
    replicas_->measure(energies_, sums_);
    const auto for_pairs = [&](const auto& body) {
      std::size_t pair = 0;
      for (std::size_t foot = 0; foot < count_; foot += header_.rungs) {
        for (std::size_t r = foot + parity; r + 1 < foot + header_.rungs; r += 2) body(r, pair++);
      }
      return pair;
    };
    const std::size_t pairs = for_pairs([&](std::size_t r, std::size_t pair) {
      odds_[pair] =
          (inverses_[r] - inverses_[r + 1]) * (energies_[slots_[r]] - energies_[slots_[r + 1]]);
    });
    dense<double>().exp(odds_, odds_, pairs);
    for_pairs([&](std::size_t r, std::size_t pair) {
      if (replicas_->stream(slots_[r]).uniform() >= odds_[pair]) return;
      replicas_->exchange(slots_[r], slots_[r + 1]);
      std::swap(slots_[r], slots_[r + 1]);
      ++swaps_[r];
    });
  }

  void record(std::size_t sample) {
    const Records& to = *records_;
    const std::size_t n = header_.units;
    const auto units = static_cast<double>(n);
    const auto place = [&](std::size_t chain, std::size_t rung) {
      return (chain * header_.rungs + rung) * to.samples + sample;
    };
    if (header_.tempered == 0) replicas_->measure(energies_, sums_);
    for_replicas([&](std::size_t chain, std::size_t replica, std::size_t r) {
      // The checkpoint's signs are not needed until the end, so they serve as working memory.
      targets_[slots_[r]] = chains_->signs(chain, replica);
      if (replica >= header_.rungs) return;
      to.energies[place(chain, replica)] = energies_[slots_[r]];
      to.magnetizations[place(chain, replica)] = sums_[slots_[r]] / units;
      if (to.states != nullptr) targets_[slots_[r]] = to.states + place(chain, replica) * n;
    });
    if (to.states != nullptr || to.overlaps != nullptr) replicas_->unpack(targets_);
    if (to.overlaps == nullptr) return;
    for_replicas([&](std::size_t chain, std::size_t rung, std::size_t r) {
      if (rung >= header_.rungs) return;
      const std::int8_t* own = targets_[slots_[r]];
      const std::int8_t* other =
          to.reference != nullptr ? to.reference + rung * n : targets_[slots_[r + header_.rungs]];
      std::uint32_t differing = 0;
      for (std::size_t i = 0; i < n; ++i) differing += (own[i] > 0) != (other[i] > 0) ? 1 : 0;
      to.overlaps[place(chain, rung)] = (units - 2.0 * differing) / units;
    });
  }

  void finish(std::uint64_t first_sweep) {
    const std::size_t n = header_.units;
    const std::size_t rungs = header_.rungs;
    for_replicas([&](std::size_t chain, std::size_t replica, std::size_t r) {
      targets_[slots_[r]] = chains_->signs(chain, replica);
    });
    replicas_->unpack(targets_);
    for_replicas([&](std::size_t chain, std::size_t replica, std::size_t r) {
      std::int8_t* values = chains_->signs(chain, replica);
      to_signs(values, n, values);
      const double temperature = chains_->temperature(chain, replica);
      chains_->set_replica_state(chain, replica, {temperature, replicas_->stream(slots_[r])});
      if (replica + 1 >= rungs || records_->swap_rates == nullptr) return;
      const std::uint64_t lead = 1 - replica % 2;
      const std::uint64_t tries = (header_.sweeps + lead) / 2 - (first_sweep + lead) / 2;
      records_->swap_rates[chain * (rungs - 1) + replica] =
          tries > 0 ? swaps_[r] / static_cast<double>(tries) : 0;
    });
    for (const std::size_t chain : members_) {
      ChainHeader own = chains_->header(chain);
      own.sweeps += header_.sweeps - first_sweep;
      chains_->set_header(chain, own);
    }
  }

  Checkpoint* chains_;
  const Records* records_;
  std::span<const std::size_t> members_;
  /// That of the first chain.
  ChainHeader header_;
  std::size_t count_;
  Movers* replicas_;
  std::size_t* slots_;
  /// By slot.
  double* energies_;
  double* sums_;
  /// By replica.
  double* inverses_;
  double* odds_;
  double* swaps_;
  /// By slot: where its values are unpacked.
  std::int8_t** targets_;
};

}  // namespace

const Bonds& Sampler::bonds() const {
  const std::scoped_lock lock(building_);
  if (!bonds_) bonds_.emplace(*problem_);
  return *bonds_;
}

// Gibbs sweeps take the cheaper of Plan's two ways, as measured with vectors of 32 bytes.
double Sampler::sweep_cycles(ChainUpdate update) const {
  const auto n = static_cast<double>(problem_->units());
  const auto width = static_cast<double>(problem_->width);
  const double degree = problem_->mean_degree();
  if (update == ChainUpdate::cluster) return n * (8 + degree);
  if (update == ChainUpdate::jump) return n * (160 + degree / 2);
  return n * std::min(width * (2 + degree / 16), 10 + std::min(0.4 * degree, n * width / 128));
}

void Sampler::advance(Checkpoint& chains, const Records& records) const {
  const auto groups = group_chains(chains, [&](std::size_t k) {
    const ChainHeader own = chains.header(k);
    return std::tuple(own.rule, own.burn_in_left(), own.tempered * own.sweeps % 2);
  });
  const auto burns = [&](const auto& group) { return chains.header(group[0]).burn_in_left() > 0; };
  // Chains with unequal burn-ins take them apart, and then share vectors for their samples. A
  // ladder fills a vector by itself.
  const bool apart = records.samples > 0 && chains.header(0).tempered == 0 && groups.size() > 1 &&
                     std::ranges::any_of(groups, burns);
  for (const auto& group : groups) advance_alike(chains, group, apart ? Records{} : records);
  if (apart) advance(chains, records);
}

void Sampler::advance_alike(Checkpoint& chains, std::span<const std::size_t> members,
                            const Records& records) const {
  const ChainHeader header = chains.header(members[0]);
  const std::size_t replicas = header.replicas();
  const double sweeps = static_cast<double>(header.burn_in_left()) +
                        static_cast<double>(records.samples) * static_cast<double>(header.thin);
  if (header.update() == ChainUpdate::gibbs) {
    const Plan plan(*problem_, members.size(), replicas, sweeps);
    return plan.run([&](std::size_t begin, std::size_t end) {
      Scratch scratch;
      Replicas movers(*problem_, plan, (end - begin) * replicas, FlipRule::gibbs, scratch);
      Run(movers, chains, members.subspan(begin, end - begin), records, scratch)();
    });
  }
  const double work = 10 * sweep_cycles(header.update()) * (sweeps + 2) *
                      static_cast<double>(members.size() * replicas);
  // Chains that run together share the chances of their bonds, and the loop over real couplings.
  const std::size_t grain = std::clamp<std::size_t>(members.size() / thread_count(), 1, 8);
  parallel_ranges(members.size(), grain, work, [&](std::size_t begin, std::size_t end) {
    Scratch scratch;
    const auto run = [&](auto movers) {
      Run(movers, chains, members.subspan(begin, end - begin), records, scratch)();
    };
    const std::size_t count = (end - begin) * replicas;
    header.update() == ChainUpdate::cluster ? run(ClusterReplicas(bonds(), count, scratch))
                                            : run(JumpReplicas(*problem_, count));
  });
}

}  // namespace widrow::detail
