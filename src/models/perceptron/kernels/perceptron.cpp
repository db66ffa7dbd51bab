#include "models/perceptron/kernels/perceptron.hpp"

#include "simd/presentation.hpp"

namespace widrow::kernels {
namespace {

/// Counts a pattern's mistakes, and calls `move(unit, direction)` for each.
template <class T, class Move>
WIDROW_INLINE void correct(size_t outputs, const T* sums, const T* y, T weight,
                           const typename Perceptron<T>::Rule& rule, double* mistakes,
                           const Move& move) {
  if (!rule.rivals) {
    for (size_t j = 0; j < outputs; ++j) {
      // Arithmetic, since a branch on the target would be mispredicted half the time.
      const T direction = 2 * static_cast<T>(y[j] > 0) - 1;
      if ((sums[j] > direction * rule.margin) == (y[j] > 0)) continue;
      mistakes[j] += weight;
      move(j, direction);
    }
    return;
  }
  size_t target = 0;
  for (size_t j = 0; j < outputs; ++j) target += j * static_cast<size_t>(y[j] > 0);
  size_t rival = target == 0 ? 1 : 0;
  T best = sums[rival];
  for (size_t j = 0; j < outputs; ++j) best = j != target && sums[j] > best ? sums[j] : best;
  if (sums[target] - best > rule.margin) return;
  for (size_t j = outputs; j-- > 0;) rival = ((j != target) & (sums[j] == best)) ? j : rival;
  mistakes[0] += weight;
  move(target, 1);
  move(rival, -1);
}

template <class T>
WIDROW_FLAT bool decide(size_t outputs, const T* sums, const T* y, T weight,
                        const typename Perceptron<T>::Rule& rule, double* mistakes, T* directions) {
  bool finite = true;
  for (size_t j = 0; j < outputs; ++j) finite &= __builtin_isfinite(sums[j]) != 0;
  correct<T>(outputs, sums, y, weight, rule, mistakes,
             [=](size_t j, T direction) { directions[j] = direction; });
  return finite;
}

template <class T>
WIDROW_FLAT bool learn(const Units<T>& units, const Sequence<T>& patterns,
                       const typename Perceptron<T>::Rule& rule, double* mistakes, T* work) {
  bool finite = true;
  const Units<T> u = units;
  const Sequence<T> sequence = patterns;
  T* const sums = work + 2 * u.stride;
  present(u, sequence, work, [&](size_t t, const Shown<T>& now) {
    // The units that were read last come first, while they are still in the nearest cache.
    activate<1, most_dots<T>>(u, now.x, now.n, now.ahead, sums, t % 2 != 0);
    const T weight = now.weight;
    const auto move = [&](size_t j, T direction) {
      const T step = direction * sequence.rate * weight;
      if (step == 0) return;
      const Stimulus<T> stimulus(now.x, u.inputs, sequence.bias);
      stimulus.add_to(u.weights + j * u.stride, step);
      if (rule.delays == nullptr) return;
      stimulus.add_to(rule.delays + j * u.stride, step * static_cast<T>(rule.patterns_before + t));
    };
    for (size_t j = 0; j < u.outputs; ++j) finite &= __builtin_isfinite(sums[j]) != 0;
    correct<T>(u.outputs, sums, now.y, weight, rule, mistakes, move);
  });
  return finite;
}

template <class T>
void average(T* __restrict mean, double share, const T* __restrict last, T* __restrict delays,
             double patterns, size_t size) {
  for (size_t first = 0; first < size; first += line<T>) {
    for (size_t k = 0; k < line<T>; ++k) {
      const size_t i = first + k;
      mean[i] += static_cast<T>(share * (last[i] - delays[i] / patterns - mean[i]));
      delays[i] = 0;
    }
  }
}

template <class T>
constexpr Perceptron<T> perceptron{learn<T>, decide<T>, average<T>};

}  // namespace

WIDROW_KERNEL_TABLE(Perceptron<float>) = perceptron<float>;
WIDROW_KERNEL_TABLE(Perceptron<double>) = perceptron<double>;

}  // namespace widrow::kernels
