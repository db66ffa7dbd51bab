// Steps that move all couplings together, to set the number of units that are active.
#include <array>
#include <cmath>

#include "models/boltzmann/enumeration.hpp"
#include "models/inverse_ising/shares.hpp"
#include "models/inverse_ising/step.hpp"

namespace widrow::detail::inverse_ising {

Triangle calming_step(const Loss& loss, const Survey& survey) {
  const Target& target = loss.target;
  const std::size_t n = target.units();
  // Scaling keeps the couplings' pattern. To lower them all alike would leave its variations to
  // dig valleys of their own.
  Triangle step = cleared<double>(target.moments.size());
  for_pairs(n, [&](std::size_t i, std::size_t j, std::size_t place) {
    step[place] = loss.theta[place];
    step[diagonal(i)] -= step[place] * target.mean(j);
    step[diagonal(j)] -= step[place] * target.mean(i);
  });
  // The latest few rows of each level tell the slope of its share.
  States some = survey.states.without_rows();
  Buffer<double> counts(n + 1);
  Pace pace;
  for (std::size_t row = survey.states.rows(); row-- > 0; pace(4)) {
    double& count = counts[survey.states.level(row)];
    if (count * static_cast<double>(n) > 4096) continue;
    ++count;
    some.append(survey.states, row);
  }
  const Buffer<double> gains = some.log_weights(step);
  std::vector<Share> shares(n + 1);
  for (std::size_t row = 0; row < some.rows(); ++row)
    shares[some.level(row)].slope += gains[row] / counts[some.level(row)];
  for (std::size_t k = 0; k <= n; ++k) shares[k].log = survey.runaway[k];
  const double scaling = std::min(0.0, best_length(shares, -dot(step, target.moments), 0, 1));
  for (double& value : step) value *= scaling;

  // Under a heavy load there are many valleys, and some lie deeper than any that a chain found.
  const double margin = target.load() / (1 + target.load()) / 2;
  for (std::size_t k = 0; k <= n; ++k) {
    const double beyond = std::max(0.0, static_cast<double>(k) - target.far_level());
    shares[k] = in_burst_direction(target, k, shares[k].log_at(scaling) + margin * beyond);
  }
  const Triangle alike = burst_direction(target);
  const double length = best_length(shares, -dot(alike, target.moments), 1 / target.rows, 1);
  add_scaled(step, length, alike);
  return step;
}

// By Newton's method in the plane, with a search along each line.
Triangle level_step(const Loss& loss, Survey& survey) {
  const Target& target = loss.target;
  const std::size_t n = target.units();
  const Triangle slopes = loss.gradient(cleared<double>(target.moments.size()));
  Triangle step = burst_direction(target);
  std::vector<Share> shares(n + 1);
  // The two terms, which are the level and its square, and the means that they should have.
  std::array<Buffer<double>, 2> terms{Buffer<double>(n + 1), Buffer<double>(n + 1)};
  std::array<double, 2> wanted{0, -dot(step, slopes)};
  for (std::size_t i = 0; i < n; ++i) wanted[0] -= slopes[diagonal(i)];
  for (std::size_t k = 0; k <= n; ++k) {
    shares[k] = in_burst_direction(target, k, survey.log_shares[k]);
    terms[0][k] = static_cast<double>(k);
    terms[1][k] = shares[k].slope;
  }
  std::array<double, 2> found{};
  for (int round = 0; round < 12; ++round, Pace::step()) {
    const Buffer<double> now = shares_at(shares, 0);
    const double mean_a = dot(now, terms[0]);
    const double mean_b = dot(now, terms[1]);
    double aa = 1 / target.rows;
    double ab = 0;
    double bb = aa;
    for (std::size_t k = 0; k <= n; ++k) {
      const double a = terms[0][k] - mean_a;
      const double b = terms[1][k] - mean_b;
      aa += now[k] * a * a;
      ab += now[k] * a * b;
      bb += now[k] * b * b;
    }
    ab *= 1 - 1e-9;  // so that rounding cannot make the two terms one
    const double lack_a = (wanted[0] - mean_a) / (aa * bb - ab * ab);
    const double lack_b = (wanted[1] - mean_b) / (aa * bb - ab * ab);
    const std::array<double, 2> move{bb * lack_a - ab * lack_b, aa * lack_b - ab * lack_a};
    for (std::size_t k = 0; k <= n; ++k)
      shares[k].slope = move[0] * terms[0][k] + move[1] * terms[1][k];
    const double reach = 1 / (0.25 + std::abs(move[0]) + std::abs(move[1]));
    const double length = best_length(shares, -move[0] * wanted[0] - move[1] * wanted[1], 0, reach);
    for (Share& share : shares) share.log = share.log_at(length);
    for (const std::size_t t : {0, 1}) found[t] += length * move[t];
  }
  for (double& value : step) value *= found[1];
  for (std::size_t i = 0; i < n; ++i) step[diagonal(i)] += found[0];

  Triangle theta = loss.theta;
  add_scaled(theta, 1, step);
  survey.moments =
      survey.states.moments_by_level(survey.states.square(theta), shares_at(shares, 0));
  for (std::size_t k = 0; k <= n; ++k) survey.log_shares[k] = shares[k].log;
  const double total = log_sum_exp(survey.log_shares.data(), n + 1);
  for (double& value : survey.log_shares) value -= total;
  return step;
}

}  // namespace widrow::detail::inverse_ising
