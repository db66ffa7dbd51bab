#include "models/perceptron/sparse.hpp"

#include "platform/pace.hpp"

namespace widrow::detail {

template <class T>
bool SparseUnits<T>::learn(const kernels::Sequence<T>& sequence,
                           const typename kernels::Perceptron<T>::Rule& rule,
                           double* mistakes) const {
  const std::size_t n = units_.outputs;
  Scratch scratch;
  const auto biases_at = [&](T* weights) {
    return Biases<T>{weights + units_.inputs, units_.stride, sequence.bias};
  };
  const SparseLayer<T> layer(answering_, biases_at(units_.weights), patterns_.rest, scratch);
  const SparseLayer<T> delays =
      rule.delays == nullptr
          ? layer
          : SparseLayer<T>({rule.delays, n, units_.stride, true}, biases_at(rule.delays),
                           patterns_.rest, scratch, false);
  T* sums = scratch.take<T>(padded<T>(n));
  T* room = scratch.take<T>(n);
  T* steps = scratch.take<T>(padded<T>(n));
  std::fill_n(steps, padded<T>(n), T(0));
  const auto decide = kernels::use<kernels::Perceptron<T>>().decide;
  bool finite = true;
  const std::size_t width = 1 + patterns_.rows.starts[targets_.rows] / targets_.rows;
  paced(sequence.count, width * n, [&](std::size_t t) {
    const std::size_t row = sequence.order[t];
    const SparsePattern<T> pattern = patterns_[row];
    const auto later = [&](std::size_t lead) {
      return sequence.order[std::min(t + lead, sequence.count - 1)];
    };
    prefetch(patterns_.rows.starts + later(6), 1);
    prefetch(patterns_.rows[later(2)]);
    if (!targets_.sparse) prefetch(targets_[later(2)], n);
    const auto weight = static_cast<T>(targets_.weight(row));
    layer.sums(pattern, sums);
    finite &= decide(n, sums, targets_.whole(row, room), weight, rule, mistakes, steps);
    if (std::all_of(steps, steps + n, [](T direction) { return direction == 0; })) return;
    for (std::size_t j = 0; j < n; ++j) steps[j] *= sequence.rate * weight;
    if (sequence.rate > 0) {
      layer.add_steps(pattern, steps);
      for (std::size_t j = 0; j < n; ++j) steps[j] *= static_cast<T>(t);
      if (rule.delays != nullptr) delays.add_steps(pattern, steps);
    }
    std::fill_n(steps, n, T(0));
  });
  layer.settle();
  if (rule.delays != nullptr) delays.settle();
  if (answering_.by_output || sequence.rate == 0) return finite;
  const auto copy_back = [&](std::size_t first, std::size_t end) {
    const std::size_t pitch = answering_.stride;
    T* from = answering_.values + first * pitch;
    // Vectors reach into the next inputs' weights, where they turn -0 to 0. So must narrower ones.
    if (pitch < padded<T>(1))
      std::for_each(from, from + (end - first) * pitch, [](T& w) { w += 0; });
    dense<T>().transpose(from, pitch, end - first, n, units_.weights + first, units_.stride);
  };
  paced_ranges(units_.inputs, copy_back, padded<T>(1 + Pace::elements / n));
  return finite;
}

template class SparseUnits<float>;
template class SparseUnits<double>;

}  // namespace widrow::detail
