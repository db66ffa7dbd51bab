#include "models/boltzmann/valleys.hpp"

#include <cmath>
#include <limits>

#include "models/boltzmann/mean_field.hpp"
#include "platform/random.hpp"

namespace widrow::detail {
namespace {

/// Whether they are two valleys. Two normal laws this far apart have just two peaks between them.
bool differ(const MeanField& a, const MeanField& b) { return a.divergence(b) > 4; }

/// A lattice glass has countless droplets, and jumps to a few of them would gain nothing. So a
/// valley must take in a good part of the machine, or be a group whose units mostly feel each
/// other. Such a group must be larger than the whole wavers, the root of its units, or else hold
/// chains for long: the barrier of a double well is a sixteenth of its divergence, and 4 nats take
/// some 50 sweeps.
bool matters(const MeanField& valley, const MeanField& deepest, double mean_degree) {
  const double distance = valley.distance(deepest);
  const auto n = static_cast<double>(valley.units());
  if (4 * distance >= n) return true;
  return distance <= 2 * mean_degree &&
         (distance * distance >= n || valley.divergence(deepest) > 64);
}

class ValleySearch {
 public:
  /// It ends when seeds keep finding nothing new. A glass has no end of valleys, so it also ends
  /// after some milliseconds, or the work of some hundreds of sweeps.
  ValleySearch(const Couplings& couplings, double beta, std::span<const std::int8_t> clamped)
      : deepest(couplings, beta, clamped, false),
        covered_(couplings.units()),
        mean_degree_(couplings.mean_degree()),
        cycles_left_(3e7 +
                     128 * static_cast<double>(16 * couplings.units() + couplings.values.size())) {
    const std::size_t n = couplings.units();
    deepest.settle();
    note(settled({couplings, beta, clamped, true}));
    Buffer<std::uint32_t> seeds(n);
    Stream(0, 0).permutation(seeds);
    for (std::size_t k = 0, fruitless = 0; k < 2 * n && cycles_left_ > 0; ++k) {
      const std::size_t seed = seeds[k % n];
      if (covered_[seed] != 0 || !deepest.is_free(seed)) continue;
      fruitless = grow(seed) ? 0 : fruitless + 1;
      if (fruitless > (others.empty() ? 0 : 3)) break;
    }
    MeanField mirror = deepest;
    for (std::size_t i = 0; i < n; ++i) {
      if (deepest.is_free(i)) mirror.set(i, deepest.rarer(i));
    }
    note(settled(std::move(mirror)));
  }

  MeanField deepest;
  std::vector<MeanField> others;

 private:
  MeanField settled(MeanField state) {
    cycles_left_ -= state.settle();
    return state;
  }

  /// Flips the seed, and then ever more of the units that those flipped pull on most, until the
  /// nucleus is large enough to last. Returns whether that is in a new valley.
  bool grow(std::size_t seed) {
    MeanField nucleus = deepest;
    nucleus.set(seed, deepest.rarer(seed));
    covered_[seed] = 1;
    Buffer<std::pair<double, std::size_t>> left;
    for (std::size_t i = 0; i < deepest.units(); ++i) {
      if (i != seed && deepest.is_free(i)) left.emplace_back(0, i);
    }
    for (std::size_t size = 1; !left.empty() && cycles_left_ > 0;) {
      for (auto& [push, i] : left)
        push = (nucleus.field(i) - deepest.field(i)) * (deepest.rarer(i) - deepest.mode(i));
      const std::size_t more = std::min(left.size(), 1 + size / 2);
      std::partial_sort(left.rbegin(), left.rbegin() + static_cast<std::ptrdiff_t>(more),
                        left.rend());
      for (std::size_t k = 0; k < more; ++k, ++size, left.pop_back())
        nucleus.set(left.back().second, deepest.rarer(left.back().second));
      MeanField valley = settled(nucleus);
      if (!differ(valley, deepest)) continue;
      for (std::size_t i = 0; i < deepest.units(); ++i) {
        if (valley.divergence(deepest, i) > 0.5) covered_[i] = 1;
      }
      return note(std::move(valley));
    }
    return false;
  }

  /// Returns whether the valley is new and kept. One that is deeper by a nat takes over, and the
  /// search for neighbours begins again.
  bool note(MeanField valley) {
    if (!matters(valley, deepest, mean_degree_)) return false;
    const auto is_other = [&](const MeanField& known) { return differ(valley, known); };
    if (!is_other(deepest) || !std::ranges::all_of(others, is_other)) return false;
    if (valley.log_weight() > deepest.log_weight() + 1) {
      std::swap(valley, deepest);
      others.clear();
      std::ranges::fill(covered_, 0);
    }
    others.push_back(std::move(valley));
    return true;
  }

  /// The units that need not be seeds any more.
  Buffer<std::uint8_t> covered_;
  double mean_degree_;
  double cycles_left_;
};

/// The units that it leaves out differ by less than a nat in all.
Assembly assembly_between(const Couplings& couplings,
                          const std::array<const MeanField*, 2>& sides) {
  const std::size_t n = couplings.units();
  Buffer<std::uint8_t> members(n);
  for (std::size_t i = 0; i < n; ++i)
    members[i] = sides[0]->divergence(*sides[1], i) * static_cast<double>(n) > 1 ? 1 : 0;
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
  const ValleySearch search(couplings, finite_beta(temperature), clamped);
  ground = search.deepest.bottom();
  std::size_t members = 1;
  for (const MeanField& other : search.others) {
    assemblies.push_back(assembly_between(couplings, {&search.deepest, &other}));
    members += assemblies.back().members.size();
  }
  turn = static_cast<double>(2 * couplings.units()) / static_cast<double>(members);
}

}  // namespace widrow::detail
