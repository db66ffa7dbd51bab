#include "models/inverse_ising/kernels/strip.hpp"

#include "simd/simd.hpp"

namespace widrow::kernels {
namespace {

constexpr size_t strip_vectors = Strips::width / lanes<float>;

void gather_strip(const Lists& lists, const float* table, float* rows) {
  for (size_t r = 0; r < lists.rows; ++r, rows += Strips::width) {
    Vec<float> sums[strip_vectors];
    WIDROW_UNROLL
    for (size_t v = 0; v < strip_vectors; ++v) sums[v] = Vec<float>(0);
    for (size_t k = lists.starts[r], end = lists.starts[r + 1]; k < end; ++k) {
      const float* from = table + lists.units[k] * Strips::width;
      WIDROW_UNROLL
      for (size_t v = 0; v < strip_vectors; ++v) sums[v] += load(from + v * lanes<float>);
    }
    WIDROW_UNROLL
    for (size_t v = 0; v < strip_vectors; ++v) store(rows + v * lanes<float>, sums[v]);
  }
}

void scatter_strip(const Lists& lists, const float* weights, const float* rows, float* table) {
  const std::uint32_t* units = lists.units;
  for (size_t r = 0; r < lists.rows; ++r, rows += Strips::width) {
    // A little is added and taken away, since subnormal products are slow.
    const Vec<float> little(0x1p-40F);
    const Vec<float> weight(weights[r]);
    Vec<float> terms[strip_vectors];
    WIDROW_UNROLL
    for (size_t v = 0; v < strip_vectors; ++v)
      terms[v] = (load(rows + v * lanes<float>) + little) - little;
    for (size_t k = lists.starts[r], end = lists.starts[r + 1]; k < end; ++k) {
      float* to = table + units[k] * Strips::width;
      WIDROW_UNROLL
      for (size_t v = 0; v < strip_vectors; ++v)
        store(to + v * lanes<float>, fused(weight, terms[v], load(to + v * lanes<float>)));
    }
  }
}

}  // namespace

WIDROW_KERNEL_TABLE(Strips) = {.gather = gather_strip, .scatter = scatter_strip};

}  // namespace widrow::kernels
