#include "platform/random.hpp"

#include <cmath>

#include "platform/errors.hpp"
#include "platform/system.hpp"
#include "platform/threads.hpp"
#include "simd/dense.hpp"
#include "simd/dispatch.hpp"

namespace widrow::detail {
namespace {

/// Output number `n`, counting from 1, of SplitMix64 started at `state`.
std::uint64_t split_mix(std::uint64_t state, std::uint64_t n) {
  std::uint64_t z = state + n * 0x9E3779B97F4A7C15;
  z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9;
  z = (z ^ z >> 27) * 0x94D049BB133111EB;
  return z ^ z >> 31;
}

std::uint64_t key(std::uint64_t seed, std::uint64_t index) {
  return split_mix(split_mix(seed, 1), index + 1);
}

}  // namespace

std::uint64_t fresh_seed() {
  const std::optional<std::uint64_t> bits = os::entropy();
  if (!bits) fail(Failure::io, "the system has no entropy for a seed; set random_state");
  return *bits >> 11;
}

std::uint64_t derived_seed(std::uint64_t seed, std::uint64_t index) {
  return key(seed, index) >> 11;
}

Stream::Stream(std::uint64_t seed, std::uint64_t index) {
  const std::uint64_t start = key(seed, index);
  for (std::size_t half = 0; half < 2; ++half) {
    const std::uint64_t bits = split_mix(start, half + 1);
    state[2 * half] = static_cast<std::uint32_t>(bits);
    state[2 * half + 1] = static_cast<std::uint32_t>(bits >> 32);
  }
}

void Stream::permutation(std::span<std::uint32_t> order) {
  Stream local = *this;  // in registers, which the stores to `order` cannot alias
  if (!order.empty()) order[0] = 0;
  for (std::uint32_t i = 1; i < order.size(); ++i) {
    const std::uint32_t j = local.below(i + 1);
    order[i] = i;
    std::swap(order[i], order[j]);
  }
  *this = local;
}

double Stream::normal() {
  for (;;) {
    const double u = 2 * uniform() - 1;
    const double v = 2 * uniform() - 1;
    const double radius = u * u + v * v;
    if (radius == 0 || radius >= 1) continue;
    double log = 0;
    kernels::use<kernels::Dense<double>>().log(&radius, &log, 1);
    return u * std::sqrt(-2 * log / radius);
  }
}

}  // namespace widrow::detail
