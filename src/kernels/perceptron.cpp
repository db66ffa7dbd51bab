#include "kernels/perceptron.hpp"

#include "kernels/presentation.hpp"

namespace widrow::kernels {
namespace {

template <class T>
bool learn(const Units<T>& u, const Sequence<T>& lesson, const typename Perceptron<T>::Rule& rule,
           double* mistakes, T* work) {
  bool finite = true;
  present(u, lesson, work, [&](size_t t, const T* x, const T* y, T weight, const T* sums) {
    const auto move = [&](size_t j, T direction) {
      const T step = direction * lesson.rate * weight;
      if (step == 0) return;
      const Stimulus<T> stimulus(x, u.inputs, lesson.bias);
      stimulus.add_to(u.weights + j * u.stride, step);
      if (rule.delays == nullptr) return;
      stimulus.add_to(rule.delays + j * u.stride, step * static_cast<T>(rule.patterns_before + t));
    };
    for (size_t j = 0; j < u.outputs; ++j) finite &= __builtin_isfinite(sums[j]) != 0;
    if (!rule.rivals) {
      for (size_t j = 0; j < u.outputs; ++j) {
        // Arithmetic, since a branch on the target would be mispredicted half the time.
        const T direction = 2 * static_cast<T>(y[j] > 0) - 1;
        if ((sums[j] > direction * rule.margin) == (y[j] > 0)) continue;
        mistakes[j] += weight;
        move(j, direction);
      }
      return;
    }
    size_t target = 0;
    for (size_t j = 0; j < u.outputs; ++j) target += j * static_cast<size_t>(y[j] > 0);
    size_t rival = target == 0 ? 1 : 0;
    for (size_t j = 0; j < u.outputs; ++j) rival = j != target && sums[j] > sums[rival] ? j : rival;
    if (sums[target] - sums[rival] > rule.margin) return;
    mistakes[0] += weight;
    move(target, 1);
    move(rival, -1);
  });
  return finite;
}

}  // namespace

WIDROW_KERNEL_TABLE(Perceptron<float>) = {.learn = learn<float>};
WIDROW_KERNEL_TABLE(Perceptron<double>) = {.learn = learn<double>};

}  // namespace widrow::kernels
