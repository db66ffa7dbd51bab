// A change of parameters adds some e to the log of each sample's weight. Reweighting by exp(e)
// would foresee the new ln Z, but among many units one sample soon takes all the weight. So e is
// taken to be normal within each level:
//
//   ln Z gains ln sum_k share_k exp(mean_k(e) + variance_k(e) / 2).
//
// That is convex, agrees with Newton's method to second order, and still sees a valley of bursts
// that is about to swallow the machine.
#include <array>
#include <cmath>
#include <numeric>

#include "models/boltzmann/enumeration.hpp"
#include "models/inverse_ising/step.hpp"

namespace widrow::detail::inverse_ising {
namespace {

/// A level's share of Z on the way along a line.
struct Share {
  double log = 0;
  double slope = 0;
  double curvature = 0;

  [[nodiscard]] double log_at(double length) const {
    return log + length * (slope + length * curvature / 2);
  }
};

Buffer<double> shares_at(const std::vector<Share>& levels, double length) {
  Buffer<double> shares(levels.size());
  std::ranges::transform(levels, shares.begin(), [=](const Share& s) { return s.log_at(length); });
  const double total = log_sum_exp(shares.data(), shares.size());
  for (double& share : shares) share -= total;
  dense<double>().exp(shares.data(), shares.data(), shares.size());
  return shares;
}

/// The length, of at most `reach` either way, at which the slope of ln Z cancels that of the rest
/// of the loss, which is `slope + curvature * length`.
double best_length(const std::vector<Share>& levels, double slope, double curvature, double reach) {
  double length = 0;
  double part = reach / 2;
  while (part > 1e-4 * std::abs(length) && part > 1e-12) {
    const Buffer<double> shares = shares_at(levels, length);
    double sum = slope + curvature * length;
    for (std::size_t k = 0; k < levels.size(); ++k)
      sum += shares[k] * (levels[k].slope + length * levels[k].curvature);
    length += sum < 0 ? part : -part;
    part /= 2;
  }
  return length;
}

/// Returns the mean, and takes it away.
double centre(std::span<double> values) {
  const double mean =
      std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
  for (double& value : values) value -= mean;
  return mean;
}

class Forecast {
 public:
  /// Keeps about `most` of the survey's samples, since curvature need not be known as well as the
  /// gradient. Of levels far too rare to matter yet, a few stand guard for the rest.
  Forecast(const Survey& survey, const Loss& loss, std::size_t most)
      : states_(survey.states.without_rows()), theta_(loss.theta) {
    const Target& target = loss.target;
    const States& all = survey.states;
    std::vector<Buffer<std::size_t>> rows(survey.log_shares.size());
    paced(all.rows(), 4, [&](std::size_t row) { rows[all.level(row)].push_back(row); });
    for (std::size_t k = 0, next = 0; k < rows.size(); ++k, Pace::step()) {
      const double log_share = survey.log_shares[k];
      const std::size_t found = rows[k].size();
      const std::size_t fair = found * most / all.rows();
      if (k < next && log_share < -24 && fair < 8 && k + 1 < rows.size()) continue;
      next = k + 1 + static_cast<std::size_t>(std::min(-log_share, 1024.0) / 16);
      const std::size_t count = std::min(found, 8 + fair);
      for (std::size_t r = 0; r < count; ++r) states_.append(all, rows[k][r * found / count]);
      shares_.push_back({log_share});
      const double out = static_cast<double>(k) - target.level_mean;
      const double far = out * out / (out * out + 64 * target.level_variance);
      cautions_.push_back(log_share > -24 ? 1 + 4 * far : 1);
      starts_.push_back(states_.rows());
    }
    gains_.resize(states_.rows());
  }

  /// As they would be after the moves so far.
  [[nodiscard]] Triangle moments() const {
    const Buffer<double> shares = shares_at(shares_, 0);
    Buffer<double> weights(gains_.size());
    for (std::size_t k = 0; k < shares.size(); ++k) {
      const double each = shares[k] / static_cast<double>(starts_[k + 1] - starts_[k]);
      for (std::size_t r = starts_[k]; r < starts_[k + 1]; ++r)
        weights[r] = each * (1 + cautions_[k] * gains_[r]);
    }
    return states_.moments(states_.square(theta_), weights);
  }

  /// Moves along `direction` by best_length, and returns that. `slope` is the whole loss's, which
  /// the moments tell better than these samples' own e does.
  double move(const Triangle& direction, double slope, double curvature) {
    Buffer<double> rates = states_.log_weights(direction);
    const Buffer<double> shares = shares_at(shares_, 0);
    for (std::size_t k = 0; k < shares_.size(); ++k) {
      const std::span own(&rates[starts_[k]], starts_[k + 1] - starts_[k]);
      const auto mean_product = [&](const double* other) {
        return cautions_[k] * dense<double>().dot(own.data(), other, own.size()) /
               static_cast<double>(own.size());
      };
      shares_[k].slope = centre(own);
      shares_[k].slope += mean_product(&gains_[starts_[k]]);
      shares_[k].curvature = mean_product(own.data());
      slope -= shares[k] * shares_[k].slope;
    }
    const double length = best_length(shares_, slope, curvature, 32);
    for (Share& share : shares_) share.log = share.log_at(length);
    add_scaled(gains_, length, rates);
    add_scaled(theta_, length, direction);
    return length;
  }

 private:
  States states_;
  Triangle theta_;
  /// Of the levels that are kept, and where their rows lie.
  std::vector<Share> shares_;
  Buffer<std::size_t> starts_{0};
  /// Multiplies a level's variance. In a burst nearly every unit is saturated, so e is far from
  /// normal unless it is kept small.
  Buffer<double> cautions_;
  /// Each sample's e, less the mean of its level.
  Buffer<double> gains_;
};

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
  Forecast forecast(survey, loss, 4096 + survey.states.rows() / 16);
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

/// The parameters that add level (level - 2 mean) / 2 to the log of a state's weight.
Triangle burst_direction(const Target& target) {
  Triangle direction(target.moments.size(), 1);
  for (std::size_t i = 0; i < target.units(); ++i) direction[diagonal(i)] = 0.5 - target.level_mean;
  return direction;
}

/// A level's share on the way along that direction.
Share in_burst_direction(const Target& target, std::size_t k, double log_share) {
  const auto level = static_cast<double>(k);
  return {log_share, level * (level - 2 * target.level_mean) / 2};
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
