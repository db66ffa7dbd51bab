#include "models/boltzmann/jump.hpp"

#include <cmath>
#include <numeric>

#include "linalg/matrix.hpp"

namespace widrow::detail {
namespace {

std::size_t side_of(const Microstate& state, const Assembly& assembly) {
  return assembly.position([&](std::size_t unit) { return state.steps[unit]; }) > 0.5 ? 1 : 0;
}

/// The sum of ln(1 + exp(x)). It overwrites x. At T = 0 an x may be infinite, which the RBM's
/// softplus_sum would turn into NaN.
double sum_of_softplus(double* x, std::size_t n) {
  double sum = 0;
  for (std::size_t k = 0; k < n; ++k) {
    if (x[k] <= 0) continue;
    sum += x[k];
    x[k] = -x[k];
  }
  dense<double>().exp(x, x, n);
  // No factor is above 2, so this many cannot overflow.
  constexpr std::size_t factors = 1000;
  for (std::size_t first = 0; first < n; first += factors) {
    sum += exact_log(std::accumulate(x + first, x + std::min(n, first + factors), 1.0,
                                     [](double product, double e) { return product * (1 + e); }));
  }
  return sum;
}

}  // namespace

void draw_logistic(Stream& stream, double* noise, std::size_t count) {
  for (std::size_t k = 0; k < count; ++k) noise[k] = stream.uniform();
  for (std::size_t k = 0; k < count; ++k) noise[k] = (1 - noise[k]) / noise[k];
  dense<double>().log(noise, noise, count);
}

Jump::Jump(const Couplings& couplings)
    : trial_{&couplings, Buffer<double>(couplings.units()), Buffer<double>(couplings.units())},
      noise_(couplings.units() + 1),
      odds_(couplings.units()),
      far_fields_(couplings.units()) {}

void Jump::flip(std::size_t unit) {
  trial_.flip(unit);
  pace_(trial_.couplings->degree(unit));
}

double Jump::propose(const Assembly& assembly, const Microstate& now, double beta, Stream& stream) {
  const std::span members(assembly.members);
  const std::size_t near = side_of(now, assembly);
  const std::size_t far = 1 - near;

  for (const Assembly::Member& member : members) {
    trial_.steps[member.unit] = now.steps[member.unit];
    trial_.fields[member.unit] = now.fields[member.unit];
  }
  for (const Assembly::Member& member : members) {
    if (trial_.steps[member.unit] != member.step[near]) flip(member.unit);
  }
  // The energy is quadratic, so it rises between the bottoms by the fields midway.
  double rise = 0;
  for (std::size_t k = 0; k < members.size(); ++k) {
    const double field = trial_.fields[members[k].unit];
    far_fields_[k] = near == 0 ? field + members[k].swing : field - members[k].swing;
    rise += (members[k].step[near] - members[k].step[far]) * (field + far_fields_[k]) / 4;
  }
  const double here = sweep_members(assembly, near, beta, [&](std::size_t k, double /*x*/) {
    return trial_.steps[members[k].unit] != now.steps[members[k].unit];
  });

  for (std::size_t k = 0; k < members.size(); ++k) {
    trial_.steps[members[k].unit] = members[k].step[far];
    trial_.fields[members[k].unit] = far_fields_[k];
  }
  draw_logistic(stream, noise_.data(), members.size() + 1);
  const double there =
      sweep_members(assembly, far, beta, [&](std::size_t k, double x) { return x < noise_[k]; });

  // Metropolis's rule would swing for ever between two valleys of equal weight, so this is Gibbs's.
  const double margin = noise_[members.size()] - (beta * rise + here - there);
  return side_of(trial_, assembly) == far ? margin : -HUGE_VAL;
}

// A flip of cost x T has the chance exp(-x) / (1 + exp(-x)), and multiplies the weight by exp(-x).
// So each member leaves the factor 1 + exp(-x), whether it flips or not (Rosenbluth's weight). But
// the bias is no true cost, so a flip gives it back.
template <class Flips>
double Jump::sweep_members(const Assembly& assembly, std::size_t side, double beta,
                           const Flips& flips) {
  const std::span members(assembly.members);
  double biases = 0;
  for (std::size_t k = 0; k < members.size(); ++k) {
    const double bias = members[k].step[side] * members[k].bias[side];
    const double x = beta * (trial_.cost(members[k].unit) + bias);
    odds_[k] = -x;
    if (!flips(k, x)) continue;
    flip(members[k].unit);
    biases += bias;
  }
  return sum_of_softplus(odds_.data(), members.size()) + beta * biases;
}

}  // namespace widrow::detail
