#include "models/boltzmann/jump_replicas.hpp"

#include <cmath>
#include <numeric>

#include "models/boltzmann/start.hpp"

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

JumpReplicas::JumpReplicas(const Problem& problem, std::size_t count, const Valleys* given)
    : problem_(&problem),
      given_(given),
      off_(static_cast<std::int8_t>(off_value(problem.couplings.coding))),
      values_(cleared<std::int8_t>(count * problem.units())),
      known_(count),
      baths_(count),
      trial_{&problem.couplings, Buffer<double>(problem.units()), Buffer<double>(problem.units())},
      noise_(problem.units() + 1),
      odds_(problem.units()),
      far_fields_(problem.units()) {}

void JumpReplicas::place(std::size_t r, Stream stream, const std::int8_t* signs,
                         const std::int8_t* known) {
  const std::size_t n = problem_->units();
  draw_start(signs, n, off_, stream, &values_[r * n]);
  known_[r] = if_any(known, n);
  baths_[r].stream = stream;
  pace_(n);
}

void JumpReplicas::set_temperature(std::size_t r, double temperature) {
  baths_[r].beta = finite_beta(temperature);
  baths_[r].valleys = given_;
  if (given_ != nullptr) return;
  const std::size_t n = problem_->units();
  Buffer<std::int8_t> clamped(known_[r] != nullptr ? n : 0);
  for (std::size_t i = 0; i < clamped.size(); ++i)
    clamped[i] = static_cast<std::int8_t>(values_[r * n + i] > 0 ? known_[r][i] : -known_[r][i]);
  baths_[r].valleys =
      &found_.try_emplace({temperature, clamped}, problem_->couplings, temperature, clamped)
           .first->second;
}

void JumpReplicas::sweep() {
  const std::size_t n = problem_->units();
  for (std::size_t r = 0; r < baths_.size(); ++r, pace_(4 * n)) {
    Bath& bath = baths_[r];
    std::int8_t* values = &values_[r * n];
    // Fields are summed afresh, so that their rounding is the same in a resumed run.
    now_ = bath.valleys->ground;
    for (std::size_t i = 0; i < n; ++i) {
      if ((values[i] > 0) != now_.is_on(i)) flip(now_, i);
    }
    draw_noise(bath.stream, n);
    for (std::size_t i = 0; i < n; ++i) {
      if (bath.beta * now_.cost(i) < noise_[i] && (known_[r] == nullptr || known_[r][i] == 0))
        flip(now_, i);
    }
    for (const Assembly& assembly : bath.valleys->assemblies) {
      if (bath.stream.uniform() < bath.valleys->turn) try_jump(assembly, bath);
    }
    std::ranges::transform(now_.steps, values,
                           [off = off_](double step) { return step < 0 ? std::int8_t{1} : off; });
  }
}

void JumpReplicas::flip(Microstate& state, std::size_t unit) {
  state.flip(unit);
  pace_(problem_->couplings.degree(unit));
}

void JumpReplicas::draw_noise(Stream& stream, std::size_t count) {
  for (std::size_t k = 0; k < count; ++k) noise_[k] = stream.uniform();
  for (std::size_t k = 0; k < count; ++k) noise_[k] = (1 - noise_[k]) / noise_[k];
  dense<double>().log(noise_.data(), noise_.data(), count);
}

void JumpReplicas::try_jump(const Assembly& assembly, Bath& bath) {
  const std::span members(assembly.members);
  const std::size_t near = side_of(now_, assembly);
  const std::size_t far = 1 - near;

  for (const Assembly::Member& member : members) {
    trial_.steps[member.unit] = now_.steps[member.unit];
    trial_.fields[member.unit] = now_.fields[member.unit];
  }
  for (const Assembly::Member& member : members) {
    if (trial_.steps[member.unit] != member.step[near]) flip(trial_, member.unit);
  }
  // The energy is quadratic, so it rises between the bottoms by the fields midway.
  double rise = 0;
  for (std::size_t k = 0; k < members.size(); ++k) {
    const double field = trial_.fields[members[k].unit];
    far_fields_[k] = near == 0 ? field + members[k].swing : field - members[k].swing;
    rise += (members[k].step[near] - members[k].step[far]) * (field + far_fields_[k]) / 4;
  }
  const double here = sweep_members(assembly, near, bath.beta, [&](std::size_t k, double /*x*/) {
    return trial_.steps[members[k].unit] != now_.steps[members[k].unit];
  });

  for (std::size_t k = 0; k < members.size(); ++k) {
    trial_.steps[members[k].unit] = members[k].step[far];
    trial_.fields[members[k].unit] = far_fields_[k];
  }
  draw_noise(bath.stream, members.size() + 1);
  const double there = sweep_members(assembly, far, bath.beta,
                                     [&](std::size_t k, double x) { return x < noise_[k]; });

  // Metropolis's rule would swing for ever between two valleys of equal weight, so this is Gibbs's.
  const bool accepted = bath.beta * rise + here - there < noise_[members.size()];
  if (!accepted || side_of(trial_, assembly) != far) return;
  for (const Assembly::Member& member : members) {
    if (now_.steps[member.unit] != trial_.steps[member.unit]) flip(now_, member.unit);
  }
}

// A flip of cost x T has the chance exp(-x) / (1 + exp(-x)), and multiplies the weight by exp(-x).
// So each member leaves the factor 1 + exp(-x), whether it flips or not (Rosenbluth's weight). But
// the bias is no true cost, so a flip gives it back.
template <class Flips>
double JumpReplicas::sweep_members(const Assembly& assembly, std::size_t side, double beta,
                                   const Flips& flips) {
  const std::span members(assembly.members);
  double biases = 0;
  for (std::size_t k = 0; k < members.size(); ++k) {
    const double bias = members[k].step[side] * members[k].bias[side];
    const double x = beta * (trial_.cost(members[k].unit) + bias);
    odds_[k] = -x;
    if (!flips(k, x)) continue;
    flip(trial_, members[k].unit);
    biases += bias;
  }
  return sum_of_softplus(odds_.data(), members.size()) + beta * biases;
}

void JumpReplicas::unpack(std::int8_t* const* targets) const {
  const std::size_t n = problem_->units();
  for (std::size_t r = 0; r < baths_.size(); ++r) std::copy_n(&values_[r * n], n, targets[r]);
}

void JumpReplicas::measure(double* energies, double* sums) const {
  const std::size_t n = problem_->units();
  problem_->energies(values_.data(), baths_.size(), energies);
  for (std::size_t r = 0; r < baths_.size(); ++r)
    sums[r] = std::reduce(&values_[r * n], &values_[r * n] + n, 0);
}

}  // namespace widrow::detail
