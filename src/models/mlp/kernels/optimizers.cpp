#include "models/mlp/kernels/optimizers.hpp"

#include "models/mlp/kernels/units.hpp"
#include "simd/xoshiro.hpp"

namespace widrow::kernels {
namespace {

template <class T>
void momentum(T* w, const T* step, size_t n, const Momentum<T>& given) {
  const Momentum<T> rule = given;
  for (size_t i = 0; i < n; i += lanes<T>) {
    store(w + i, after_momentum(load(w + i), load(step + i),
                                rule.velocity != 0 ? w + i + rule.velocity : nullptr,
                                Vec<T>(rule.inertia), Vec<T>(rule.shrink), rule.nesterov));
  }
}

template <class T>
void adam(T* w, T* mean, T* square, const T* descent, size_t n, const AdamStep<T>& given) {
  const AdamStep<T> rule = given;
  for (size_t i = 0; i < n; i += lanes<T>) {
    const Vec<T> g = load(descent + i);
    const Vec<T> m = flushed(fused(Vec<T>(rule.beta1), load(mean + i), Vec<T>(1 - rule.beta1) * g));
    const Vec<T> v =
        flushed(fused(Vec<T>(1 - rule.beta2) * g, g, Vec<T>(rule.beta2) * load(square + i)));
    store(mean + i, m);
    store(square + i, v);
    const Vec<T> spread = xsimd::sqrt(v * Vec<T>(rule.correction)) + Vec<T>(rule.epsilon);
    store(w + i, flushed(fused(Vec<T>(rule.rate), m / spread, load(w + i))));
  }
}

/// Sizes grow by 1.2 to at most 50 and shrink by 0.5 to at least 1e-6, as Riedmiller and Braun's
/// do.
template <class T>
void rprop(T* w, T* size, T* last, const T* descent, size_t n, T first_size) {
  const Vec<T> zero(0);
  for (size_t i = 0; i < n; i += lanes<T>) {
    const Vec<T> g = load(descent + i);
    const Vec<T> sign = xsimd::select(g > zero, Vec<T>(1), xsimd::select(g < zero, Vec<T>(-1), g));
    const Vec<T> agreement = sign * load(last + i);
    Vec<T> s = xsimd::select(load(size + i) == zero, Vec<T>(first_size), load(size + i));
    s = xsimd::select(agreement > zero, xsimd::min(s * Vec<T>(1.2), Vec<T>(50)), s);
    s = xsimd::select(agreement < zero, xsimd::max(s * Vec<T>(0.5), Vec<T>(1e-6)), s);
    const Vec<T> move = xsimd::select(agreement < zero, zero, sign);
    store(size + i, s);
    store(last + i, move);
    store(w + i, fused(move, s, load(w + i)));
  }
}

using Words = Vec<std::uint32_t>;

/// The middle of one of 2^23 equal parts of (0, 1), by the word's top bits.
WIDROW_INLINE Vec<float> open_unit(Words word) {
  return xsimd::bitwise_cast<float>((word >> 9) | Words(0x3F800000)) - Vec<float>(1 - 0x1p-24F);
}

/// Box and Muller's transform, with the angle's cosine taken as sin(pi (u - 1/2)).
WIDROW_INLINE Vec<float> normal(Vec<float> logarithm, Words angle) {
  constexpr float series[] = {-1.F / 6, 1.F / 120, -1.F / 5040, 1.F / 362880, -1.F / 39916800};
  const Vec<float> a = (open_unit(angle) - Vec<float>(0.5F)) * Vec<float>(3.14159265F);
  const Vec<float> z = a * a;
  return xsimd::sqrt(logarithm * Vec<float>(-2)) * fused(a * z, polynomial(series, z, z * z), a);
}

/// Each mutation takes three words: one for the geometric gap that leads to it, and two for its
/// size. So does the gap that leads past the end.
template <class T>
void mutate(Mutations& m, size_t streams, const std::uint32_t* places, size_t n, T* w,
            size_t stride) {
  constexpr size_t width = lanes<float>;
  constexpr size_t ahead = 4;  // independent draws, to fill the pipelines
  const Words end(static_cast<std::uint32_t>(n));
  for (size_t first = 0; first < streams; first += width) {
    const size_t count = lesser(width, streams - first);
    Words state[4];
    Words kept[4];
    for (size_t k = 0; k < 4; ++k) kept[k] = state[k] = load(m.state[k] + first);
    alignas(64) std::uint32_t at[ahead][width];
    alignas(64) float change[ahead][width];
    for (size_t s = 0; s < width; ++s) at[0][s] = s < count ? 0 : n + 1;
    for (Words next = load(at[0]); xsimd::any(next <= end);) {
      // Each stage goes over all the draws, so that their long chains of results overlap.
      Words words[ahead][3];
      Words after[ahead][4];
      Vec<float> logs[ahead][2];
      for (size_t d = 0; d < ahead; ++d) {
        WIDROW_UNROLL
        for (size_t k = 0; k < 3; ++k) words[d][k] = next_word(state);
        WIDROW_UNROLL
        for (size_t k = 0; k < 4; ++k) after[d][k] = state[k];
      }
      for (size_t k = 0; k < 2 * ahead; ++k)
        logs[k / 2][k % 2] = log_of_normal(open_unit(words[k / 2][k % 2]));
      for (size_t d = 0; d < ahead; ++d) {
        const Mask<std::uint32_t> live = next <= end;
        WIDROW_UNROLL
        for (size_t k = 0; k < 4; ++k) kept[k] = xsimd::select(live, after[d][k], kept[k]);
        const Vec<float> gap = logs[d][0] * load(m.gap_scale + first);
        const auto skipped =
            xsimd::batch_cast<std::int32_t>(xsimd::min(gap, Vec<float>(0x1.8p30F)));
        const Words place = xsimd::min(next + xsimd::bitwise_cast<std::uint32_t>(skipped), end);
        next = place + Words(1);
        // Past the end, the first place gets a zero: no branch to mispredict.
        const Mask<std::uint32_t> inside = place < end;
        store(at[d], xsimd::select(inside, place, Words(0)));
        store(change[d], xsimd::select(xsimd::batch_bool_cast<float>(inside),
                                       normal(logs[d][1], words[d][2]) * load(m.size + first),
                                       Vec<float>(-0.0F)));
      }
      for (size_t s = 0; s < count; ++s) {
        WIDROW_UNROLL
        for (size_t d = 0; d < ahead; ++d) w[places[at[d][s]] * stride + first + s] += change[d][s];
      }
    }
    for (size_t k = 0; k < 4; ++k) store(m.state[k] + first, kept[k]);
  }
}

template <class T>
constexpr Optimizers<T> optimizers{momentum<T>, adam<T>, rprop<T>, mutate<T>};

}  // namespace

WIDROW_KERNEL_TABLE(Optimizers<float>) = optimizers<float>;
WIDROW_KERNEL_TABLE(Optimizers<double>) = optimizers<double>;

}  // namespace widrow::kernels
