#include "models/inverse_ising/survey.hpp"

#include <cmath>
#include <deque>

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
  Matrix<float> weights(n + 1, States::columns(n) + padded<float>(1));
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
bool caught(const Walker& walker, const Target& target) {
  double lead = 0;
  for (std::size_t k = 0; k < walker.visits.size(); ++k)
    lead += (static_cast<double>(k) > target.far_level() ? 1 : -9) * walker.visits[k].samples;
  return lead > 0;
}

/// What all chains but one have seen. That one need not exist.
struct Pool {
  Pool(const std::deque<Walker>& all, const Target& target, std::size_t left_out)
      : visits(all[0].visits.size()) {
    Buffer<double> slopes(visits.size());
    const double share = 1.0 / (left_out < walkers ? walkers - 1 : walkers);
    for (std::size_t k = 0; k < walkers; ++k) {
      if (k == left_out) continue;
      add_scaled(slopes, share, all[k].slopes());
      for (std::size_t level = 0; level < visits.size(); ++level) {
        visits[level].trips += all[k].visits[level].trips;
        visits[level].mass += all[k].visits[level].mass;
      }
    }
    // Among many units the slopes are the more precise, unless a level is reached all the time.
    for (std::size_t k = 0; target.glassy() && k < visits.size(); ++k) {
      const bool far = static_cast<double>(k) > target.far_level();
      if (far && visits[k].trips < Visits::sure_trips) visits[k] = {};
    }
    log_shares = level_shares(visits, slopes, target.glassy() ? HUGE_VAL : Visits::sure_trips);
  }

  Buffer<Visits> visits;
  Buffer<double> log_shares;
};

Buffer<double> exps(Buffer<double> logs) {
  dense<double>().exp(logs.data(), logs.data(), logs.size());
  return logs;
}

/// Those that the chains found, each once.
std::vector<Assembly> distinct_assemblies(std::deque<Walker>& all) {
  std::vector<Assembly> assemblies;
  for (Walker& walker : all) {
    for (Assembly& found : walker.assemblies) {
      const auto same = [&](const Assembly& known) {
        return std::ranges::equal(known.members, found.members, {}, &Assembly::Member::unit,
                                  &Assembly::Member::unit);
      };
      if (std::ranges::none_of(assemblies, same)) assemblies.push_back(std::move(found));
    }
  }
  return assemblies;
}

/// Sets what the survey says of the levels far from the data's.
void look_for_valleys(Survey& survey, const std::deque<Walker>& all, const Pool& pooled,
                      const Target& target) {
  const Buffer<double> shares = exps(pooled.log_shares);
  Buffer<double> squares(shares.size());
  double remote = 0;
  for (std::size_t k = 0; k < shares.size(); ++k) {
    const auto level = static_cast<double>(k);
    squares[k] = (level - target.level_mean) * (level - target.level_mean) / target.level_variance;
    if (level > target.far_level() && !pooled.visits[k].frequent())
      remote += shares[k] * squares[k];
  }
  // A quick survey can make a valley twenty times too light.
  survey.found_remote = remote > 1.0 / 128;
  survey.spread = dot(shares, squares);
  double worst = 8;
  if (survey.spread > worst) survey.runaway = pooled.log_shares;
  // In a glass, one chain may find a valley that the others miss.
  for (std::size_t k = 0; target.glassy() && k < walkers; ++k) {
    Buffer<double> logs = all[k].log_shares();
    const double spread = dot(exps(logs), squares);
    if (spread <= worst && !(survey.runaway.empty() && caught(all[k], target))) continue;
    worst = std::max(worst, spread);
    survey.runaway = std::move(logs);
  }
}

}  // namespace

Survey::Survey(const Triangle& theta, std::size_t units, const Target& target, const Course& course,
               std::uint64_t seed)
    : states(0, units, units - target.units()) {
  const std::size_t n = target.units();
  const Matrix<float> weights = on_grid(theta, units);
  const auto sweeps = static_cast<std::size_t>(course.sweeps);
  // With States::moments, two independent samples to a row leave a small part of a standard error,
  // so beyond about that more sweeps serve only to make the samples independent.
  const auto enough = static_cast<std::size_t>(std::max(2 * target.rows, 0x1p16));
  const std::size_t thin = 1 + sweeps / enough;
  const std::size_t dwell =
      course.remote ? 3 + sweeps / (2 * walkers * n) : 2 + sweeps / (32 * walkers * n);
  const std::size_t samples = sweeps / thin + (dwell + 2) * walkers * n;
  require_memory(static_cast<double>(samples) * (static_cast<double>(n) / 2 + 32),
                 "the samples of an epoch", "lower n_sweeps or n_chains");
  const Buffer<double> usual = usual_levels(target);
  const auto home = static_cast<std::size_t>(target.level_mean);

  const double work = 100 * course.sweeps * static_cast<double>(units);
  std::deque<Walker> all;
  for (std::size_t k = 0; k < walkers; ++k) all.emplace_back(weights, n, home, Stream(seed, k));
  parallel_for(walkers, work / 8, [&](std::size_t k) { all[k].drive(k % 2 == 0, dwell); });
  // A chain that comes down through a glass is still frozen at the data's levels, and would take a
  // bias from there that drives it away. So it borrows those of a chain that went up.
  const std::size_t near = std::min(n, static_cast<std::size_t>(target.far_level()));
  for (std::size_t k = 1; target.glassy() && k < walkers; k += 2)
    std::copy_n(all[k - 1].links.begin(), near, all[k].links.begin());
  const std::vector<Assembly> assemblies = distinct_assemblies(all);
  parallel_for(walkers, work, [&](std::size_t k) {
    all[k].roam(sweeps / (walkers * thin), thin, usual, assemblies);
  });

  const Pool pooled(all, target, walkers);
  log_shares = pooled.log_shares;
  look_for_valleys(*this, all, pooled, target);
  const Buffer<double> shares = exps(log_shares);
  for (const Walker& walker : all)
    paced(walker.states.rows(), 4, [&](std::size_t row) { states.append(walker.states, row); });
  moments = states.moments_by_level(weights, shares);

  // The jackknife gives each chain's part in the shares, and its own states give the rest.
  Buffer<double> errors(walkers);
  parallel_for(walkers, work, [&](std::size_t k) {
    Buffer<double> own = shares;
    add_scaled(own, walkers - 1, shares);
    add_scaled(own, 1.0 - walkers, exps(Pool(all, target, k).log_shares));
    Triangle part = all[k].states.moments_by_level(weights, own);
    add_scaled(part, -1, moments);
    errors[k] = target.error(part);
  });
  noise = std::sqrt(dot(errors, errors) / (walkers * (walkers - 1)));
}

}  // namespace widrow::detail::inverse_ising
