#include "models/inverse_ising/pseudolikelihood.hpp"

#include <cmath>

#include "linalg/cholesky.hpp"
#include "linalg/lbfgs.hpp"

namespace widrow::detail::inverse_ising {

namespace {

/// A unit's mean, with half an event of each kind added.
double rate(const Target& target, std::size_t i) {
  return (target.mean(i) * target.rows + 0.5) / (target.rows + 1);
}

/// The correlation of each pair once the other units are regressed out. Units that only share an
/// input have almost none. Adds the squares of the plain correlations to `squares`.
Triangle partial_correlations(const Target& target, double& squares) {
  const std::size_t n = target.units();
  auto correlations = Matrix<double>::aligned(n, n);
  auto inverse = Matrix<double>::aligned(n, n);
  Buffer<double> scales(n);
  for (std::size_t i = 0; i < n; ++i) {
    scales[i] = 1 / std::sqrt(rate(target, i) * (1 - rate(target, i)));
    // As if there were as many more rows as units, without any correlation.
    correlations[i][i] = 1 + static_cast<double>(n) / target.rows + 1e-6;
    inverse[i][i] = 1;
  }
  for_pairs(n, [&](std::size_t i, std::size_t j, std::size_t place) {
    correlations[j][i] =
        (target.moments[place] - target.mean(i) * target.mean(j)) * scales[i] * scales[j];
    squares += 2 * correlations[j][i] * correlations[j][i];
  });
  if (const std::optional<Cholesky> factor = Cholesky::of(std::move(correlations)))
    factor->solve(inverse.data(), n, inverse.stride());
  Triangle result = cleared<double>(triangle_size(n));
  for_pairs(n, [&](std::size_t i, std::size_t j, std::size_t place) {
    result[place] = -inverse[i][j] / std::sqrt(inverse[i][i] * inverse[j][j]);
  });
  return result;
}

}  // namespace

Triangle pseudolikelihood(const States& data, const Target& target, double ridge) {
  const std::size_t n = target.units();
  const std::size_t size = triangle_size(n);
  Triangle independent = cleared<double>(size);
  for (std::size_t i = 0; i < n; ++i)
    independent[diagonal(i)] = exact_log(rate(target, i) / (1 - rate(target, i)));

  // With many units to a row the regressions fit noise. So a pair whose partial correlation is z
  // standard errors has the further penalty c / (z^2 + 1/4) times its curvature, which spares clear
  // couplings. It holds back the moments of pure noise by 0.36 standard errors at c = 1, and by 0.8
  // at c = 9, which is all that the goal leaves room for.
  const double c = 1 + 8 * target.load() / (1 + target.load());
  double correlations = 0;
  Triangle ridges = partial_correlations(target, correlations);
  const Whitening whitening(target);
  for_pairs(n, [&](std::size_t i, std::size_t j, std::size_t place) {
    const double variance =
        rate(target, i) * (1 - rate(target, i)) * rate(target, j) * (1 - rate(target, j));
    const double curvature = std::max(variance, whitening.curvature(place));
    const double square = target.rows * ridges[place] * ridges[place] * variance / curvature;
    ridges[place] = 2 * (ridge + c * curvature / (square + 0.25));
  });

  const auto at = [&](const Triangle& x) {
    Triangle theta = whitening.parameters(x);
    add_scaled(theta, 1, independent);
    return theta;
  };
  const auto loss = [&](const Triangle& x, Triangle& slopes) {
    const Triangle theta = at(x);
    double value = data.pseudo_loss(theta, target.moments, slopes);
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
