#include "models/inverse_ising/survey.hpp"

#include <cmath>
#include <deque>
#include <numeric>

#include "models/inverse_ising/walker.hpp"
#include "platform/errors.hpp"

namespace widrow::detail::inverse_ising {
namespace {

/// Half are driven up through the levels and half down, so that any lag shows as noise.
constexpr std::size_t walkers = 8;

/// The parameters as a Walker takes them. They are rounded to multiples of a power of two, so that
/// fields are exact however many flips have been added to them.
Matrix<float> on_grid(const Triangle& theta, std::size_t n) {
  Buffer<double> reach(n);
  for (std::size_t i = 0; i < n; ++i) reach[i] = 1 + std::abs(theta[diagonal(i)]);
  for_pairs(n, [&](std::size_t i, std::size_t j, std::size_t place) {
    reach[i] += std::abs(theta[place]);
    reach[j] += std::abs(theta[place]);
  });
  if (!std::ranges::all_of(reach, [](double sum) { return sum < 1e30; }))
    fail(Failure::diverged, "the weights are too large to learn from; call fit to start afresh");
  const double step = std::ldexp(1.0, std::ilogb(std::ranges::max(reach)) - 22);
  const auto rounded = [=](double x) { return static_cast<float>(std::rint(x / step) * step); };
  Matrix<float> weights(n + 1, padded<float>(n) + padded<float>(1));
  for_pairs(n, [&](std::size_t i, std::size_t j, std::size_t place) {
    weights[i][j] = weights[j][i] = rounded(theta[place]);
  });
  for (std::size_t i = 0; i < n; ++i) weights[n][i] = rounded(theta[diagonal(i)]);
  return weights;
}

/// The log of each level's share in the data, as far as the moments tell: the law with heavy tails
/// (Laplace's) that has their mean and variance.
Buffer<double> usual_levels(const Target& target) {
  const double scale = std::sqrt(target.level_variance / 2);
  Buffer<double> logs(target.units() + 1);
  for (std::size_t k = 0; k < logs.size(); ++k)
    logs[k] = -std::abs(static_cast<double>(k) - target.level_mean) / scale - exact_log(2 * scale);
  return logs;
}

/// Whether a chain has stayed in a valley that fitted noise has dug. Its weight is then unknown.
bool caught_in_glass(const Tallies& tallies, const Target& target) {
  double lead = 0;
  for (std::size_t k = 0; k < tallies.levels.size(); ++k)
    lead += (static_cast<double>(k) > target.far_level() ? 1 : -1) * tallies.levels[k].visits;
  return target.glassy() && lead > 0;
}

}  // namespace

Survey::Survey(const Triangle& theta, std::size_t units, const Target& target, std::size_t sweeps,
               std::uint64_t seed)
    : states(0, target.units()) {
  const std::size_t n = target.units();
  const Matrix<float> weights = on_grid(theta, units);
  // Sixteen independent samples to a row leave a quarter of a standard error, so beyond about that
  // more sweeps serve only to make the samples independent.
  const auto enough = static_cast<std::size_t>(std::max(16 * target.rows, 0x1p18));
  const std::size_t thin = 1 + sweeps / enough;
  const std::size_t samples = sweeps / thin + sweeps / 8;
  require_memory(static_cast<double>(samples) * (static_cast<double>(n) / 2 + 32),
                 "the samples of an epoch", "lower n_sweeps or n_chains");
  const Buffer<double> usual = usual_levels(target);
  const auto home = static_cast<std::size_t>(target.level_mean);

  const double work = 100 * static_cast<double>(sweeps) * static_cast<double>(units);
  std::deque<Walker> all;
  for (std::size_t k = 0; k < walkers; ++k) all.emplace_back(weights, n, Stream(seed, k));
  parallel_for(walkers, work / 8, [&](std::size_t k) {
    all[k].drive(k % 2 == 0, 1 + sweeps / (32 * walkers * n), home);
  });
  // A chain that comes down through a glass is still frozen at the data's levels, and would take a
  // bias from there that drives it away. So it borrows those of a chain that went up.
  const std::size_t near = std::min(n, static_cast<std::size_t>(target.far_level()));
  for (std::size_t k = 1; target.glassy() && k < walkers; k += 2)
    std::copy_n(all[k - 1].tallies.levels.begin(), near, all[k].tallies.levels.begin());
  std::vector<Assembly> assemblies;
  for (Walker& walker : all) std::ranges::move(walker.assemblies, std::back_inserter(assemblies));
  std::vector<Triangle> own(walkers);
  parallel_for(walkers, work, [&](std::size_t k) {
    all[k].roam(sweeps / (walkers * thin), thin, usual, assemblies);
    own[k] = all[k].tallies.moments(all[k].states);
  });

  const auto total = [](const Triangle& of) { return std::accumulate(of.begin(), of.end(), 0.0); };
  double most = 3 * total(target.moments) + 1;
  for (std::size_t k = 0; k < walkers; ++k) {
    const bool worst = total(own[k]) > most;
    if (!worst && !(runaway.empty() && caught_in_glass(all[k].tallies, target))) continue;
    most = std::max(most, total(own[k]));
    runaway = all[k].tallies.log_shares();
  }

  Tallies pooled{Buffer<Tallies::Level>(n + 1)};
  for (; !all.empty(); all.pop_front()) {
    const Walker& walker = all.front();
    paced(walker.states.rows(), 4, [&](std::size_t row) { states.append(walker.states, row); });
    for (std::size_t k = 0; k <= n; ++k) pooled.levels[k].add(walker.tallies.levels[k]);
  }
  log_shares = pooled.log_shares();
  moments = pooled.moments(states);
  for (Triangle& part : own) {
    add_scaled(part, -1, moments);
    const double error = target.error(part);
    noise += error * error / (walkers * (walkers - 1));
  }
  noise = std::sqrt(noise);
}

}  // namespace widrow::detail::inverse_ising
