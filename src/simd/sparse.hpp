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

/// Weights that move by momentum and decay.
template <class T>
struct Coasting {
  Weights<T> weights;
  /// These are laid out as the weights are, or null for none.
  T* velocities;
  const T* free;  ///< 0 for a weight that is held.
  T reach;        ///< What a weight gains of a step at once.
};

template <class T>
struct Sparse {
  /// How many values are 0 or not finite, and how many indices are not above the one before.
  std::size_t (*flaws)(const SparseRow<T>& row);
  /// The bits that Dense::dot gives for the whole row.
  T (*dot)(const SparseRow<T>& row, const T* dense);
  /// sums += W row. From three outputs on, both layouts give the same bits.
  void (*add_sums)(const Weights<T>& weights, const SparseRow<T>& row, T* sums);
  /// W += steps row'
  void (*add_steps)(const Weights<T>& weights, const SparseRow<T>& row, const T* steps);
  /// For the weights from one input: adds `change` (2, 2) times each pair of a weight and its
  /// velocity to that pair, and then takes x times the `steps`, unless they are null.
  void (*coast)(const Coasting<T>& layer, std::size_t input, const T* change, T x, const T* steps);
};

}  // namespace widrow::kernels
