// From what a flip costs to its chance.
#pragma once

#include <algorithm>
#include <cmath>
#include <functional>

#include "linalg/matrix.hpp"

namespace widrow::detail {

/// cost / T, with the limit from above at T = 0.
inline double in_temperatures(double cost, double temperature) {
  return cost == 0 ? 0 : cost / std::abs(temperature);
}

/// Replaces each x = cost / T by the chance of the flip: 1 / (1 + exp(x)), or else exp(-x).
inline void to_chances(double* x, std::size_t n, bool gibbs) {
  if (!gibbs) std::transform(x, x + n, x, std::negate{});
  dense<double>().exp(x, x, n);
  if (gibbs) std::transform(x, x + n, x, [](double e) { return 1 / (1 + e); });
}

}  // namespace widrow::detail
