#include "models/inverse_ising/kernels/walk.hpp"

#include "simd/elementary.hpp"
#include "simd/keyed_word.hpp"

namespace widrow::kernels {
namespace {

using Floats = Vec<float>;
using LaneWords = Vec<std::uint32_t>;
constexpr size_t walk_lanes = lanes<float>;

/// ln(a / b), to 1e-6, for positive normal numbers. Their bits tell a power of two that brings b
/// within a factor 1.5 of a, and what is left is 2 atanh((a - b) / (a + b)), by its series.
WIDROW_INLINE Floats log_ratio(Floats a, Floats b) {
  using Wholes = Vec<std::int32_t>;
  const auto bits = [](Floats x) { return xsimd::bitwise_cast<std::int32_t>(x); };
  const Wholes twos = (bits(a) - bits(b) + Wholes(1 << 22)) >> 23;
  const Floats near = xsimd::bitwise_cast<float>(bits(b) + (twos << 23));
  const Floats s = (a - near) / (a + near);
  const Floats square = s * s;
  constexpr float series[] = {2, 2.F / 3, 2.F / 5, 2.F / 7};
  return fused(polynomial(series, square, square * square), s,
               xsimd::to_float(twos) * Floats(0.69314718F));
}

/// ln(u / (1 - u)), which a flip's gain exceeds with just the chance of Gibbs sampling.
WIDROW_INLINE void draw_logistic(float* noise, size_t n, std::uint32_t key_a, std::uint32_t key_b) {
  constexpr std::uint32_t steps[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  const auto share = [](LaneWords word) {
    return xsimd::to_float(xsimd::bitwise_cast<std::int32_t>(word >> 1)) + Floats(0.5F);
  };
  LaneWords index = load(steps);
  for (size_t i = 0; i < n; i += walk_lanes, index += LaneWords(walk_lanes)) {
    const LaneWords word = keyed_word(LaneWords(key_a), LaneWords(key_b), index);
    store(noise + i, log_ratio(share(word), share(~word)));
  }
}

/// Most tries flip nothing, so a vector of units is tried at once, and again after each flip.
template <bool lifted>
WIDROW_INLINE void try_units(Walk& walk, size_t begin, size_t end) {
  float* fields = walk.fields;
  const float* weights = walk.weights;
  const float* lifts = walk.lifts;
  const size_t units = walk.units;
  const size_t stride = walk.stride;
  size_t level = walk.level;
  for (size_t first = begin; first < end; first += walk_lanes) {
    const Floats signs = load(walk.signs + first);
    const Floats noise = load(walk.noise + first) * signs;
    const Mask<float> idle = signs > Floats(0);
    const std::uint64_t rising = idle.mask();
    Floats own = load(fields + first);
    std::uint64_t untried = (std::uint64_t{1} << lesser(walk_lanes, end - first)) - 1;
    for (;;) {
      Floats bar = noise;
      if constexpr (lifted)
        bar -= xsimd::select(idle, Floats(lifts[level + 1]), Floats(lifts[level]));
      const std::uint64_t flips = ~((own > bar).mask() ^ rising) & untried;
      if (flips == 0) break;
      untried &= ~(flips ^ (flips - 1));
      const size_t lane = static_cast<unsigned>(__builtin_ctzll(flips));
      const float* row = weights + (first + lane) * stride;
      const Floats sign(walk.signs[first + lane]);
      walk.signs[first + lane] *= -1;
      // The next try waits for these two, so they do not go through memory.
      own = fused(sign, load(row + first), own);
      if constexpr (lifted) level += 2 * (rising >> lane & 1) - 1;
      for (size_t i = 0; i < units; i += line<float>) {
        WIDROW_UNROLL
        for (size_t k = 0; k < line<float>; k += walk_lanes)
          store(fields + i + k, fused(sign, load(row + i + k), load(fields + i + k)));
      }
    }
  }
  walk.level = level;
}

void sweep_walk(Walk& walk, std::uint32_t key_a, std::uint32_t key_b) {
  draw_logistic(walk.noise, walk.units, key_a, key_b);
  try_units<true>(walk, walk.first, walk.visible);
  try_units<true>(walk, 0, walk.first);
  try_units<false>(walk, walk.visible, walk.units);
}

Walking::Rates walk_rates(const Walk& walk, float above, float below) {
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
  });
  return {up.total(), down.total()};
}

void pack_walk(const Walk& walk, std::uint32_t* bits) {
  for (size_t i = 0; i < walk.units; i += walk_lanes)
    bits[i / 32] |= static_cast<std::uint32_t>((load(walk.signs + i) < Floats(0)).mask()) << i % 32;
}

}  // namespace

WIDROW_KERNEL_TABLE(Walking) = {.sweep = sweep_walk, .rates = walk_rates, .pack = pack_walk};

}  // namespace widrow::kernels
