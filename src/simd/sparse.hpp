// Sparse rows against dense weights.
#pragma once

#include <cstddef>
#include <cstdint>

namespace widrow::kernels {

template <class T>
struct SparseRow {
  const std::uint32_t* indices;
  const T* values;
  std::size_t count;
};

/// A row of weights for each output, or else for each input. In that case the rows, and the sums
/// and steps that go with them, are followed by zeros to the end of a cache line.
template <class T>
struct Weights {
  T* values;
  std::size_t outputs;
  std::size_t stride;
  bool by_output;
};

template <class T>
struct Sparse {
  /// The bits that Dense::dot gives for the whole row.
  T (*dot)(const SparseRow<T>& row, const T* dense);
  /// sums += W row
  void (*add_sums)(const Weights<T>& weights, const SparseRow<T>& row, T* sums);
  /// W += steps row'
  void (*add_steps)(const Weights<T>& weights, const SparseRow<T>& row, const T* steps);
  /// Adds `change` (2, 2) times each pair of a weight and its velocity to that pair, for the
  /// weights from one input. `velocities` are laid out as the weights are, or null for none.
  void (*coast)(const Weights<T>& weights, std::size_t input, T* velocities, const T* change);
};

}  // namespace widrow::kernels
