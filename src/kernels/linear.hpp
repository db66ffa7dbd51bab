// One layer of linear units: its sums, and the online Widrow-Hoff rule.
#pragma once

#include <cstddef>
#include <cstdint>

namespace widrow::kernels {

/// Unit j has its weights at weights + j * stride, and its bias right after them. Its sum is the
/// dot product in PartialSums' order, plus the bias.
template <class T>
struct Units {
  T* weights;
  std::size_t inputs;
  std::size_t outputs;
  std::size_t stride;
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

/// A lesson's patterns, gathered for the blocked rule. Over a block that starts from W,
/// W_t x_t = W x_t + sum_{s<t} step_s (x_s . x_t), so all but a short pass is matrix products.
template <class T>
struct Blocks {
  const T* x;  ///< (count, inputs), in the lesson's order, with the bias's input if there is one
  std::size_t x_row;
  std::size_t inputs;
  std::size_t size;  ///< Patterns a block.
  const T* grams;    ///< (count, size): each pattern's dot products with those of its block
};

template <class T>
struct Linear {
  /// The widest strip of outputs that `learn_blocks` works on.
  static constexpr std::size_t strip = 256 / sizeof(T);

  /// out (rows, outputs) for x (rows, inputs).
  void (*sums)(const Units<const T>& units, const T* x, T* out, std::size_t rows);
  /// Adds each output's weighted squared errors to `squares`. `work` holds inputs + outputs.
  void (*learn_units)(const Units<T>& units, const Sequence<T>& lesson, T* squares, T* work);
  /// The same for `outputs` columns of w (inputs, ...), whose rows are padded to cache lines, as
  /// is `squares`. `work` holds (inputs + size) strip + outputs.
  void (*learn_blocks)(T* w, std::size_t w_row, std::size_t outputs, const Sequence<T>& lesson,
                       const Blocks<T>& blocks, T* squares, T* work);
};

}  // namespace widrow::kernels
