#include "models/inverse_ising/survey.hpp"

#include <array>
#include <cmath>
#include <map>

#include "models/boltzmann/enumeration.hpp"
#include "models/inverse_ising/landscape.hpp"
#include "models/inverse_ising/shares.hpp"
#include "models/inverse_ising/walker.hpp"
#include "platform/errors.hpp"

namespace widrow::detail::inverse_ising {
namespace {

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

Buffer<double> exps(Buffer<double> logs) {
  dense<double>().exp(logs.data(), logs.data(), logs.size());
  return logs;
}

/// Takes from the logs that of their sum, and returns it.
double normalize(Buffer<double>& logs) {
  const double total = log_sum_exp(logs.data(), logs.size());
  for (double& value : logs) value -= total;
  return total;
}

/// The square of each level's distance from the data's mean, over the data's variance.
Buffer<double> level_squares(const Target& target) {
  Buffer<double> squares(target.units() + 1);
  for (std::size_t k = 0; k < squares.size(); ++k) {
    const double out = static_cast<double>(k) - target.level_mean;
    squares[k] = out * out / target.level_variance;
  }
  return squares;
}

/// What one walker has found.
struct Journey {
  Trail climb;
  /// Its logs are those of shares.
  Trail roam;
  /// Its share of the weight of all the states that were roamed through.
  double mass = 0;
  Triangle moments;
};

/// Sets the survey's moments, and their errors from the spread between the walkers (a jackknife).
void pool_moments(std::vector<Journey>& journeys, const Target& target, Survey& survey) {
  survey.moments = cleared<double>(target.moments.size());
  for (const Journey& journey : journeys) add_scaled(survey.moments, journey.mass, journey.moments);
  Buffer<double> shifts;
  Buffer<double> distances;
  for (Journey& journey : journeys) {
    Triangle without = std::move(journey.moments);
    add_scaled(without, -1, survey.moments);
    for (double& value : without) value *= -journey.mass * walkers / (walkers - 1);
    shifts.push_back(target.error(without));
    add_scaled(without, 1, survey.moments);
    add_scaled(without, -1, target.moments);
    distances.push_back(target.error(without));
  }
  centre(distances);
  survey.noise = std::sqrt(dot(shifts, shifts) * (walkers - 1) / walkers);
  survey.doubt = std::sqrt(dot(distances, distances) * (walkers - 1) / walkers);
}

/// The log of each level's share: that which the walkers `met`, or else that from their climbs.
Buffer<double> level_logs(const std::vector<Journey>& journeys, const Buffer<double>& met,
                          std::size_t home) {
  Buffer<double> logs(met.size());
  dense<double>().log(met.data(), logs.data(), met.size());
  // A climb takes the lowest scale that any common level gives it. The walkers set out from home,
  // so if they have not met it, it is light.
  const double common = std::ranges::max(logs) - 3;
  std::array<double, walkers> offsets{};
  for (std::size_t w = 0; w < walkers; ++w) {
    const Buffer<double>& climbed = journeys[w].climb.logs;
    offsets[w] = std::max(logs[home], common - 10) - climbed[home];
    for (std::size_t k = 0; k < logs.size(); ++k) {
      if (logs[k] > common) offsets[w] = std::min(offsets[w], logs[k] - climbed[k]);
    }
  }
  for (std::size_t k = 0; k < logs.size(); ++k) {
    if (met[k] > 0) continue;
    std::array<double, walkers> each{};
    for (std::size_t w = 0; w < walkers; ++w) each[w] = journeys[w].climb.logs[k] + offsets[w];
    logs[k] = log_sum_exp(each.data(), walkers) - exact_log(walkers);
  }
  normalize(logs);
  return logs;
}

/// For each row, 1 + the first assembly that it has on the far side, or else 0.
Buffer<std::uint32_t> basins_of(const States& states, const Valleys& valleys) {
  Buffer<std::uint32_t> basins(states.rows());
  paced(states.rows(), valleys.ground.steps.size(), [&](std::size_t row) {
    const auto step = [&](std::size_t i) { return states.is_active(row, i) ? -1.0 : 1.0; };
    for (std::uint32_t k = 0; k < valleys.assemblies.size() && basins[row] == 0; ++k)
      basins[row] = valleys.assemblies[k].position(step) > 0.5 ? k + 1 : 0;
  });
  return basins;
}

/// The line of all units alike, and those of the assemblies that many rows have on the far side.
std::vector<Line> lines_of(std::span<const std::uint32_t> basins, const Valleys& valleys,
                           const Target& target) {
  std::vector<Line> lines{Line(Buffer<double>(target.units(), 1), target)};
  Buffer<std::size_t> counts(1 + valleys.assemblies.size());
  paced(basins.size(), 1, [&](std::size_t row) { ++counts[basins[row]]; });
  for (std::size_t k = 0; k < valleys.assemblies.size(); ++k) {
    if (counts[1 + k] < 64) continue;
    Buffer<double> loadings(target.units());
    for (const Assembly::Member& member : valleys.assemblies[k].members) {
      if (member.unit < loadings.size()) loadings[member.unit] = member.shift;
    }
    lines.emplace_back(std::move(loadings), target);
  }
  return lines;
}

}  // namespace

Survey::Survey(const Triangle& theta, std::size_t units, const Target& target, double sweeps,
               std::uint64_t seed)
    : states(0, units, units - target.units()) {
  const std::size_t n = target.units();
  // With States::moments, six samples to a row leave a small part of a standard error, so beyond
  // that more sweeps serve only to make the samples independent.
  const auto thin = static_cast<std::size_t>(1 + sweeps / std::max(6 * target.rows, 0x1p16));
  const std::size_t samples = static_cast<std::size_t>(sweeps) / (walkers * thin);
  require_memory(
      static_cast<double>(walkers * (samples + 4 * n)) * (static_cast<double>(n) / 2 + 32),
      "the samples of an epoch", "lower n_sweeps or n_chains");
  const Matrix<float> weights = on_grid(theta, units);
  const Couplings couplings = as_couplings(theta, units);
  const Valleys valleys(couplings, 1, {});
  // Half of the time goes to the levels that make up the weight, and half to those that make up
  // the variance.
  const Buffer<double> squares = level_squares(target);
  Buffer<double> biases(n + 1);
  std::ranges::transform(squares, biases.begin(), [](double z) { return exact_log(1 + z); });

  const auto home = static_cast<std::size_t>(target.level_mean);
  std::vector<Journey> journeys(walkers, {{states, {}}, {states, {}}, 0, {}});
  Buffer<double> masses(walkers);
  parallel_for(walkers, 100 * sweeps * static_cast<double>(units), [&](std::size_t w) {
    Journey& journey = journeys[w];
    Walker walker(weights, couplings, n, Stream(seed, w));
    journey.climb = walker.climb(home);
    journey.roam = walker.roam(samples, thin, biases, valleys.assemblies);
    masses[w] = normalize(journey.roam.logs);
    journey.moments = journey.roam.states.moments_by_level(weights, exps(journey.roam.logs));
  });
  normalize(masses);
  Buffer<double> met(n + 1);
  for (std::size_t w = 0; w < walkers; ++w) {
    journeys[w].mass = exact_exp(masses[w]);
    add_scaled(met, journeys[w].mass, exps(journeys[w].roam.logs));
    const States& roamed = journeys[w].roam.states;
    paced(roamed.rows(), 4, [&](std::size_t row) { states.append(roamed, row); });
  }
  const std::size_t roamed = states.rows();
  for (const Journey& journey : journeys) {
    const States& climbed = journey.climb.states;
    paced(climbed.rows(), 4, [&](std::size_t row) {
      if (met[climbed.level(row)] == 0) states.append(climbed, row);
    });
  }
  basins = basins_of(states, valleys);
  lines = lines_of(std::span(basins).first(roamed), valleys, target);
  pool_moments(journeys, target, *this);
  log_shares = level_logs(journeys, met, home);
  spread = dot(exps(log_shares), squares);

  // A valley that only the climbs reach is counted, and all that it adds is in doubt.
  if (spread > dot(met, squares) + 1.0 / 32) {
    Triangle before = std::exchange(moments, states.moments_by_level(weights, exps(log_shares)));
    add_scaled(before, -1, moments);
    noise += target.error(before);
    doubt += target.error(before);
  }
}

std::vector<Stratum> Survey::strata() const {
  std::vector<std::map<std::uint32_t, Buffer<std::size_t>>> rows(log_shares.size());
  Buffer<double> counts(log_shares.size());
  paced(states.rows(), 8, [&](std::size_t row) {
    const std::size_t level = states.level(row);
    rows[level][basins[row]].push_back(row);
    ++counts[level];
  });
  std::vector<Stratum> all;
  for (std::size_t k = 0; k < rows.size(); ++k) {
    for (auto& [basin, own] : rows[k]) {
      const double part = exact_log(static_cast<double>(own.size()) / counts[k]);
      all.push_back({k, log_shares[k] + part, std::move(own)});
    }
  }
  return all;
}

}  // namespace widrow::detail::inverse_ising
