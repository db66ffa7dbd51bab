// Many networks of one shape at once, one to a vector lane. Lanes never mix, so a network's
// bits depend on neither its lane nor its neighbours.
#pragma once

#include "models/mlp/kernels/mlp.hpp"

namespace widrow::kernels {

/// Arrays hold `Lanes::width` values, one a network, for each parameter or unit. Parameters
/// are in the users' order: each layer's weights row by row, then its biases if it has them.
template <class T>
struct LaneGroup {
  static constexpr std::size_t most = Mutations::most;

  Topology net;
  std::size_t count;  ///< Parameters of one network.
  /// Each network's data, in the caller's units. `weights` are null for 1.
  const T* x[most];
  const T* y[most];
  const T* weights[most];
  bool shared;  ///< All networks have the same data.
  /// Null, or for each output and then each input an offset, and after those the factors.
  const T* scaling;
  /// Null, or for each input its low limit, and after those the high ones: see `soft_limit`.
  const T* limits;
  T tail;
  T weight_factor[most];
  /// Null, or for each parameter 1 if it may change, else 0.
  const T* free;

  T rate[most];
  T inertia[most];
  T shrink[most];
  bool nesterov;
  bool plain;  ///< No momentum and no weight decay.

  /// Room for one weight, the targets, twice the inputs and thrice all units; and, zeroed, for
  /// `count`.
  T* work;
  T* steps;
};

template <class T>
struct Lanes {
  std::size_t width;
  /// Rows [first, first + rows) of `order`, which holds a row for each network in turn, or is
  /// null for the given order. Adds each network's weighted loss to `losses`. `velocity` may be
  /// null.
  void (*learn)(const LaneGroup<T>& group, T* parameters, T* velocity, const std::uint32_t* order,
                std::size_t first, std::size_t rows, std::size_t batch_size, double* losses);
  /// The losses alone, and in `squares`, unless it is null, the sums of the squared weights.
  void (*judge)(const LaneGroup<T>& group, const T* parameters, std::size_t first, std::size_t rows,
                double* losses, T* squares);
  /// What Stream::permutation gives for each network's stream: its steps for rows [first, end).
  void (*shuffle)(std::uint32_t (*state)[LaneGroup<T>::most], std::size_t first, std::size_t end,
                  std::uint32_t* order);
  /// Copies the parameters of the networks whose `chosen` is not zero.
  void (*adopt)(const T* chosen, const T* from, T* to, std::size_t count);
};

}  // namespace widrow::kernels
