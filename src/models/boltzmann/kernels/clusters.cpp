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

  consteval Runs() {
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

void join(const BondGraph& graph, const std::int8_t* values, const std::uint32_t* chances,
          std::uint32_t a, std::uint32_t b, std::uint32_t* parents) {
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
    label_runs(next_bonds(values + i, values + i + 1), i, parents);
  }
  for (size_t diagonal = rows ? 1 : 0; diagonal < graph.diagonals; ++diagonal) {
    const size_t offset = graph.offsets[diagonal];
    for (size_t first = 0; first + offset < units; first += bond_group) {
      std::uint64_t bonds = next_bonds(values + first, values + first + offset);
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
