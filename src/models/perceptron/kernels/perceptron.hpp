// The perceptron rule, a pattern at a time. A target above 0 means "fire".
#pragma once

#include "simd/linear.hpp"

namespace widrow::kernels {

template <class T>
struct Perceptron {
  struct Rule {
    T margin;
    /// The units compete: on a mistake the target's unit gains and its best rival loses. The
    /// mistake is counted at output 0.
    bool rivals;
    /// Null, or laid out as the weights: it gathers each change times the number of patterns
    /// before it, from which the mean of the weights over a pass follows.
    T* delays;
    std::size_t patterns_before;
  };
  /// Adds the weights of each output's mistakes to `mistakes`, and learns from them unless the
  /// rate is 0. False if a sum overflowed. `work` holds 2 stride + outputs.
  bool (*learn)(const Units<T>& units, const Sequence<T>& sequence, const Rule& rule,
                double* mistakes, T* work);
  /// The same for one pattern's sums, but for the learning: it sets the `directions` of the units
  /// that must move to 1 or -1.
  bool (*decide)(std::size_t outputs, const T* sums, const T* y, T weight, const Rule& rule,
                 double* mistakes, T* directions);
  /// Over a pass of so many `patterns`, the mean of the weights is the `last` of them less delays /
  /// patterns. Moves `mean` by a `share` of the way to that, and clears the delays. `size` is in
  /// whole cache lines.
  void (*average)(T* mean, double share, const T* last, T* delays, double patterns,
                  std::size_t size);
};

}  // namespace widrow::kernels
