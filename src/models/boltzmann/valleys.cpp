#include "models/boltzmann/valleys.hpp"

#include <cmath>
#include <limits>

#include "models/boltzmann/valley_search.hpp"

namespace widrow::detail {
namespace {

/// Leaves out units that differ by less than a nat in all. It also leaves out those that only
/// another group's valley flips, so that a jump can be made while that group bursts.
Buffer<std::uint8_t> members_of(const MeanField& valley, const ValleySearch& search) {
  const std::size_t n = valley.units();
  const auto flips = [&](const MeanField& in, std::size_t i) {
    return in.mode(i) != search.centre.mode(i);
  };
  Buffer<std::uint8_t> members(n);
  for (std::size_t i = 0; i < n; ++i)
    members[i] = search.centre.divergence(valley, i) * static_cast<double>(n) > 1 ? 1 : 0;
  for (const MeanField& other : search.others) {
    int apart = 0;
    for (std::size_t i = 0; i < n; ++i) {
      if (flips(valley, i)) apart += flips(other, i) ? -1 : 1;
    }
    for (std::size_t i = 0; apart > 0 && i < n; ++i) {
      if (flips(other, i) && !flips(valley, i)) members[i] = 0;
    }
    Pace::step();
  }
  return members;
}

Assembly assembly_between(const Couplings& couplings, const std::array<const MeanField*, 2>& sides,
                          const Buffer<std::uint8_t>& members) {
  Assembly assembly;
  couplings.for_units([&](std::size_t i) {
    if (members[i] == 0) return;
    Assembly::Member member{};
    member.unit = static_cast<std::uint32_t>(i);
    for (std::size_t e = couplings.starts[i]; e < couplings.starts[i + 1]; ++e) {
      const std::size_t j = couplings.neighbours[e];
      if (members[j] == 0) continue;
      member.swing += couplings.values[e] * (sides[1]->mode(j) - sides[0]->mode(j));
      for (std::size_t side = 0; side < 2 && j > i; ++side)
        member.bias[side] += couplings.values[e] * (sides[side]->mean(j) - sides[side]->mode(j));
    }
    member.shift = sides[1]->mean(i) - sides[0]->mean(i);
    for (std::size_t side = 0; side < 2; ++side) {
      const MeanField& valley = *sides[side];
      member.step[side] = valley.rarer(i) - valley.mode(i);
      assembly.ends[side] += member.shift * (valley.rarer(i) + valley.mode(i) - 2 * valley.mean(i));
    }
    assembly.members.push_back(member);
  });
  return assembly;
}

}  // namespace

double finite_beta(double temperature) {
  return std::min(1 / std::abs(temperature), std::numeric_limits<double>::max());
}

Valleys::Valleys(const Couplings& couplings, double temperature,
                 std::span<const std::int8_t> clamped) {
  const ValleySearch search({couplings, finite_beta(temperature), clamped, false}, true);
  ground = search.centre.bottom();
  std::size_t members = 1;
  for (const MeanField& other : search.others) {
    assemblies.push_back(
        assembly_between(couplings, {&search.centre, &other}, members_of(other, search)));
    members += assemblies.back().members.size();
  }
  turn = static_cast<double>(2 * couplings.units()) / static_cast<double>(members);
}

}  // namespace widrow::detail
