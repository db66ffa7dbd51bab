// The steps of Swendsen and Wang's update, for one replica.
#pragma once

#include <cstddef>
#include <cstdint>

namespace widrow::kernels {

/// The slots of one word of bits. Arrays by unit have room for this many more than there are units.
constexpr std::size_t bond_group = 64;

/// The coupled pairs, each in a numbered slot. First come whole diagonals of J, the pairs
/// (i, i + offset), which a vector reads without indices; then the pairs that lie on none of those.
/// Each stretch is padded to whole groups, with slots that have no chance of a bond.
struct BondGraph {
  std::size_t units;
  std::size_t diagonals;
  const std::uint32_t* offsets;  ///< Rising.
  std::size_t scattered;
  const std::uint32_t* firsts;
  const std::uint32_t* seconds;
  /// A bit for each slot whose coupling favours unequal units.
  const std::uint64_t* opposed;
};

struct SpinClusters {
  /// Bonds each satisfied pair whose word under the key (a, b) is below its entry of `chances`.
  /// Each unit's parent is then an earlier unit of its cluster, or itself if it is the first.
  /// `links` is working memory: a bit for each unit, with the room to spare cleared.
  void (*join)(const BondGraph& graph, const std::int8_t* values, const std::uint32_t* chances,
               std::uint32_t a, std::uint32_t b, std::uint64_t* links, std::uint32_t* parents);
  /// Fills `coins` with the bytes of the key's words.
  void (*toss)(std::size_t units, std::uint32_t a, std::uint32_t b, std::int8_t* coins);
  /// Flips each cluster whose first unit has a negative coin.
  void (*flip)(std::size_t units, const std::uint32_t* parents, std::int8_t* coins, std::int8_t off,
               std::int8_t* values);
};

}  // namespace widrow::kernels
