#include "models/inverse_ising/shares.hpp"

#include <cmath>
#include <numeric>

#include "models/boltzmann/enumeration.hpp"

namespace widrow::detail::inverse_ising {

Buffer<double> shares_at(const std::vector<Share>& levels, double length) {
  Buffer<double> shares(levels.size());
  std::ranges::transform(levels, shares.begin(), [=](const Share& s) { return s.log_at(length); });
  const double total = log_sum_exp(shares.data(), shares.size());
  for (double& share : shares) share -= total;
  dense<double>().exp(shares.data(), shares.data(), shares.size());
  return shares;
}

// By bisection, since the loss is convex.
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

double centre(std::span<double> values) {
  const double mean =
      std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
  for (double& value : values) value -= mean;
  return mean;
}

}  // namespace widrow::detail::inverse_ising
