#include "models/boltzmann/mirror_jump.hpp"

#include "models/boltzmann/chances.hpp"

namespace widrow::detail {
namespace {

/// Sweeps from the mirror image of each row of `from` (count, units), and returns ln of the chance
/// of each outcome. `goes_on(row, unit, chance)` decides each unit, given its chance to be on.
template <class Decide>
Buffer<double> sweep_mirrored(const Couplings& c, double beta, const std::int8_t* from,
                              std::size_t count, const Decide& goes_on) {
  const std::size_t n = c.units();
  const std::array<float, 2> levels{static_cast<float>(off_value(c.coding)), 1};
  Scratch scratch;
  auto* values = scratch.take<float>(n * count);
  auto* costs = scratch.take<double>(count);
  auto* chances = scratch.take<double>(count);
  paced(n, count, [&](std::size_t i) {
    for (std::size_t r = 0; r < count; ++r) values[i * count + r] = levels[from[r * n + i] <= 0];
  });
  Buffer<double> log_chances(count);
  c.for_units([&](std::size_t i) {
    std::fill_n(costs, count, c.linear[i]);
    for (std::size_t e = c.starts[i]; e < c.starts[i + 1]; ++e) {
      const double coupling = c.values[e];
      const float* other = values + c.neighbours[e] * count;
      for (std::size_t r = 0; r < count; ++r) costs[r] += coupling * other[r];
    }
    for (std::size_t r = 0; r < count; ++r) chances[r] = costs[r] *= beta * c.span();
    to_chances(chances, count, true);
    for (std::size_t r = 0; r < count; ++r) {
      const bool on = goes_on(r, i, chances[r]);
      values[i * count + r] = levels[on];
      costs[r] = on ? costs[r] : -costs[r];
    }
    to_chances(costs, count, true);
    dense<double>().log(costs, costs, count);
    for (std::size_t r = 0; r < count; ++r) log_chances[r] += costs[r];
  });
  return log_chances;
}

}  // namespace

void offer_mirror_jumps(const Problem& problem, double beta, std::span<Stream> streams,
                        std::int8_t* signs) {
  const Couplings& c = problem.couplings;
  const std::size_t n = c.units();
  const std::size_t count = streams.size();
  Scratch scratch;
  auto* energies = scratch.take<double>(2 * count);
  auto* before = scratch.take<std::int8_t>(2 * count * n);
  std::int8_t* after = before + count * n;
  to_values(signs, count * n, c.coding, before);
  const auto off = static_cast<std::int8_t>(off_value(c.coding));
  const Buffer<double> there =
      sweep_mirrored(c, beta, before, count, [&](std::size_t r, std::size_t i, double chance) {
        const bool on = streams[r].uniform() < chance;
        after[r * n + i] = on ? std::int8_t{1} : off;
        return on;
      });
  const Buffer<double> back = sweep_mirrored(
      c, beta, after, count,
      [&](std::size_t r, std::size_t i, double /*chance*/) { return before[r * n + i] > 0; });
  problem.energies(before, 2 * count, energies);
  for (std::size_t r = 0; r < count; ++r) {
    const double log_odds = beta * (energies[r] - energies[count + r]) + back[r] - there[r];
    if (streams[r].uniform() < exact_exp(log_odds)) to_signs(after + r * n, n, signs + r * n);
  }
}

}  // namespace widrow::detail
