#pragma once

#include "models/linear/sparse_layer.hpp"
#include "models/perceptron/kernels/perceptron.hpp"

namespace widrow::detail {

/// kernels::Perceptron::learn for sparse patterns, which stand in for the sequence's x. `targets`
/// stand in for its y. While it is in use, nothing else may change the units.
template <class T>
class SparseUnits {
 public:
  SparseUnits(const kernels::Units<T>& units, const SparsePatterns<T>& patterns,
              const WeightedRows<T>& targets, Scratch& scratch)
      : units_(units),
        patterns_(patterns),
        targets_(targets),
        answering_(answering<T>({units.weights, units.outputs, units.stride, true}, units.inputs,
                                patterns.rows.starts[targets.rows], scratch)) {}

  bool learn(const kernels::Sequence<T>& sequence,
             const typename kernels::Perceptron<T>::Rule& rule, double* mistakes) const;

 private:
  kernels::Units<T> units_;
  SparsePatterns<T> patterns_;
  WeightedRows<T> targets_;
  kernels::Weights<T> answering_;  ///< If it is a copy, it learns, and the units follow each pass.
};

}  // namespace widrow::detail
