#include "models/perceptron/sparse.hpp"

#include "platform/pace.hpp"

namespace widrow::detail {
namespace {

/// A copy of the units with a row for each input, so that a nonzero finds all its weights together.
template <class T>
kernels::Weights<T> by_input(const kernels::Units<T>& units, Scratch& scratch) {
  constexpr std::size_t band = 64;
  const std::size_t pitch = padded<T>(units.outputs);
  T* copy = scratch.take<T>(units.inputs * pitch);
  paced((units.inputs + band - 1) / band, band * pitch, [&](std::size_t k) {
    const std::size_t count = std::min(band, units.inputs - k * band);
    std::fill_n(copy + k * band * pitch, count * pitch, T(0));
    dense<T>().transpose(units.weights + k * band, units.stride, units.outputs, count,
                         copy + k * band * pitch, pitch);
  });
  return {copy, units.outputs, pitch, false};
}

}  // namespace

template <class T>
bool learn_from_sparse(const kernels::Units<T>& units, const kernels::Sequence<T>& sequence,
                       const SparsePatterns<T>& patterns, const WeightedRows<T>& targets,
                       const typename kernels::Perceptron<T>::Rule& rule, double* mistakes) {
  const std::size_t n = units.outputs;
  const std::size_t values = patterns.rows.starts[targets.rows];
  const bool mirrored = n > 2 && values >= units.inputs;  // or the copy would not repay itself
  Scratch scratch;
  const auto layer_at = [&](T* weights, bool answers) {
    return SparseLayer<T>({weights, n, units.stride, true},
                          {weights + units.inputs, units.stride, sequence.bias}, patterns.rest,
                          scratch, answers);
  };
  const SparseLayer<T> layer = layer_at(units.weights, !mirrored);
  const SparseLayer<T> answering =
      !mirrored ? layer
                : SparseLayer<T>(by_input(units, scratch),
                                 {units.weights + units.inputs, units.stride, false}, patterns.rest,
                                 scratch);
  const SparseLayer<T> delays = rule.delays != nullptr ? layer_at(rule.delays, false) : layer;
  T* sums = scratch.take<T>(padded<T>(n));
  T* room = scratch.take<T>(n);
  T* steps = scratch.take<T>(padded<T>(n));
  std::fill_n(steps, padded<T>(n), T(0));
  const auto decide = kernels::use<kernels::Perceptron<T>>().decide;
  bool finite = true;
  paced(sequence.count, (1 + values / targets.rows) * n, [&](std::size_t t) {
    const std::size_t row = sequence.order[t];
    const SparsePattern<T> pattern = patterns[row];
    prefetch(patterns.rows[sequence.order[std::min(t + 2, sequence.count - 1)]]);
    answering.sums(pattern, sums);
    const auto weight = static_cast<T>(targets.weight(row));
    finite &= decide(n, sums, targets.whole(row, room), weight, rule, mistakes, steps);
    if (std::all_of(steps, steps + n, [](T direction) { return direction == 0; })) return;
    for (std::size_t j = 0; j < n; ++j) steps[j] *= sequence.rate * weight;
    if (sequence.rate > 0) {
      layer.add_steps(pattern, steps);
      if (mirrored) answering.add_steps(pattern, steps);
      for (std::size_t j = 0; j < n; ++j) steps[j] *= static_cast<T>(t);
      if (rule.delays != nullptr) delays.add_steps(pattern, steps);
    }
    std::fill_n(steps, n, T(0));
  });
  layer.settle();
  delays.settle();
  return finite;
}

#define WIDROW_INSTANTIATE(T)                                                            \
  template bool learn_from_sparse(const kernels::Units<T>&, const kernels::Sequence<T>&, \
                                  const SparsePatterns<T>&, const WeightedRows<T>&,      \
                                  const kernels::Perceptron<T>::Rule&, double*);
WIDROW_INSTANTIATE(float)
WIDROW_INSTANTIATE(double)
#undef WIDROW_INSTANTIATE

}  // namespace widrow::detail
