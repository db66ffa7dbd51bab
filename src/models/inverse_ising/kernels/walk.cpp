#include "models/inverse_ising/kernels/walk.hpp"

#include "simd/elementary.hpp"
#include "simd/keyed_word.hpp"

namespace widrow::kernels {
namespace {

using Floats = Vec<float>;
using LaneWords = Vec<std::uint32_t>;
constexpr size_t walk_lanes = lanes<float>;

/// ln(u / (1 - u)), which a flip's gain exceeds with just the chance of Gibbs sampling.
WIDROW_INLINE void draw_logistic(float* noise, size_t n, std::uint32_t key_a, std::uint32_t key_b) {
  constexpr std::uint32_t steps[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  const auto share = [](LaneWords word) {
    return xsimd::to_float(xsimd::bitwise_cast<std::int32_t>(word >> 1)) + Floats(0.5F);
  };
  LaneWords index = load(steps);
  for (size_t i = 0; i < n; i += walk_lanes, index += LaneWords(walk_lanes)) {
    const LaneWords word = keyed_word(LaneWords(key_a), LaneWords(key_b), index);
    store(noise + i, log(share(word) / share(~word)));
  }
}

/// Most tries flip nothing, so a vector of units is tried at once, and again after each flip.
template <bool lifted>
WIDROW_INLINE bool try_units(Walk& walk, size_t begin, size_t end) {
  float* fields = walk.fields;
  const size_t units = walk.units;
  size_t level = walk.level;
  bool moved = false;
  for (size_t first = begin; first < end; first += walk_lanes) {
    const Floats signs = load(walk.signs + first);
    const Floats noise = load(walk.noise + first);
    std::uint64_t untried = (std::uint64_t{1} << lesser(walk_lanes, end - first)) - 1;
    for (;;) {
      Floats gains = load(fields + first);
      if constexpr (lifted) {
        gains += xsimd::select(signs > Floats(0), Floats(walk.lifts[level + 1]),
                               Floats(walk.lifts[level]));
      }
      const std::uint64_t flips = (signs * gains > noise).mask() & untried;
      if (flips == 0) break;
      moved = true;
      untried &= ~(flips ^ (flips - 1));
      const size_t unit = first + __builtin_ctzll(flips);
      const float sign = walk.signs[unit];
      walk.signs[unit] = -sign;
      if constexpr (lifted) level += static_cast<std::ptrdiff_t>(sign);
      const float* row = walk.weights + unit * walk.stride;
      for (size_t i = 0; i < units; i += line<float>) {
        WIDROW_UNROLL
        for (size_t k = 0; k < line<float>; k += walk_lanes)
          store(fields + i + k, fused(Floats(sign), load(row + i + k), load(fields + i + k)));
      }
    }
  }
  walk.level = level;
  return moved;
}

void sweep_walk(Walk& walk, std::uint32_t key_a, std::uint32_t key_b) {
  draw_logistic(walk.noise, walk.units, key_a, key_b);
  try_units<true>(walk, walk.first, walk.visible);
  try_units<true>(walk, 0, walk.first);
  try_units<false>(walk, walk.visible, walk.units);
}

bool descend_walk(Walk& walk) {
  for (size_t i = 0; i < walk.units; i += walk_lanes) store(walk.noise + i, Floats(0));
  return try_units<false>(walk, 0, walk.units);
}

Walking::Rates observe_walk(const Walk& walk, float above, float below, std::uint32_t* bits) {
  PartialSums<float> up;
  PartialSums<float> down;
  for_lines<float>(walk.visible, [&](size_t i, size_t k, auto part) {
    const Floats signs = part.load(walk.signs + i);
    const Mask<float> active = signs < Floats(0);
    const Floats gain =
        signs * (part.load(walk.fields + i) + xsimd::select(active, Floats(below), Floats(above)));
    const Exponential<float> e(xsimd::min(xsimd::max(-gain, Floats(-80)), Floats(80)));
    const Floats rate = Floats(1) / e.plus(1);
    up.parts[k] += xsimd::select(signs > Floats(0), rate, Floats(0));
    down.parts[k] += xsimd::select(active, rate, Floats(0));
    if (i < walk.visible) bits[i / 32] |= static_cast<std::uint32_t>(active.mask()) << i % 32;
  });
  return {up.total(), down.total()};
}

}  // namespace

WIDROW_KERNEL_TABLE(Walking) = {
    .sweep = sweep_walk, .descend = descend_walk, .observe = observe_walk};

}  // namespace widrow::kernels
