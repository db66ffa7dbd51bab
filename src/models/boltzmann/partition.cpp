#include "models/boltzmann/partition.hpp"

#include <cmath>
#include <numbers>

#include "linalg/log_weights.hpp"
#include "models/boltzmann/cluster_replicas.hpp"
#include "models/boltzmann/jump_replicas.hpp"
#include "models/boltzmann/ladder.hpp"
#include "models/boltzmann/learning.hpp"
#include "models/boltzmann/replicas.hpp"

namespace widrow::detail {
namespace {

/// The path from beta = 0 has so many legs of equal length, each in equal steps of beta.
constexpr std::size_t legs = 32;
/// An energy costs about a sweep, and one sweep seldom forgets it.
constexpr std::size_t sweeps_a_step = 2;
/// Single flips cannot leave a valley that cooling has made the wrong one, and no weight would show
/// it. So the runs are also offered larger moves, as often as a quarter more work allows.
constexpr std::size_t steps_between_jumps = 64;

/// Some runs, from random states to the end of the path.
class ImportanceRuns {
 public:
  /// `energies` is (runs, legs + 1), for the ends of the legs.
  ImportanceRuns(const Sampler& sampler, const Valleys& valleys, const Plan& plan,
                 std::span<Stream> streams, double* log_weights, double* energies)
      : sampler_(&sampler),
        valleys_(&valleys),
        plan_(&plan),
        streams_(streams),
        log_weights_(log_weights),
        energies_(energies),
        signs_(cleared<std::int8_t>(streams.size() * sampler.problem().units())) {
    for (std::size_t r = 0; r < streams.size(); ++r) {
      rows_.push_back(&signs_[r * sampler.problem().units()]);
    }
  }

  void follow(const Betas& path, std::size_t steps) {
    for (std::size_t first = 0; first < legs * steps; first += steps_between_jumps) {
      if (first > 0) jump(beta_at(path, steps, first));
      cool(path, steps, first, std::min(legs * steps, first + steps_between_jumps));
    }
  }

 private:
  static double beta_at(const Betas& path, std::size_t steps, std::size_t step) {
    const std::size_t leg = std::min(step / steps, legs - 1);
    const double share = static_cast<double>(step - leg * steps) / static_cast<double>(steps);
    return path[leg] + share * (path[leg + 1] - path[leg]);
  }

  template <class Movers>
  void hand_to(Movers& movers) const {
    for (std::size_t r = 0; r < rows_.size(); ++r) movers.place(r, streams_[r], rows_[r], nullptr);
    movers.begin();
  }

  template <class Movers>
  void take_from(Movers& movers) {
    movers.unpack(rows_.data());
    to_signs(signs_.data(), signs_.size(), signs_.data());
    for (std::size_t r = 0; r < rows_.size(); ++r) streams_[r] = movers.stream(r);
  }

  /// A step to a greater beta multiplies a run's weight by exp(-E d beta).
  void cool(const Betas& path, std::size_t steps, std::size_t first, std::size_t end) {
    const std::size_t count = rows_.size();
    Scratch scratch;
    auto* now = scratch.take<double>(count);
    auto* sums = scratch.take<double>(count);
    Replicas replicas(sampler_->problem(), *plan_, count, FlipRule::gibbs, scratch);
    hand_to(replicas);
    replicas.measure(now, sums);
    const auto note = [&](std::size_t step) {
      if (step % steps != 0) return;
      for (std::size_t r = 0; r < count; ++r) energies_[r * (legs + 1) + step / steps] = now[r];
    };
    note(first);
    for (std::size_t step = first; step < end; note(++step)) {
      const double beta = beta_at(path, steps, step + 1);
      const double rise = beta - beta_at(path, steps, step);
      for (std::size_t r = 0; r < count; ++r) log_weights_[r] -= rise * now[r];
      replicas.set_temperature(1 / beta);
      for (std::size_t sweep = 0; sweep < sweeps_a_step; ++sweep) replicas.sweep();
      replicas.measure(now, sums);
    }
    take_from(replicas);
  }

  template <class Movers>
  void sweep_once(Movers movers, double beta) {
    hand_to(movers);
    for (std::size_t r = 0; r < rows_.size(); ++r) movers.set_temperature(r, 1 / beta);
    movers.sweep();
    take_from(movers);
  }

  void jump(double beta) {
    if (!valleys_->assemblies.empty())
      sweep_once(JumpReplicas(sampler_->problem(), rows_.size(), valleys_), beta);
    Scratch scratch;
    sweep_once(ClusterReplicas(sampler_->bonds(), rows_.size(), scratch), beta);
  }

  const Sampler* sampler_;
  const Valleys* valleys_;
  const Plan* plan_;
  std::span<Stream> streams_;
  double* log_weights_;
  double* energies_;
  Buffer<std::int8_t> signs_;
  std::vector<std::int8_t*> rows_;
};

void expect_finite(double log_weight) {
  if (!std::isfinite(log_weight)) refuse("the temperature is so low that ln Z overflows");
}

/// ln (Z / 2^units) from so many runs, with so many steps a leg. Their energies respace the path.
LogPartition importance_round(const Sampler& sampler, const Valleys& valleys, Betas& path,
                              std::size_t runs, std::size_t steps, std::uint64_t seed) {
  Buffer<Stream> streams;
  for (std::size_t r = 0; r < runs; ++r) streams.emplace_back(seed, r);
  Buffer<double> log_weights = cleared<double>(runs);
  Buffer<double> energies = cleared<double>(runs * (legs + 1));
  // Runs that go together share the work of energies and bonds. Much of their way is hot.
  constexpr std::size_t together = 8;
  const Plan plan(sampler.problem(), runs / together, together,
                  static_cast<double>(legs * steps * sweeps_a_step), 0.4);
  plan.run([&](std::size_t first, std::size_t last) {
    const std::size_t begin = first * together;
    const std::size_t end = last * together;
    ImportanceRuns(sampler, valleys, plan, std::span(streams).subspan(begin, end - begin),
                   &log_weights[begin], &energies[begin * (legs + 1)])
        .follow(path, steps);
  });
  std::ranges::for_each(log_weights, expect_finite);
  std::vector<double> means(legs + 1);
  for (std::size_t k = 0; k < energies.size(); ++k) {
    means[k % (legs + 1)] += energies[k] / static_cast<double>(runs);
  }
  path.respace(path.distances(means), legs);
  return log_mean_weight(log_weights);
}

LogPartition by_importance(const Problem& problem, double beta, const Effort& effort,
                           std::uint64_t seed) {
  const Sampler sampler(problem);
  Betas path(problem, 0, beta, legs);
  Valleys valleys;
  // Without fields, a valley is as good as its mirror image.
  if (!sampler.bonds().fields.empty()) valleys = Valleys(problem.couplings, 1 / beta, {});
  const double step_cycles = sweeps_a_step * sampler.sweep_cycles(ChainUpdate::gibbs) +
                             (problem.countable ? 0 : problem.energy_work() / 4);
  return effort.spend(seed, legs, step_cycles,
                      [&](std::size_t runs, std::size_t steps, std::uint64_t own) {
                        return importance_round(sampler, valleys, path, runs, steps / legs, own);
                      });
}

double by_enumeration(const Couplings& couplings, double beta) {
  Matrix<double> weights = weights_on_signs(couplings);
  std::transform(weights.data(), weights.data() + weights.size(), weights.data(),
                 [=](double weight) { return beta * weight; });
  // On signs the energy lacks its mean over all states, which is its value midway between them.
  const double middle = (1 + off_value(couplings.coding)) / 2.0;
  double mean = 0;
  for (std::size_t i = 0; i < couplings.units(); ++i) {
    mean += middle * couplings.field(i, [=](std::size_t /*j*/) { return middle / 2; });
  }
  return Enumeration(weights, couplings.units() / 2).log_partition() - beta * mean;
}

/// The units that have a neighbour.
Couplings coupled_part(const Couplings& whole) {
  Couplings part;
  part.coding = whole.coding;
  Buffer<std::uint32_t> numbers = cleared<std::uint32_t>(whole.units());
  whole.for_units([&](std::size_t i) {
    if (whole.degree(i) == 0) return;
    numbers[i] = static_cast<std::uint32_t>(part.units());
    part.linear.push_back(whole.linear[i]);
    part.starts.push_back(whole.starts[i + 1]);
  });
  part.values = whole.values;
  part.neighbours = whole.neighbours;
  for (std::uint32_t& neighbour : part.neighbours) neighbour = numbers[neighbour];
  return part;
}

/// The share of the units that have none: ln(exp(a) + exp(b)) for the two states of each.
double of_lone_units(const Couplings& couplings, double beta) {
  double sum = 0;
  couplings.for_units([&](std::size_t i) {
    if (couplings.degree(i) > 0) return;
    const double on = -beta * couplings.linear[i];
    const double off = on * off_value(couplings.coding);
    sum += std::max(on, off) + exact_log(1 + exact_exp(-std::abs(on - off)));
  });
  return sum;
}

}  // namespace

LogPartition Effort::spend(std::uint64_t seed, std::size_t steps, double step_cycles,
                           Round run) const {
  // Fewer runs would not show their own spread.
  std::size_t runs = 64;
  for (std::uint64_t round = 0;; ++round) {
    const LogPartition found = run(runs, steps, derived_seed(seed, round));
    const double spent = step_cycles * static_cast<double>(runs * steps);
    const double affordable = (found.error > 0.5 ? most_cycles : cycles) / spent;
    const double needed = 1.25 * (found.error / error) * (found.error / error);
    if (round > 1 && (found.error <= error || affordable < 2)) return found;
    const auto growth = static_cast<std::size_t>(
        round == 0 ? 2 : std::clamp(std::ceil(std::min(needed, affordable - 1)), 2.0, 8.0));
    // Once the weights are nearly equal, more runs do as much as slower ones, and find rarer
    // valleys.
    const bool even = found.error * found.error * static_cast<double>(runs) < 0.1;
    (even && round > 1 && runs < 4096 ? runs : steps) *= growth;
  }
}

LogPartition log_partition(const Couplings& couplings, double temperature, const Effort& effort,
                           std::uint64_t seed) {
  const double beta = 1 / temperature;
  Couplings coupled = coupled_part(couplings);
  const std::size_t n = coupled.units();
  const double of_coins = static_cast<double>(n) * std::numbers::ln2;
  LogPartition found;
  if (n == 0 || beta == 0) {
    found.value = of_coins;
  } else if (n <= effort.enumerated) {
    found.value = by_enumeration(coupled, beta);
  } else {
    found = by_importance(Problem(std::move(coupled)), beta, effort, seed);
    found.value += of_coins;
  }
  found.value += of_lone_units(couplings, beta);
  expect_finite(found.value);
  return found;
}

}  // namespace widrow::detail
