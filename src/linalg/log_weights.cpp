#include "linalg/log_weights.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "linalg/matrix.hpp"

namespace widrow::detail {

LogPartition log_mean_weight(std::span<const double> log_weights) {
  std::vector<double> sorted(log_weights.begin(), log_weights.end());
  std::ranges::sort(sorted);
  const std::size_t count = sorted.size();
  const auto n = static_cast<double>(count);
  const double median = (sorted[(count - 1) / 2] + sorted[count / 2]) / 2;

  std::vector<double> weights(count);
  for (std::size_t k = 0; k < count; ++k) weights[k] = sorted[k] - sorted.back();
  dense<double>().exp(weights.data(), weights.data(), count);
  const double mean = std::accumulate(weights.begin(), weights.end(), 0.0) / n;

  double observed = 0;  // the variance of the mean weight, relative to its square
  double spread = 0;    // the variance of the logarithms, from their upper half
  for (std::size_t k = 0; k < count; ++k) {
    const double deviation = weights[k] / mean - 1;
    const double above = std::max(sorted[k] - median, 0.0);
    observed += deviation * deviation / (n * (n - 1));
    spread += 2 * above * above / n;
  }
  // Taking the mean of log-normal weights as log-normal too, its logarithm has the variance
  // ln(1 + (exp(spread) - 1) / n). This form of it cannot overflow.
  const double log_n = exact_log(n);
  const double expected = spread - log_n + exact_log(1 + (n - 1) * exact_exp(-spread));
  // The mean comes from weights sqrt(spread) deviations up, but n draws reach only sqrt(2 ln n).
  // What they miss is the gap between the annealed and the quenched random energy model.
  const double beyond = std::max(std::sqrt(spread) - std::sqrt(2 * log_n), 0.0);
  const double bias = beyond * beyond / 2;
  return {.value = sorted.back() + exact_log(mean),
          .error = std::sqrt(std::max(observed, expected) + bias * bias)};
}

}  // namespace widrow::detail
