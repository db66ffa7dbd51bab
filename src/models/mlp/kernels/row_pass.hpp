// What a simulation asks of a network: one pattern's outputs, with the bits of a block, and
// derivatives.
#pragma once

#include "models/mlp/kernels/mlp.hpp"

namespace widrow::kernels {

/// The most rows of a Jacobian that go back through the layers together. So many repay packing the
/// weights for a product, and stay in the second-level cache.
constexpr std::size_t jacobian_rows_together = 192;
/// A first layer of more inputs takes a Jacobian's rows back by a Product, which is quicker for a
/// block of patterns though slower for one. It sets the order of the sums.
constexpr std::size_t jacobian_few_inputs = 32;

/// A network between its two maps, and the inputs that it is shown.
template <class T>
struct Query {
  const Layer* first;
  const Layer* last;
  const T* parameters;
  const T* y_offset;
  const T* y_factor;  ///< Null if the outputs have no map.
  Columns<T> x;
};

template <class T>
struct RowPass {
  /// One pattern's outputs in the caller's units, or with `raw` the output layer's sums, to `y`
  /// unless that is null. False, with `y` untouched, if an input or an output is not finite. `work`
  /// has room for a row of all units, one of their slopes, and one of the inputs.
  bool (*answer)(const Query<T>& query, bool raw, T* work, T* y);
  /// The derivatives (rows, outputs, inputs) of the patterns whose activations are `units`, as a
  /// block or `answer` leaves them. `x_slopes` are those of the input map, (rows, inputs), or null.
  /// `room` holds two rows of all units and one of the inputs, for each row that goes together,
  /// and with many inputs a Product's work. False if a derivative is not finite.
  bool (*jacobian)(const Query<T>& query, const Block<T>& units, const T* x_slopes, T* room,
                   T* derivatives);
};

}  // namespace widrow::kernels
