// One layer of linear units: its sums, and the online Widrow-Hoff rule.
#pragma once

#include <cstddef>
#include <cstdint>

namespace widrow::kernels {

/// Unit j has its weights at weights + j * stride, then its bias, then zeros to the end of a cache
/// line. Its sum is the dot product in PartialSums' order, plus the bias.
template <class T>
struct Units {
  T* weights;
  std::size_t inputs;
  std::size_t outputs;
  std::size_t stride;
};

template <class T>
struct Patterns {
  const T* x;  ///< (rows, inputs)
  std::size_t rows;
  const T* offset = nullptr;  ///< With `factor`, as in Dense::standardize; null to take x as it is.
  const T* factor = nullptr;
  /// As in Limits::apply, and before the rest; null for none. Not for `column_sums`.
  const T* low = nullptr;
  const T* high = nullptr;
  T tail = 0;
};

/// Rows order[0], ..., order[count - 1] of the training data, to be presented in turn.
template <class T>
struct Sequence {
  const T* x;
  const T* y;
  std::size_t y_row;
  const T* weights;  ///< Of the rows; null for ones.
  const std::uint32_t* order;
  std::size_t count;
  const T* offset;  ///< With `factor`, as in Dense::standardize; null to take x as it is.
  const T* factor;
  T rate;
  bool bias;
};

/// A sequence's patterns, gathered for the blocked rule. Over a block that starts from W,
/// W_t x_t = W x_t + sum_{s<t} step_s (x_s . x_t), so all but a short pass is matrix products.
template <class T>
struct Blocks {
  const T* x;  ///< (count, inputs), in the sequence's order, with the bias's input if there is one
  std::size_t x_row;
  std::size_t inputs;
  std::size_t size;  ///< Patterns a block.
  const T*
      grams;  ///< (count, size): each pattern's dot products with the earlier ones of its block
};

template <class T>
struct Linear {
  /// The widest strip of outputs that `learn_blocks` works on.
  static constexpr std::size_t strip = 256 / sizeof(T);
  /// The most outputs of `column_sums`, and the elements of its `work`.
  static constexpr std::size_t column_outputs = 32;
  static constexpr std::size_t column_work = (5 * column_outputs + 16) * 1024 / sizeof(T);

  /// out (rows, outputs). `work` holds four rows of units; it may be null for one output and no
  /// offsets.
  void (*sums)(const Units<const T>& units, const Patterns<T>& patterns, T* out, T* work);
  /// The same bits, for patterns whose columns lie `stride` apart.
  void (*column_sums)(const Units<const T>& units, const Patterns<T>& patterns, std::size_t stride,
                      T* out, T* work);
  /// Adds each output's weighted squared errors to `squares`. `work` holds 2 (stride + outputs).
  void (*learn_units)(const Units<T>& units, const Sequence<T>& sequence, T* squares, T* work);
  /// The same for `outputs` columns of w (inputs, ...), whose rows are padded to cache lines, as
  /// is `squares`. `work` holds (inputs + size) strip + outputs.
  void (*learn_blocks)(T* w, std::size_t w_row, std::size_t outputs, const Sequence<T>& sequence,
                       const Blocks<T>& blocks, T* squares, T* work);
};

}  // namespace widrow::kernels
