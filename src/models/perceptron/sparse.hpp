#pragma once

#include "models/linear/sparse_layer.hpp"
#include "models/perceptron/kernels/perceptron.hpp"

namespace widrow::detail {

/// kernels::Perceptron::learn for sparse patterns, which stand in for the sequence's x. `targets`
/// stand in for its y.
template <class T>
bool learn_from_sparse(const kernels::Units<T>& units, const kernels::Sequence<T>& sequence,
                       const SparsePatterns<T>& patterns, const WeightedRows<T>& targets,
                       const typename kernels::Perceptron<T>::Rule& rule, double* mistakes);

}  // namespace widrow::detail
