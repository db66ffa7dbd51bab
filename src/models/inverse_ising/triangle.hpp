// The terms of inverse Ising. Each unit has one state that counts as active (v = 1), usually its
// rarer one, and a state's weight is exp(sum_i theta_ii v_i + sum_{j<i} theta_ij v_i v_j).
#pragma once

#include <cmath>

#include "linalg/matrix.hpp"

namespace widrow::detail::inverse_ising {

/// A number for each j <= i, by rows: parameters, or the moments <v_i v_j> that go with them.
using Triangle = Buffer<double>;

constexpr std::size_t triangle_size(std::size_t units) { return units * (units + 1) / 2; }
constexpr std::size_t diagonal(std::size_t unit) { return triangle_size(unit) + unit; }
constexpr std::size_t place_of(std::size_t i, std::size_t j) {
  return triangle_size(std::max(i, j)) + std::min(i, j);
}

/// Calls `body(i, j, place)` for each j < i.
template <class Body>
void for_pairs(std::size_t units, const Body& body) {
  Pace pace;
  for (std::size_t i = 0; i < units; pace(i++)) {
    for (std::size_t j = 0; j < i; ++j) body(i, j, triangle_size(i) + j);
  }
}

/// Root mean squares. They are kept apart since the many pairs would hide the means.
struct Sizes {
  double means = 0;
  double pairs = 0;

  template <class Square>
  Sizes(std::size_t units, const Square& square) {
    for (std::size_t i = 0; i < units; ++i) means += square(diagonal(i));
    for_pairs(units, [&](std::size_t, std::size_t, std::size_t place) { pairs += square(place); });
    const auto n = static_cast<double>(units);
    means = std::sqrt(means / n);
    pairs = std::sqrt(2 * pairs / std::max(1.0, n * (n - 1)));
  }
  [[nodiscard]] double larger() const { return std::max(means, pairs); }
};

inline double dot(const Triangle& a, const Triangle& b) {
  return dense<double>().dot(a.data(), b.data(), a.size());
}
/// As far as both go.
inline void add_scaled(Triangle& to, double factor, const Triangle& x) {
  dense<double>().add_scaled(to.data(), factor, x.data(), std::min(to.size(), x.size()));
}

}  // namespace widrow::detail::inverse_ising
