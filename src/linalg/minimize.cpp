#include "linalg/minimize.hpp"

#include <algorithm>
#include <cmath>

#include "linalg/cholesky.hpp"

namespace widrow::detail {
namespace {

/// How far one step may move a parameter, at first and after steps that kept their promise.
constexpr double first_radius = 2;
constexpr double greatest_radius = 6;
/// Each failure quarters the radius.
constexpr int most_failures = 3;

struct NewtonStep {
  Buffer<double> move;
  double length = 0;   ///< Of the longest move.
  double promise = 0;  ///< The fall that the quadratic expects.
};

// Each parameter is damped by its own slope over the radius. So one that has no curvature moves by
// the radius, however slight its slope, and the damping vanishes at the minimum.
NewtonStep newton_step(const Minimizer& box, const Buffer<double>& x, const Quadratic& q,
                       double radius) {
  const std::size_t n = x.size();
  Buffer<std::size_t> free;
  for (std::size_t i = 0; i < n; ++i) {
    const double slope = q.gradient[i];
    if (slope > 0 ? x[i] > box.low[i] : slope < 0 && x[i] < box.high[i]) free.push_back(i);
  }
  const std::size_t m = free.size();
  Matrix<double> damped = Matrix<double>::aligned(m, m);
  Buffer<double> uphill(m);
  for (std::size_t a = 0; a < m; ++a) {
    uphill[a] = q.gradient[free[a]];
    for (std::size_t b = a; b < m; ++b) damped[a][b] = q.curvature[free[a]][free[b]];
    damped[a][a] += std::abs(uphill[a]) / radius;
  }
  NewtonStep step{Buffer<double>(n)};
  const auto cholesky = Cholesky::of(std::move(damped));
  if (m == 0 || !cholesky) return step;
  cholesky->solve(uphill.data(), 1, m);
  double longest = radius;
  for (const double move : uphill) longest = std::max(longest, std::abs(move));
  for (std::size_t a = 0; a < m; ++a) {
    const std::size_t i = free[a];
    step.move[i] = std::clamp(-uphill[a] * radius / longest, box.low[i] - x[i], box.high[i] - x[i]);
    step.length = std::max(step.length, std::abs(step.move[i]));
  }
  for (const std::size_t i : free) {
    const double bend = dense<double>().dot(q.curvature[i] + i, &step.move[i], n - i);
    step.promise -= step.move[i] * (q.gradient[i] + bend - q.curvature[i][i] * step.move[i] / 2);
  }
  return step;
}

}  // namespace

void Minimizer::operator()(Buffer<double> x, FunctionRef<double(const Buffer<double>&)> attempt,
                           FunctionRef<Quadratic()> expand) const {
  const auto take = [&](const NewtonStep& step) {
    Buffer<double> next = x;
    for (std::size_t i = 0; i < x.size(); ++i) {
      next[i] = std::clamp(x[i] + step.move[i], low[i], high[i]);
    }
    const double gain = attempt(next);
    if (gain > 0) x = std::move(next);
    return gain;
  };
  double radius = first_radius;
  for (std::size_t steps = 0; steps < most_steps; ++steps) {
    const Quadratic q = expand();
    NewtonStep step;
    double gain = 0;
    for (int failures = 0; !(gain > 0); ++failures) {
      if (failures > 0) radius = step.length / 4;
      step = newton_step(*this, x, q, radius);
      if (failures == most_failures || !(step.promise > tolerance)) return;
      gain = take(step);
    }
    if (gain < tolerance) return;
    if (gain > 0.75 * step.promise) radius = std::min(2 * radius, greatest_radius);
    if (gain < 0.25 * step.promise) radius = step.length / 2;
    // With the true curvature, a gain of 4/3 of the promise puts the minimum 1.5 steps away.
    for (bool further = gain > 4 * step.promise / 3; further;) further = take(step) > gain / 2;
  }
}

}  // namespace widrow::detail
