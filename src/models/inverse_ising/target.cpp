#include "models/inverse_ising/target.hpp"

#include <cmath>

namespace widrow::detail::inverse_ising {
namespace {

/// Counts of the units that are on, to counts of those with the signs `active`; or back.
void recount(Triangle& counts, double rows, std::span<const std::int8_t> active) {
  for_pairs(active.size(), [&](std::size_t i, std::size_t j, std::size_t place) {
    double first = counts[diagonal(i)];
    if (active[i] < 0) {
      counts[place] = counts[diagonal(j)] - counts[place];
      first = rows - first;
    }
    if (active[j] < 0) counts[place] = first - counts[place];
  });
  for (std::size_t i = 0; i < active.size(); ++i) {
    if (active[i] < 0) counts[diagonal(i)] = rows - counts[diagonal(i)];
  }
}

/// A unit's active state is its rarer one, which keeps rows sparse. If neither is rare, it is the
/// one that goes with the other units' activity, so that the level tells a magnet's phases apart.
Buffer<std::int8_t> active_states(const Counts& counts, std::size_t units) {
  const auto mean = [&](std::size_t i) { return counts.together[diagonal(i)] / counts.rows; };
  const auto undecided = [&](std::size_t i) { return std::abs(mean(i) - 0.5) < 0.25; };
  Buffer<std::int8_t> active(units);
  for (std::size_t i = 0; i < units; ++i) {
    if (!undecided(i)) active[i] = mean(i) < 0.5 ? 1 : -1;
  }
  Pace pace;
  for (std::size_t i = 0; i < units; ++i, pace(units)) {
    if (!undecided(i)) continue;
    double covariance = 0;
    for (std::size_t j = 0; j < units; ++j) {
      const double both = counts.together[place_of(i, j)];
      covariance += active[j] * (both / counts.rows - mean(i) * mean(j));
    }
    active[i] = (covariance != 0 ? covariance > 0 : mean(i) <= 0.5) ? 1 : -1;
  }
  return active;
}

}  // namespace

Counts::Counts(std::span<const std::int8_t> signs, std::size_t units) {
  const std::size_t count = signs.size() / units;
  rows = static_cast<double>(count);
  // Any choice gives the same counts, and the opposite of a row is mostly the rarer states.
  Buffer<std::int8_t> active(units);
  for (std::size_t i = 0; i < units; ++i) active[i] = signs[i] > 0 ? -1 : 1;
  together = States(signs, active).counts();
  recount(together, rows, active);
}

bool Counts::possible(std::size_t units) const {
  if (rows == 0) return together.empty();
  if (rows < 1 || rows > 0x1p53 || together.size() != triangle_size(units)) return false;
  bool fits = together[0] >= 0 && together[0] <= rows;
  for_pairs(units, [&](std::size_t i, std::size_t j, std::size_t place) {
    const double first = together[diagonal(i)];
    const double second = together[diagonal(j)];
    fits &= together[place] >= std::max(0.0, first + second - rows) &&
            together[place] <= std::min(first, second);
  });
  return fits;
}

Target::Target(const Counts& counts, std::size_t visible)
    : rows(counts.rows), active(active_states(counts, visible)), moments(counts.together) {
  recount(moments, rows, active);
  for (double& moment : moments) level_variance += 2 * (moment /= rows);
  for (std::size_t i = 0; i < visible; ++i) level_mean += mean(i);
  level_variance = std::max(1.0, level_variance - level_mean * (1 + level_mean));
}

// Half an event more of either kind gives an error to a moment of 0, too.
double Target::variance(std::size_t place) const {
  const double share = (moments[place] * rows + 0.5) / (rows + 1);
  return share * (1 - share) / rows;
}

Sizes Target::errors(const Triangle& differences) const {
  return {units(), [&](std::size_t k) { return differences[k] * differences[k] / variance(k); }};
}

// The sign s_i is active_i (2 v_i - 1).
Triangle Target::parameters(const Matrix<double>& weights) const {
  const std::size_t n = weights.rows() - 1;
  const auto sign = [&](std::size_t i) { return i < units() && active[i] < 0 ? -1 : 1; };
  Triangle theta = cleared<double>(triangle_size(n));
  for (std::size_t i = 0; i < n; ++i) theta[diagonal(i)] = 2 * sign(i) * weights[i][n];
  for_pairs(n, [&](std::size_t i, std::size_t j, std::size_t place) {
    theta[place] = 4 * sign(i) * sign(j) * weights[i][j];
    theta[diagonal(i)] -= theta[place] / 2;
    theta[diagonal(j)] -= theta[place] / 2;
  });
  return theta;
}

void Target::apply(const Triangle& change, Matrix<double>& weights) const {
  const std::size_t last = weights.rows() - 1;
  for_pairs(units(), [&](std::size_t i, std::size_t j, std::size_t place) {
    const double quarter = change[place] / 4;
    weights[j][i] = weights[i][j] += active[i] * active[j] * quarter;
    weights[last][i] += active[i] * quarter;
    weights[last][j] += active[j] * quarter;
  });
  for (std::size_t i = 0; i < units(); ++i)
    weights[i][last] = weights[last][i] += active[i] * change[diagonal(i)] / 2;
}

Whitening::Whitening(const Target& target, double stiffness)
    : means_(target.units()), scales_(cleared<double>(target.moments.size())) {
  const auto scale = [&](double square) { return 1 / std::sqrt(square + 1 / target.rows); };
  for (std::size_t i = 0; i < means_.size(); ++i) {
    const double a = means_[i] = target.mean(i);
    scales_[diagonal(i)] = scale(a * (1 - a));
  }
  const double shrink = 1 / std::sqrt(1 + stiffness);
  // (v - a)^2 is (1 - 2a) v + a^2.
  for_pairs(means_.size(), [&](std::size_t i, std::size_t j, std::size_t place) {
    const double a = means_[i];
    const double b = means_[j];
    scales_[place] =
        shrink * scale((1 - 2 * a) * ((1 - 2 * b) * target.moments[place] + b * b * a) +
                       a * a * b * (1 - b));
  });
}

Triangle Whitening::parameters(Triangle x) const {
  std::ranges::transform(x, scales_, x.begin(), std::multiplies{});
  for_pairs(means_.size(), [&](std::size_t i, std::size_t j, std::size_t place) {
    x[diagonal(i)] -= x[place] * means_[j];
    x[diagonal(j)] -= x[place] * means_[i];
  });
  return x;
}

Triangle Whitening::gradient(Triangle slopes) const {
  for_pairs(means_.size(), [&](std::size_t i, std::size_t j, std::size_t place) {
    slopes[place] -= slopes[diagonal(i)] * means_[j] + slopes[diagonal(j)] * means_[i];
  });
  std::ranges::transform(slopes, scales_, slopes.begin(), std::multiplies{});
  return slopes;
}

}  // namespace widrow::detail::inverse_ising
