#include "models/inverse_ising/pseudolikelihood.hpp"

#include <cmath>

#include "linalg/lbfgs.hpp"

namespace widrow::detail::inverse_ising {

Triangle pseudolikelihood(const States& data, const Target& target, double ridge) {
  const std::size_t n = target.units();
  const std::size_t size = triangle_size(n);
  const auto rate = [&](std::size_t i) {
    return (target.mean(i) * target.rows + 0.5) / (target.rows + 1);
  };
  Triangle independent = cleared<double>(size);
  for (std::size_t i = 0; i < n; ++i) independent[diagonal(i)] = exact_log(rate(i) / (1 - rate(i)));

  // With many units to a row the regressions fit noise. So a pair whose covariance is z standard
  // errors has the further penalty c / (z^2 + 1/4) times its curvature, which spares clear
  // couplings. It holds back the moments of pure noise by 0.36 standard errors at c = 1, and by 0.8
  // at c = 9, which is all that the goal leaves room for.
  const double c = 1 + 8 * target.load() / (1 + target.load());
  Triangle ridges = cleared<double>(size);
  double correlations = 0;
  for_pairs(n, [&](std::size_t i, std::size_t j, std::size_t place) {
    const double variance = rate(i) * (1 - rate(i)) * rate(j) * (1 - rate(j));
    const double covariance = target.moments[place] - target.mean(i) * target.mean(j);
    const double square = covariance * covariance / variance;
    ridges[place] = 2 * (ridge + c * variance / (target.rows * square + 0.25));
    correlations += 2 * square;
  });

  const Whitening whitening(target);
  const auto at = [&](const Triangle& x) {
    Triangle theta = whitening.parameters(x);
    add_scaled(theta, 1, independent);
    return theta;
  };
  const auto loss = [&](const Triangle& x, Triangle& slopes) {
    const Triangle theta = at(x);
    double value = data.pseudo_loss(theta, slopes);
    paced(size, 1, [&](std::size_t k) {
      value += ridges[k] * theta[k] * theta[k] / 2;
      slopes[k] += ridges[k] * theta[k];
    });
    slopes = whitening.gradient(std::move(slopes));
    return value;
  };
  // Sampling error alone is worth size / rows in this loss, and a start need not be much nearer.
  const LimitedMemorySearch minimize{.first_step = 0.1 / std::sqrt(1 + correlations),
                                     .longest_step = 1,
                                     .tolerance = 0.05 * static_cast<double>(size) / target.rows,
                                     .evaluations = 30};
  Triangle x = cleared<double>(size);
  minimize(loss, x);
  return at(x);
}

}  // namespace widrow::detail::inverse_ising
