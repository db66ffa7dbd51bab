#include <cmath>

#include "linalg/cholesky.hpp"
#include "models/boltzmann/enumeration.hpp"
#include "models/inverse_ising/step.hpp"

namespace widrow::detail::inverse_ising {

ExactMoments::ExactMoments(const Matrix<double>& weights, const Target& target)
    : weights_(&weights), sets_(target.moments.size()) {
  const std::size_t n = target.units();
  const std::size_t size = std::size_t{1} << n;
  const auto bit = [&](std::size_t unit) { return size >> (unit + 1); };
  for (std::size_t i = 0; i < n; ++i) {
    if (target.active[i] > 0) silence_ |= bit(i);
    for (std::size_t j = 0; j <= i; ++j) sets_[triangle_size(i) + j] = bit(i) | bit(j);
  }
  const Enumeration enumeration(weights, n);
  log_silence_ = enumeration.log_probability(silence_);
  chances_ = cleared<double>(size);
  paced(size, 1, [&](std::size_t state) {
    chances_[state ^ silence_] = enumeration.log_probability(state);
  });
  dense<double>().exp(chances_.data(), chances_.data(), size);
  // Yates's method: one unit at a time, each set gains the states that have that unit too.
  for (std::size_t half = 1; half < size; half *= 2, Pace::step()) {
    for (double* set = chances_.data(); set < chances_.data() + size; set += 2 * half)
      std::transform(set, set + half, set + half, set, std::plus{});
  }
}

Triangle ExactMoments::moments() const {
  Triangle result(sets_.size());
  std::ranges::transform(sets_, result.begin(), [&](std::size_t set) { return chances_[set]; });
  return result;
}

Triangle ExactMoments::step(const Loss& loss) const {
  const Target& target = loss.target;
  const std::size_t size = sets_.size();
  const Triangle means = moments();
  const Triangle slopes = loss.gradient(means);
  Triangle ridges(size);
  loss.add_penalty(Triangle(size, 1), ridges);

  // Levenberg's damping, which grows until the loss falls. The silent pattern's weight stays as it
  // is, so its probability shows how Z changes.
  double damping = 1e-6;
  for (int attempt = 0; attempt < 15; ++attempt, damping *= 10) {
    Matrix<double> curvature(size, size);
    for (std::size_t a = 0; a < size; ++a) {
      for (std::size_t b = a; b < size; ++b)
        curvature[a][b] = chances_[sets_[a] | sets_[b]] - means[a] * means[b];
      curvature[a][a] += ridges[a] + damping * (target.moments[a] + 1 / target.rows);
    }
    const std::optional<Cholesky> factor = Cholesky::of(std::move(curvature));
    if (!factor) continue;
    Triangle change(size);
    add_scaled(change, -1, slopes);
    factor->solve(change.data(), 1, size);
    if (!dense<double>().all_finite(change.data(), size)) continue;

    Matrix<double> moved = *weights_;
    target.apply(change, moved);
    double rise = log_silence_ - Enumeration(moved, target.units()).log_probability(silence_) -
                  dot(change, target.moments);
    for (std::size_t a = 0; a < size; ++a)
      rise += ridges[a] * change[a] * (loss.theta[a] + change[a] / 2);
    if (rise < dot(change, slopes) / 4) return change;
  }
  return Triangle(size);
}

}  // namespace widrow::detail::inverse_ising
