#include "models/boltzmann/ladder.hpp"

#include <cmath>
#include <numeric>

#include "models/boltzmann/pilots.hpp"

namespace widrow::detail {
namespace {

/// Two pilot ladders, whose rungs can be moved.
class Survey {
 public:
  Survey(const Sampler& sampler, Betas betas, ChainUpdate update, std::uint64_t seed)
      : sampler_(&sampler),
        betas_(std::move(betas)),
        header_{.units = sampler.problem().units(),
                .tempered = 1,
                .rule = rule_of(update),
                .seed = seed},
        chains_(begun()) {}

  [[nodiscard]] std::size_t steps() const { return betas_.steps(); }
  [[nodiscard]] std::vector<double> temperatures() const {
    std::vector<double> all(steps() + 1);
    for (std::size_t k = 0; k < all.size(); ++k) all[k] = 1 / betas_[k];
    return all;
  }

  /// Runs, and lays the rungs out anew. Energies are close to normal, and then a step of length 1
  /// swaps with the chance erfc(1/2) = 0.48. Long steps overstate the length, so the number of
  /// rungs at most doubles. Returns whether it would have grown further.
  bool refine(std::size_t sweeps) {
    const std::vector<double> distances = betas_.distances(mean_energies(sweeps));
    const double most = 2 * static_cast<double>(steps());
    const double wanted = std::ceil(distances.back());
    const std::vector<std::size_t> nearest =
        betas_.respace(distances, static_cast<std::size_t>(std::clamp(wanted, 1.0, most)));
    Checkpoint next = begun();
    paced(ladders * nearest.size(), header_.units, [&](std::size_t replica) {
      const std::size_t k = replica % ladders;
      const std::size_t rung = replica / ladders;
      std::copy_n(chains_.signs(k, nearest[rung]), header_.units, next.signs(k, rung));
    });
    chains_ = std::move(next);
    return wanted > most;
  }

 private:
  static constexpr std::size_t ladders = 2;

  Checkpoint begun() {
    header_.rungs = steps() + 1;
    require_memory(ladders * Checkpoint::row_bytes(header_), "a ladder over these temperatures",
                   "narrow the temperature_range");
    Checkpoint chains(header_, ladders);
    for (std::size_t k = 0; k < ladders; ++k, ++header_.index) {
      chains.begin_chain(k, header_, temperatures().data(), nullptr, nullptr);
    }
    return chains;
  }

  /// By rung, leaving out the first quarter of the sweeps.
  std::vector<double> mean_energies(std::size_t sweeps) {
    const std::size_t rungs = header_.rungs;
    Buffer<double> energies = cleared<double>(ladders * rungs * sweeps);
    Buffer<double> magnetizations = cleared<double>(energies.size());
    sampler_->advance(
        chains_,
        {.samples = sweeps, .energies = energies.data(), .magnetizations = magnetizations.data()});
    std::vector<double> means(rungs);
    const std::size_t kept = sweeps - sweeps / 4;
    for (std::size_t s = 0; s < ladders * rungs; ++s) {
      const double* end = energies.data() + (s + 1) * sweeps;
      means[s % rungs] +=
          std::accumulate(end - kept, end, 0.0) / static_cast<double>(ladders * kept);
    }
    return means;
  }

  const Sampler* sampler_;
  Betas betas_;
  ChainHeader header_;
  Checkpoint chains_;
};

}  // namespace

Betas::Betas(const Problem& problem, double first, double last, std::size_t steps)
    : values_(steps + 1) {
  const double shift = problem.greatest_cost > 0 ? 1 / problem.greatest_cost : 1;
  if (!std::isfinite(last + shift)) refuse("the temperature or the couplings are too close to 0");
  const double from = exact_log(first + shift);
  const double rise = (exact_log(last + shift) - from) / static_cast<double>(steps);
  values_.front() = first;
  for (std::size_t k = 1; k < steps; ++k) {
    const double beta = exact_exp(from + rise * static_cast<double>(k)) - shift;
    values_[k] = std::clamp(beta, values_[k - 1], last);
  }
  values_.back() = last;
}

std::vector<double> Betas::distances(std::span<const double> energies) const {
  std::vector<double> sums(values_.size());
  for (std::size_t k = 0; k < steps(); ++k) {
    const double fall = std::max(energies[k] - energies[k + 1], 0.0);
    sums[k + 1] = sums[k] + std::sqrt(values_[k + 1] - values_[k]) * std::sqrt(fall);
  }
  return sums;
}

std::vector<std::size_t> Betas::respace(const std::vector<double>& distances, std::size_t steps) {
  std::vector<double> next(steps + 1, values_.front());
  std::vector<std::size_t> nearest(steps + 1);
  for (std::size_t k = 1, old = 0; k < steps; ++k) {
    const double goal = distances.back() * (static_cast<double>(k) / static_cast<double>(steps));
    while (distances[old + 1] < goal) ++old;
    const double length = distances[old + 1] - distances[old];
    const double share = length > 0 ? (goal - distances[old]) / length : 0;
    next[k] = std::min(values_[old] + share * (values_[old + 1] - values_[old]), values_[old + 1]);
    nearest[k] = old + (share > 0.5 ? 1 : 0);
  }
  next.back() = values_.back();
  nearest.back() = values_.size() - 1;
  values_ = std::move(next);
  return nearest;
}

std::vector<double> choose_ladder(const Sampler& sampler, const std::vector<double>& ends,
                                  ChainUpdate update, std::uint64_t seed) {
  const double hot = std::max(ends[0], ends[1]);
  const double cold = std::min(ends[0], ends[1]);
  Survey survey(sampler, Betas(sampler.problem(), 1 / hot, 1 / cold, 16), update,
                pilot_seed(pilot_seed(seed)));
  // Short runs find the number of rungs, and longer ones their places.
  while (survey.refine(64)) {
  }
  for (const std::size_t sweeps : {128, 256, 1024}) survey.refine(sweeps);
  std::vector<double> ladder = survey.temperatures();
  for (double& temperature : ladder) temperature = std::clamp(temperature, cold, hot);
  ladder.front() = hot;
  ladder.back() = cold;
  if (ends[0] < ends[1]) std::ranges::reverse(ladder);
  return ladder;
}

}  // namespace widrow::detail
