// Gibbs sampling of a dense machine, with a bias on the number of units that are active.
#pragma once

#include <cstddef>
#include <cstdint>

namespace widrow::kernels {

/// One chain. Its arrays have `stride` elements, at least a line more than there are units.
struct Walk {
  std::size_t units;
  /// The first so many units make up the level.
  std::size_t visible;
  std::size_t stride;
  /// (units, stride), with a zero diagonal.
  const float* weights;
  /// What the log of the state's weight gains if the unit is active.
  float* fields;
  /// -1 for an active unit, and 1 for the others.
  float* signs;
  float* noise;
  /// lifts[k] is the log of the bias at level k, less that at k - 1. An infinite one is a wall.
  const float* lifts;
  /// The visible units that are active.
  std::size_t level;
  /// The visible unit at which a sweep begins: a multiple of 16.
  std::size_t first;
};

struct Walking {
  /// Sums of the chances of the flips that would raise the level, and that would lower it.
  struct Rates {
    float up;
    float down;
  };

  /// Tries each unit once, in order from `first`. Unit i draws word i of the key.
  void (*sweep)(Walk& walk, std::uint32_t key_a, std::uint32_t key_b);
  /// Under these lifts to the level above and from that below.
  Rates (*rates)(const Walk& walk, float above, float below);
  /// Sets the bits of the active units, in words that hold zeros.
  void (*pack)(const Walk& walk, std::uint32_t* bits);
};

}  // namespace widrow::kernels
