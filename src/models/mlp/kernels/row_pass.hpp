// One pattern through a network and back, as a simulation asks. The bits are those of a block.
#pragma once

#include "models/mlp/kernels/mlp.hpp"

namespace widrow::kernels {

/// The rows of a Jacobian that go back through the layers together.
constexpr std::size_t row_pass_outputs = 4;

template <class T>
struct RowPass {
  /// The outputs in the caller's units, or with `raw` the output layer's sums, to `y` unless that
  /// is null. False, with `y` untouched, if an input or an output is not finite. `work` has room
  /// for two rows of all units and one of the inputs.
  bool (*answer)(const Topology& net, const T* parameters, const Columns<T>& x,
                 const Columns<T>& y_map, bool raw, T* work, T* y);
  /// The derivatives of the scaled outputs by the scaled inputs, from the `work` that `answer`
  /// left. `signals` has room for row_pass_outputs rows of all units and of the inputs.
  void (*jacobian)(const Topology& net, const T* parameters, const T* work, T* signals,
                   T* derivatives);
};

}  // namespace widrow::kernels
