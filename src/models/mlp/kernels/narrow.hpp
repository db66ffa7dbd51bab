// Networks of a few hidden units under one output. Each result then waits for the one before, so
// what sets the speed is that nothing on the way leaves the registers. For kernel sources only.
#pragma once

#include "models/mlp/kernels/rows.hpp"

namespace widrow::kernels {
namespace {

template <class T>
WIDROW_INLINE bool narrow(const Topology& net) {
  const Layer* layers = net.layers;
  return net.depth == 2 && !layers[0].by_output && layers[0].outputs <= line<T> &&
         layers[1].outputs == 1 && layers[1].by_output && !is_smooth(layers[0].unit) &&
         !is_smooth(layers[1].unit);
}

/// A hidden layer of at most a cache line of units, whose derivatives follow from their
/// activations.
template <class T>
WIDROW_INLINE bool slim(const Layer& layer) {
  return layer.pitch == line<T> && !layer.by_output && !is_smooth(layer.unit);
}

/// Calls `body` with the vectors that the hidden units fill, as a constant.
template <class T, class Body>
WIDROW_INLINE void with_vectors(const Layer& hidden, const Body& body) {
  with_constant<PartialSums<T>::count>((hidden.outputs + lanes<T> - 1) / lanes<T>, body);
}

template <class T, size_t vectors>
struct Narrow {
  Unit hidden;
  bool half;  ///< The upper half of the one vector holds only padding.
  Vec<T> weights[vectors];
  Vec<T> bias;

  WIDROW_INLINE Narrow(const Topology& net, const T* parameters)
      : hidden(net.layers[0].unit),
        half(vectors == 1 && net.layers[0].outputs <= lanes<T> / 2),
        bias(parameters[net.layers[1].bias]) {
    each([&](size_t v, size_t i) { weights[v] = load(parameters + net.layers[1].weights + i); });
  }

  /// `body(v, i)` for vector v, which starts at unit i.
  template <class Body>
  WIDROW_INLINE static void each(const Body& body) {
    WIDROW_UNROLL
    for (size_t v = 0; v < vectors; ++v) body(v, v * lanes<T>);
  }

  /// Turns the hidden sums `h` into activations. Returns the output's sum, in every lane that holds
  /// a unit. Padding has no weight to the output, so it adds nothing.
  WIDROW_INLINE Vec<T> output_sum(Vec<T>* h) const {
    Vec<T> terms[vectors];
    with_unit(hidden, [&]<class F>(F) {
      each([&](size_t v, size_t /*i*/) {
        h[v] = F::of(h[v]);
        terms[v] = fused(h[v], weights[v], Vec<T>(0));
      });
    });
    Vec<T>* const folded = fold_parts<vectors>(terms);
    return (half ? totals<1, (lanes<T> + 3) / 4>(folded) : totals<1, lanes<T> / 2>(folded)) + bias;
  }
};

}  // namespace
}  // namespace widrow::kernels
