#include "models/boltzmann/kernels/clusters.hpp"

#include "simd/keyed_word.hpp"
#include "simd/simd.hpp"

namespace widrow::kernels {
namespace {

using Words = Vec<std::uint32_t>;
using Bytes = Vec<std::int8_t>;

constexpr std::uint32_t counting[16] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};

WIDROW_INLINE Words words_from(std::uint32_t a, std::uint32_t b, size_t first) {
  return keyed_word(Words(a), Words(b), load(counting) + Words(static_cast<std::uint32_t>(first)));
}

/// A bit for each pair of a group whose units are equal.
WIDROW_INLINE std::uint64_t equal_pairs(const std::int8_t* firsts, const std::int8_t* seconds) {
  std::uint64_t bits = 0;
  WIDROW_UNROLL
  for (size_t k = 0; k < bond_group; k += Bytes::size) {
    bits |= std::uint64_t{(load(firsts + k) == load(seconds + k)).mask()} << k;
  }
  return bits;
}

/// For each byte of bonds along a row of units: how many lead back without a gap from each unit.
struct Runs {
  std::uint32_t lengths[256][8]{};

  constexpr Runs() {
    for (unsigned bonds = 0; bonds < 256; ++bonds) {
      for (unsigned k = 0, length = 0; k < 8; ++k) {
        lengths[bonds][k] = length = (bonds >> k & 1) != 0 ? length + 1 : 0;
      }
    }
  }
};
constexpr Runs runs;

/// Gives each of the group of units after `first` the start of its run as its parent.
WIDROW_INLINE void label_runs(std::uint64_t bonds, std::uint32_t first, std::uint32_t* parents) {
  using Eight [[gnu::vector_size(32)]] = std::uint32_t;
  constexpr Eight places{1, 2, 3, 4, 5, 6, 7, 8};
  WIDROW_UNROLL
  for (size_t k = 0; k < bond_group; k += 8, first += 8) {
    Eight lengths;
    __builtin_memcpy(&lengths, runs.lengths[bonds >> k & 0xFF], sizeof lengths);
    const Eight starts = lengths == places ? Eight{} + parents[first] : first + places - lengths;
    __builtin_memcpy(parents + first + 1, &starts, sizeof starts);
  }
}

/// Two steps reach nearly every root, so they are taken without a branch.
WIDROW_INLINE void unite(size_t i, size_t j, std::uint32_t* parents) {
  const std::uint32_t above_i = parents[i];
  const std::uint32_t above_j = parents[j];
  std::uint32_t a = parents[above_i];
  std::uint32_t b = parents[above_j];
  while (((parents[a] ^ a) | (parents[b] ^ b)) != 0) {
    a = parents[a] = parents[parents[a]];
    b = parents[b] = parents[parents[b]];
  }
  const std::uint32_t root = lesser(a, b);
  parents[a ^ b ^ root] = parents[above_i] = parents[above_j] = root;
}

/// The group of bits from bit `first` on.
WIDROW_INLINE std::uint64_t bits_from(const std::uint64_t* words, size_t first) {
  const size_t shift = first % bond_group;
  words += first / bond_group;
  return words[0] >> shift | words[1] << 1 << (bond_group - 1 - shift);
}

/// Settles most of a group of bonds (i, i + offset) without a search, and returns the others. It is
/// for the first diagonal after the runs, whose later units are then still in runs of their own.
/// Bit i of `links` joins units i and i + 1.
WIDROW_INLINE std::uint64_t attach_runs(std::uint64_t bonds, size_t first, size_t offset,
                                        const std::uint64_t* links, std::uint32_t* parents) {
  const std::uint64_t later_links = bits_from(links, first + offset - 1);
  // A run's first bond hangs it from the earlier unit's tree. The sum carries each bond along its
  // run, and so marks the units that have one before them, or may have in the previous group.
  const std::uint64_t next = (bonds << 1 | 1) & later_links;
  const std::uint64_t attached = (((later_links + next) ^ later_links) & later_links) | next;
  for (std::uint64_t fresh = bonds & ~attached; fresh != 0; fresh &= fresh - 1) {
    const size_t i = first + __builtin_ctzll(fresh);
    parents[parents[i + offset]] = parents[parents[i]];
  }
  // A bond that closes a square adds nothing.
  return bonds & attached & ~((bonds & links[first / bond_group]) << 1 & later_links);
}

void join(const BondGraph& graph, const std::int8_t* values, const std::uint32_t* chances,
          std::uint32_t a, std::uint32_t b, std::uint64_t* links, std::uint32_t* parents) {
  const size_t units = graph.units;
  size_t slot = 0;
  const auto next_bonds = [&](const std::int8_t* firsts,
                              const std::int8_t* seconds) __attribute__((always_inline)) {
    const std::uint64_t satisfied = equal_pairs(firsts, seconds) ^ graph.opposed[slot / bond_group];
    std::uint64_t drawn = 0;
    WIDROW_UNROLL
    for (size_t k = 0; k < bond_group; k += Words::size, slot += Words::size) {
      drawn |= std::uint64_t{(words_from(a, b, slot) < load(chances + slot)).mask()} << k;
    }
    return satisfied & drawn;
  };

  const bool rows = graph.diagonals > 0 && graph.offsets[0] == 1;
  for (std::uint32_t i = 0; i < (rows ? 1 : units); ++i) parents[i] = i;
  for (std::uint32_t i = 0; rows && i + 1 < units; i += bond_group) {
    links[i / bond_group] = next_bonds(values + i, values + i + 1);
    label_runs(links[i / bond_group], i, parents);
  }
  for (size_t diagonal = rows ? 1 : 0; diagonal < graph.diagonals; ++diagonal) {
    const size_t offset = graph.offsets[diagonal];
    for (size_t first = 0; first + offset < units; first += bond_group) {
      std::uint64_t bonds = next_bonds(values + first, values + first + offset);
      if (rows && diagonal == 1) bonds = attach_runs(bonds, first, offset, links, parents);
      for (; bonds != 0; bonds &= bonds - 1) {
        const size_t i = first + __builtin_ctzll(bonds);
        unite(i, i + offset, parents);
      }
    }
  }
  for (size_t first = 0; first < graph.scattered; first += bond_group) {
    const std::uint32_t* firsts = graph.firsts + first;
    const std::uint32_t* seconds = graph.seconds + first;
    std::int8_t ends[2][bond_group] = {};
    for (size_t k = 0; k < lesser(bond_group, graph.scattered - first); ++k) {
      ends[0][k] = values[firsts[k]];
      ends[1][k] = values[seconds[k]];
    }
    for (std::uint64_t bonds = next_bonds(ends[0], ends[1]); bonds != 0; bonds &= bonds - 1) {
      const int k = __builtin_ctzll(bonds);
      unite(firsts[k], seconds[k], parents);
    }
  }
}

void toss(size_t units, std::uint32_t a, std::uint32_t b, std::int8_t* coins) {
  for (size_t i = 0; i < units; i += Bytes::size) {
    store(coins + i, xsimd::bitwise_cast<std::int8_t>(words_from(a, b, i / 4)));
  }
}

void flip(size_t units, const std::uint32_t* parents, std::int8_t* coins, std::int8_t off,
          std::int8_t* values) {
  size_t unit = 0;
  for (; unit + 8 <= units; unit += 8) {
    WIDROW_UNROLL
    for (size_t k = 0; k < 8; ++k) coins[unit + k] = coins[parents[unit + k]];
  }
  for (; unit < units; ++unit) coins[unit] = coins[parents[unit]];
  const Bytes toggle(static_cast<std::int8_t>(off ^ 1));
  for (size_t i = 0; i < units; i += Bytes::size) {
    const Bytes now = load(values + i);
    store(values + i, xsimd::select(load(coins + i) < Bytes(0), now ^ toggle, now));
  }
}

}  // namespace

WIDROW_KERNEL_TABLE(SpinClusters) = {.join = join, .toss = toss, .flip = flip};

}  // namespace widrow::kernels
