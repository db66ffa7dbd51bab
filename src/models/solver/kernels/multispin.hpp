// Multi-spin coding: each read takes one bit of a unit, and counts its frustrated bonds in bit
// planes.
#pragma once

#include <cstddef>
#include <cstdint>

namespace widrow::kernels {

struct Multispin {
  /// A unit's signs fill a line of so many words, whatever vectors this processor has.
  static constexpr std::size_t words = 8;
  static constexpr std::size_t reads = 64 * words;
  /// The planes of an allowance, and of a unit's count of bonds.
  static constexpr std::size_t allowance_planes = 4;
  static constexpr std::size_t most_planes = 12;
  /// A unit's allowances are a line of each plane, which starts at one of so many bytes.
  static constexpr std::size_t windows = 1024;
  static constexpr std::size_t plane_bytes = windows + reads / 8;

  /// Four bonds. One is frustrated where the two units' bits and `opposed` have an odd sum.
  struct Bonds {
    std::uint32_t other[4];
    std::uint32_t opposed[4];
  };
  struct Row {
    std::uint32_t unit;
    std::uint32_t bonds;
    /// The first of its (bonds + 3) / 4 Bonds, which are padded with the unit itself.
    std::size_t first;
  };
  struct Graph {
    const Row* rows;
    std::size_t count;
    const Bonds* bonds;
  };

  /// Each unit in turn flips where its frustrated bonds and its allowance are more than half of its
  /// bonds. `allowances` has the planes for an even number of bonds, then those for an odd.
  void (*sweep)(const Graph& graph, const std::uint8_t* allowances, std::uint64_t key,
                std::uint64_t* spins);
  /// Adds each read's frustrated bonds to 32 planes, of a line each.
  void (*tally)(const Graph& graph, const std::uint64_t* spins, std::uint64_t* planes);
  /// Of 64 lines, exchanges bit j of word w in line i with bit i of word w in line j.
  void (*transpose)(std::uint64_t* lines);
};

}  // namespace widrow::kernels
