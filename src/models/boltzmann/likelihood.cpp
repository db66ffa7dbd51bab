#include "models/boltzmann/likelihood.hpp"

#include <cmath>
#include <numbers>

#include "models/boltzmann/learning.hpp"
#include "models/boltzmann/partition.hpp"
#include "platform/random.hpp"
#include "runtime/recalled.hpp"

namespace widrow::detail {
namespace {

/// The machine of the hidden units, in the fields of the visible ones. `state` is 0 where hidden.
Couplings hidden_part(const Couplings& whole, std::size_t visible, const std::int8_t* state) {
  Couplings part;
  part.coding = whole.coding;
  for (std::size_t i = visible; i < whole.units(); ++i) {
    part.linear.push_back(whole.field(i, [=](std::size_t j) { return state[j]; }));
    for (std::size_t e = whole.starts[i]; e < whole.starts[i + 1]; ++e) {
      if (whole.neighbours[e] >= visible) part.add(whole.neighbours[e] - visible, whole.values[e]);
    }
    part.end_row();
  }
  return part;
}

/// ln P(v) = ln Z(hidden units, given v) - E(v alone) - ln Z
void estimate_likelihoods(const Problem& problem, const Buffer<std::int8_t>& signs,
                          std::size_t visible, std::optional<double> tol, std::uint64_t seed,
                          std::span<double> values, std::span<double> errors) {
  const Couplings& couplings = problem.couplings;
  const std::size_t n = couplings.units();
  // The whole and the hidden part share the error that is allowed.
  if (tol && n > visible) *tol /= std::numbers::sqrt2;
  const LogPartition whole = log_partition(couplings, 1, Effort::of(tol), seed);
  // Every row pays for its hidden units, so they get milliseconds, in which 16 can be enumerated.
  Effort effort = tol ? Effort::of(tol) : Effort{.error = 0.02, .cycles = Effort{}.cycles / 100};
  effort.enumerated = 16;
  const double work = problem.energy_work() + 1e4 * static_cast<double>(n - visible);
  const std::size_t most = n > visible ? 1 : Problem::energy_rows;
  parallel_batches(values.size(), most, work, [&](std::size_t first, std::size_t count) {
    Buffer<std::int8_t> states = cleared<std::int8_t>(count * n);
    for (std::size_t r = 0; r < count; ++r) {
      to_values(&signs[(first + r) * visible], visible, couplings.coding, &states[r * n]);
    }
    problem.energies(states.data(), count, &values[first]);
    for (std::size_t r = 0; r < count; ++r) {
      // Equal patterns get equal results, and different ones independent errors.
      std::uint64_t own = seed;
      for (std::size_t i = 0; n > visible && i < visible; ++i) {
        if (states[r * n + i] > 0) own = derived_seed(own, i);
      }
      const LogPartition hidden =
          log_partition(hidden_part(couplings, visible, &states[r * n]), 1, effort, own + 1);
      values[first + r] = hidden.value - values[first + r] - whole.value;
      errors[first + r] = std::sqrt(hidden.error * hidden.error + whole.error * whole.error);
    }
  });
}

}  // namespace

Results log_likelihoods(const Problem& problem, const View& patterns, const Shape& shape,
                        std::optional<double> tol, std::uint64_t seed) {
  const std::size_t visible = patterns.columns();
  const Buffer<std::int8_t> signs = signs_of(patterns, "X", problem.couplings.coding);
  Array values = Array::of<double>(shape);
  Array errors = Array::of<double>(shape);
  if (problem.units() <= most_enumerated) {
    const Enumeration enumeration(weights_on_signs(problem.couplings), visible);
    for (std::size_t row = 0; double& value : values.values<double>()) {
      value = enumeration.log_probability(state_number(&signs[row++ * visible], visible));
    }
    std::ranges::fill(errors.values<double>(), 0);
  } else {
    estimate_likelihoods(problem, signs, visible, tol, seed, values.values<double>(),
                         errors.values<double>());
  }
  Results results("result", std::move(values));
  results.add("error", std::move(errors));
  return results;
}

}  // namespace widrow::detail
