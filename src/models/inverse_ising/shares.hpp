// How the levels' shares of Z change along a line through the parameters.
#pragma once

#include "models/inverse_ising/target.hpp"

namespace widrow::detail::inverse_ising {

/// A level's share of Z on the way along a line.
struct Share {
  double log = 0;
  double slope = 0;
  double curvature = 0;

  [[nodiscard]] double log_at(double length) const {
    return log + length * (slope + length * curvature / 2);
  }
};

/// They add up to 1.
Buffer<double> shares_at(const std::vector<Share>& levels, double length);

/// The length, of at most `reach` either way, at which the slope of ln Z cancels that of the rest
/// of the loss, which is `slope + curvature * length`.
double best_length(const std::vector<Share>& levels, double slope, double curvature, double reach);

/// Returns the mean, and takes it away.
double centre(std::span<double> values);

}  // namespace widrow::detail::inverse_ising
