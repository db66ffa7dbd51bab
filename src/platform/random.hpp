// Random streams. docs/random-numbers.md specifies them.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "simd/xoshiro.hpp"

namespace widrow::detail {

/// A seed from the system's entropy. It has 53 bits, so any language's numbers can hold it.
std::uint64_t fresh_seed();
inline std::uint64_t seed_or_fresh(std::optional<std::uint64_t> given) {
  return given ? *given : fresh_seed();
}

/// The seed of part `index` of a job, for parts that need several streams of their own.
std::uint64_t derived_seed(std::uint64_t seed, std::uint64_t index);

struct Stream {
  /// Kernels may run these words in a vector lane, through kernels::next_word.
  std::array<std::uint32_t, 4> state{1, 0, 0, 0};

  Stream() = default;
  Stream(std::uint64_t seed, std::uint64_t index);

  std::uint32_t word() { return kernels::next_word(state.data()); }

  /// Uniform on [0, 1), from the top 53 bits of two words.
  double uniform() {
    const std::uint64_t high = word();
    return static_cast<double>((high << 32 | word()) >> 11) * 0x1p-53;
  }

  /// Uniform on 0 ... n - 1, without bias (Lemire's method).
  std::uint32_t below(std::uint32_t n) {
    for (;;) {
      const std::uint64_t product = std::uint64_t{word()} * n;
      const auto low = static_cast<std::uint32_t>(product);
      if (low >= n || low >= -n % n) return static_cast<std::uint32_t>(product >> 32);
    }
  }

  /// Standard normal, by Marsaglia's polar method; the second value is dropped.
  double normal();

  /// Fills `order` with a random permutation of 0 ... size - 1. It polls.
  void permutation(std::span<std::uint32_t> order);
};

}  // namespace widrow::detail
