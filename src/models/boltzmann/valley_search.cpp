#include "models/boltzmann/valley_search.hpp"

#include <algorithm>

#include "platform/random.hpp"

namespace widrow::detail {
namespace {

/// A lattice glass has countless droplets, and jumps to a few of them would gain nothing. So a
/// valley must take in a good part of the machine, or be a group whose units mostly feel each
/// other. Such a group must be larger than the whole wavers, the root of its units, or else hold
/// chains for long: the barrier of a double well is a sixteenth of its divergence, and 4 nats take
/// some 50 sweeps.
bool matters(const MeanField& valley, const MeanField& centre) {
  const double distance = valley.distance(centre);
  const auto n = static_cast<double>(valley.units());
  if (4 * distance >= n) return true;
  return distance <= 2 * valley.couplings().mean_degree() &&
         (distance * distance >= n || valley.divergence(centre) > 64);
}

}  // namespace

// It ends when seeds keep finding nothing new. A glass has no end of valleys, so it also ends
// after some milliseconds, or the work of some hundreds of sweeps.
ValleySearch::ValleySearch(MeanField start, bool descends)
    : centre(std::move(start)),
      descends_(descends),
      covered_(centre.units()),
      cycles_left_(
          3e7 + 128 * static_cast<double>(16 * centre.units() + centre.couplings().values.size())) {
  const std::size_t n = centre.units();
  centre.settle();
  note(settled(centre.with_all(true)));
  Buffer<std::uint32_t> seeds(n);
  Stream(0, 0).permutation(seeds);
  for (std::size_t k = 0, fruitless = 0; k < 2 * n && cycles_left_ > 0; ++k) {
    const std::size_t seed = seeds[k % n];
    if (covered_[seed] != 0 || !centre.is_free(seed)) continue;
    fruitless = grow(seed) ? 0 : fruitless + 1;
    if (fruitless > (others.empty() ? 0 : 3)) break;
  }
  MeanField mirror = centre;
  for (std::size_t i = 0; i < n; ++i) {
    if (centre.is_free(i)) mirror.set(i, centre.rarer(i));
  }
  note(settled(std::move(mirror)));
}

MeanField ValleySearch::settled(MeanField state) {
  cycles_left_ -= state.settle();
  return state;
}

/// Flips the seed, and then ever more of the units that those flipped pull on most, until the
/// nucleus is large enough to last. Returns whether that is in a new valley.
bool ValleySearch::grow(std::size_t seed) {
  MeanField nucleus = centre;
  nucleus.set(seed, centre.rarer(seed));
  covered_[seed] = 1;
  Buffer<std::pair<double, std::size_t>> left;
  for (std::size_t i = 0; i < centre.units(); ++i) {
    if (i != seed && centre.is_free(i)) left.emplace_back(0, i);
  }
  for (std::size_t size = 1; !left.empty() && cycles_left_ > 0;) {
    for (auto& [push, i] : left)
      push = (nucleus.field(i) - centre.field(i)) * (centre.rarer(i) - centre.mode(i));
    const std::size_t more = std::min(left.size(), 1 + size / 2);
    std::partial_sort(left.rbegin(), left.rbegin() + static_cast<std::ptrdiff_t>(more),
                      left.rend());
    for (std::size_t k = 0; k < more; ++k, ++size, left.pop_back())
      nucleus.set(left.back().second, centre.rarer(left.back().second));
    MeanField valley = settled(nucleus);
    if (!valley.is_apart(centre)) continue;
    for (std::size_t i = 0; i < centre.units(); ++i) {
      if (valley.divergence(centre, i) > 0.5) covered_[i] = 1;
    }
    return note(std::move(valley));
  }
  return false;
}

/// Returns whether the valley is new and kept. One that is deeper by a nat takes over, and the
/// search for neighbours begins again.
bool ValleySearch::note(MeanField valley) {
  if (!matters(valley, centre)) return false;
  const auto is_other = [&](const MeanField& known) { return valley.is_apart(known); };
  if (!is_other(centre) || !std::ranges::all_of(others, is_other)) return false;
  if (descends_ && valley.log_weight() > centre.log_weight() + 1) {
    std::swap(valley, centre);
    others.clear();
    std::ranges::fill(covered_, 0);
  }
  others.push_back(std::move(valley));
  return true;
}

}  // namespace widrow::detail
