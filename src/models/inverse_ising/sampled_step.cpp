// Newton's step from samples: the best that the forecast foresees, with the levels then put right.
#include <cmath>

#include "models/boltzmann/enumeration.hpp"
#include "models/inverse_ising/forecast.hpp"
#include "models/inverse_ising/step.hpp"

namespace widrow::detail::inverse_ising {
namespace {

// By Polak and Ribiere's conjugate gradients, for which the search along a line is almost free.
Triangle foreseen_best(const Loss& loss, const Survey& survey, double damping, double stiffness) {
  // Under a heavy load the stiffness leaves little for later moves to find.
  const std::size_t most_moves = loss.target.glassy() ? 8 : 25;
  const Target& target = loss.target;
  const std::size_t size = target.moments.size();
  const Whitening whitening(target, stiffness);
  const auto damped = [&](Triangle x) {
    for (double& value : x) value *= (damping + stiffness) / (1 + stiffness);
    for (std::size_t i = 0; i < target.units(); ++i)
      x[diagonal(i)] *= damping * (1 + stiffness) / (damping + stiffness);
    return x;
  };
  Forecast forecast(survey, target, loss.theta, 4096 + survey.states.rows() / 16);
  Triangle moments = forecast.moments();

  // The gradient of all but ln Z and the damping. Near the goal it also makes up for the samples
  // that were left out. Further off, that would carry their noise over to quite other levels.
  Triangle rest = loss.gradient(cleared<double>(size));
  if (target.error(loss.gradient(survey.moments)) < 8) {
    add_scaled(rest, 1, survey.moments);
    add_scaled(rest, -1, moments);
  }
  Triangle x = cleared<double>(size);
  Triangle direction = x;
  Triangle before;
  Triangle sound = x;
  double first = 0;
  for (std::size_t move = 0;; ++move) {
    add_scaled(moments, 1, rest);
    Triangle slopes = whitening.gradient(std::move(moments));
    add_scaled(slopes, 1, damped(x));
    const double left =
        Sizes(target.units(), [&](std::size_t k) { return slopes[k] * slopes[k]; }).larger();
    if (move == 0) first = left;
    // The moments are only nearly the gradient of the forecast, so from few samples the moves can
    // run away. Those of a sound search seldom make the gradient more than four times as large.
    if (left <= 4 * first) sound = x;
    const double enough =
        std::max(std::min(survey.noise, 1.0) / 4 / std::sqrt(target.rows), first / 16);
    if (move == most_moves || !(left < 64 * first) || (move > 1 && left < enough)) break;
    const double square = dot(slopes, slopes);
    const double kept = move > 0 ? (square - dot(slopes, before)) / dot(before, before) : 0;
    for (double& value : direction) value *= kept > 0 ? kept : 0;
    add_scaled(direction, -1, slopes);
    before = std::move(slopes);

    const Triangle change = whitening.parameters(direction);
    Triangle pull = cleared<double>(size);
    loss.add_penalty(change, pull);
    const Triangle drag = damped(direction);
    const double length =
        forecast.move(change, dot(direction, before), dot(change, pull) + dot(drag, direction));
    add_scaled(x, length, direction);
    add_scaled(rest, length, pull);
    moments = forecast.moments();
  }
  return whitening.parameters(std::move(sound));
}

/// The weight of a valley of bursts must be right to a few percent, which is beyond the forecast.
/// So all the samples are reweighted, and `step` gains the multiple of (level - its mean)^2 that
/// brings the mean of this square the share `trust` of the way to the data's.
void balance_levels(const Loss& loss, const Survey& survey, double trust, double stiffness,
                    Triangle& step) {
  const Target& target = loss.target;
  const std::size_t n = target.units();
  const Buffer<double> all = survey.states.log_weights(step);
  std::vector<Buffer<double>> gains(n + 1);
  paced(all.size(), 4, [&](std::size_t r) { gains[survey.states.level(r)].push_back(all[r]); });
  std::vector<Share> shares(n + 1);
  const Triangle direction = burst_direction(target);
  double slope = trust * dot(direction, loss.gradient(cleared<double>(step.size())));
  for (std::size_t k = 0; k <= n; ++k) {
    Buffer<double>& own = gains[k];
    const auto count = static_cast<double>(own.size());
    const double middle = centre(own);
    const double variance = dense<double>().dot(own.data(), own.data(), own.size()) / count;
    // Reweighting leaves about count / exp(variance) samples that matter.
    const double spread = variance < exact_log(count) - 2
                              ? log_sum_exp(own.data(), own.size()) - exact_log(count)
                              : variance / 2;
    shares[k] = in_burst_direction(target, k, survey.log_shares[k] + middle + spread);
    slope -= (1 - trust) * exact_exp(survey.log_shares[k]) * shares[k].slope;
  }
  // Independent units would give this direction the curvature level_mean^2 / 2.
  const double curvature = stiffness * target.level_mean * target.level_mean / 2 + 1 / target.rows;
  add_scaled(step, best_length(shares, slope, curvature, 1), direction);
}

}  // namespace

Triangle sampled_step(const Loss& loss, const Survey& survey, double damping, double trust) {
  // Under a heavy load the couplings move no further than they must: hardly at all once the pairs'
  // error is under 0.7, as it is where the start has only held back their noise.
  // Each move of so many couplings also upsets the means, so those are put right in steps between.
  const Sizes errors = loss.target.errors(loss.gradient(survey.moments));
  const bool means_first = loss.target.glassy() && errors.means > errors.pairs;
  const double real = means_first ? 0 : errors.pairs * errors.pairs - survey.noise * survey.noise;
  const double stiffness = loss.target.load() / (1 - 0.49 / std::max(0.5, real));
  Triangle step = foreseen_best(loss, survey, damping, stiffness);
  for (double& value : step) value *= trust;
  balance_levels(loss, survey, trust, stiffness, step);
  return step;
}

}  // namespace widrow::detail::inverse_ising
