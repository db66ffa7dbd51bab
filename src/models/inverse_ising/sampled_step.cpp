// Newton's step from samples: the best that the forecast foresees, with the valleys then put right.
#include <cmath>

#include "models/boltzmann/enumeration.hpp"
#include "models/inverse_ising/forecast.hpp"
#include "models/inverse_ising/step.hpp"

namespace widrow::detail::inverse_ising {
namespace {

// By Polak and Ribiere's conjugate gradients, for which the search along a line is almost free.
Triangle foreseen_best(const Loss& loss, const Survey& survey, double damping, double stiffness) {
  // Under a heavy load the stiffness leaves little for later moves to find.
  const std::size_t most_moves = loss.target.heavy() ? 8 : 25;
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

/// The log of each of the stratum's rows' weights after a step that adds `gains` to them, less
/// that of its share before.
Buffer<double> reweighted(const Stratum& stratum, const Buffer<double>& gains) {
  Buffer<double> own;
  for (const std::size_t row : stratum.rows) own.push_back(gains[row]);
  const double log_count = exact_log(static_cast<double>(own.size()));
  const double middle = centre(own);
  const double variance = dot(own, own) / static_cast<double>(own.size());
  // Reweighting leaves about count / exp(variance) samples that matter.
  if (variance > log_count - 2) std::ranges::fill(own, variance / 2);
  for (double& value : own) value += middle - log_count;
  return own;
}

/// The weight of a valley of bursts must be right to a few percent, which is beyond the forecast.
/// So all the samples are reweighted, and `step` gains the multiple of each line's square that
/// brings the mean of this square the share `trust` of the way to the data's.
void balance_lines(const Loss& loss, const Survey& survey, double trust, double stiffness,
                   Triangle& step) {
  const Buffer<double> gains = survey.states.log_weights(step);
  const std::vector<Stratum> strata = survey.strata();
  const std::vector<Line>& lines = survey.lines;
  const Triangle pull = loss.gradient(cleared<double>(step.size()));
  std::vector<std::vector<Share>> shares(lines.size());
  Buffer<double> slopes;
  for (const Line& line : lines) slopes.push_back(trust * line.mean_square(pull));
  Buffer<double> logs;
  for (const Stratum& stratum : strata) {
    Buffer<double> weights = reweighted(stratum, gains);
    const double total = log_sum_exp(weights.data(), weights.size());
    logs.push_back(stratum.log_share + total);
    for (double& weight : weights) weight -= total;
    dense<double>().exp(weights.data(), weights.data(), weights.size());
    for (std::size_t d = 0; d < lines.size(); ++d) {
      Buffer<double> squares;
      paced(weights.size(), 32, [&](std::size_t r) {
        squares.push_back(lines[d].square(survey.states.sum(stratum.rows[r], lines[d].u)));
      });
      const double mean = dot(weights, squares);
      slopes[d] -= (1 - trust) * exact_exp(stratum.log_share) * centre(squares);
      shares[d].push_back({0, mean, dot(squares, squares) / static_cast<double>(squares.size())});
    }
  }
  Buffer<double> lengths(lines.size());
  // Lines that overlap undo part of each other's work, so they take turns.
  const std::size_t turns = 1 + 16 * (lines.size() - 1);
  for (std::size_t turn = 0; turn < turns; ++turn, Pace::step()) {
    const std::size_t d = turn % lines.size();
    for (std::size_t k = 0; k < logs.size(); ++k) shares[d][k].log = logs[k];
    const double curvature = stiffness * lines[d].curvature + 1 / loss.target.rows;
    const double length = best_length(shares[d], slopes[d] + curvature * lengths[d], curvature, 1);
    lengths[d] += length;
    for (std::size_t k = 0; k < logs.size(); ++k) {
      logs[k] = shares[d][k].log_at(length);
      shares[d][k].slope += length * shares[d][k].curvature;
    }
  }
  for (std::size_t d = 0; d < lines.size(); ++d) lines[d].add_square(lengths[d], step);
}

}  // namespace

Triangle sampled_step(const Loss& loss, const Survey& survey, double damping, double trust) {
  // Under a heavy load the couplings move no further than they must: hardly at all once the pairs'
  // error is under 0.7, as it is where the start has only held back their noise.
  // Each move of so many couplings also upsets the means, so those are put right in steps between.
  const Sizes errors = loss.target.errors(loss.gradient(survey.moments));
  const bool means_first = loss.target.heavy() && errors.means > errors.pairs;
  const double real = means_first ? 0 : errors.pairs * errors.pairs - survey.noise * survey.noise;
  const double stiffness = loss.target.load() / (1 - 0.49 / std::max(0.5, real));
  Triangle step = foreseen_best(loss, survey, damping, stiffness);
  for (double& value : step) value *= trust;
  balance_lines(loss, survey, trust, stiffness, step);
  return step;
}

}  // namespace widrow::detail::inverse_ising
