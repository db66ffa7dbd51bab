// Layered networks: the forward pass, back-propagation over a batch, and online learning.
//
// Every row of weights, activations or error signals starts a cache line and is followed by
// zeros up to the next. An error signal is the negative gradient of the loss at a unit's sum.
#pragma once

#include <cstddef>
#include <cstdint>

#include "models/mlp/kernels/optimizers.hpp"

namespace widrow::kernels {

enum class Unit : std::uint8_t {
  logistic,
  tanh,
  scaled_tanh,
  relu,
  linear,
  softmax,
  gelu,
  silu,
  softplus
};

struct Layer {
  std::size_t inputs;
  std::size_t outputs;
  std::size_t weights;  ///< Where the weights start among the parameters.
  std::size_t bias;
  std::size_t input_pitch;  ///< `inputs` rounded up to a cache line.
  std::size_t pitch;        ///< Likewise `outputs`.
  /// From one row of weights to the next: its pitch, which a first layer may exceed.
  std::size_t stride;
  std::size_t units_before;  ///< The pitches of the layers below, added up.
  Unit unit;
  /// A row of weights for each output, summed as a dot product. Otherwise a row for each input.
  bool by_output;
};

struct Topology {
  const Layer* layers;
  std::size_t depth;
  bool cross_entropy;
  bool bias;
};

/// Rows in the caller's units, and the map (value - offset) factor, which is null for none.
/// Before it comes `soft_limit`, unless `low` is null.
template <class T>
struct Columns {
  const T* rows;
  const T* offset;
  const T* factor;
  const T* low;
  const T* high;
  T tail;
};

template <class T>
struct Dataset {
  Columns<T> x;
  Columns<T> y;
  const T* weights;  ///< Null for 1.
  T weight_factor;
};

/// The activations or error signals of `rows` patterns, a matrix for each layer.
template <class T>
struct Block {
  T* values;
  std::size_t rows;
  std::size_t first = 0;  ///< The row that a call starts at.
  /// Beside activations, and laid out as they are: the derivatives of smooth units, or null.
  T* slopes = nullptr;
};

template <class T>
struct Mlp {
  /// The scaled inputs of rows order[0], order[1], ..., or of the first rows if `order` is null.
  void (*gather)(const Layer& first, const Columns<T>& x, const std::uint32_t* order,
                 std::size_t rows, T* to);
  /// Fills in the first `layers` layers: the hidden activations, and the output layer's sums. `x`
  /// must be as `gather` leaves it if the first layer is by_output. If it is null, that
  /// layer's sums are there already.
  void (*forward)(const Topology& net, std::size_t layers, const T* parameters, const T* x,
                  std::size_t x_row, std::size_t rows, Block<T> units, T* work);
  /// The output layer's activations, or with `raw` its sums, as unpadded rows.
  void (*respond)(const Topology& net, Block<T> units, std::size_t rows, bool raw, T* y);
  /// Each row's weighted loss, and the output layer's error signals times `factor`. `signals`
  /// needs room for one more layer as wide as the last.
  void (*judge)(const Topology& net, const Dataset<T>& dataset, const std::uint32_t* order,
                std::size_t rows, Block<T> units, T factor, Block<T> signals, T* losses);
  /// Turns the output layer's sums into activations, in place.
  void (*activate)(const Topology& net, Block<T> units, std::size_t rows);
  /// Does that, and starts a Jacobian: for each row of `units`, one row of signals for each output.
  void (*seed)(const Topology& net, Block<T> units, std::size_t rows, Block<T> signals);
  /// The hidden layers' error signals. `repeat` rows of signals share a row of `units`.
  void (*backward)(const Topology& net, const T* parameters, Block<T> units, std::size_t rows,
                   std::size_t repeat, Block<T> signals, T* work);
  /// Sets `into`, laid out as the parameters are, to the signals' steps summed in the order of
  /// the rows, or with `add` adds them. Does share `part` of `parts`. If `x` is null, it
  /// leaves out the first layer's weights.
  void (*accumulate)(const Topology& net, const T* x, Block<T> units, Block<T> signals,
                     std::size_t rows, T* into, bool add, std::size_t part, std::size_t parts,
                     T* work);
};

/// The most patterns that online learning takes together.
constexpr std::size_t online_block = 24;
constexpr std::size_t most_slices = 8;

/// What a long kernel call may ask of its caller. Both functions throw if the call should stop.
struct Host {
  void (*pace)();
  /// Runs `body(context, k)` for each k < parts, in any order and perhaps across threads.
  void (*spread)(std::size_t parts, double work, void (*body)(void*, std::size_t), void* context);
  /// The ranges of its inputs that the first layer is cut into, as parts. It sets the order of the
  /// sums, so it must not depend on the threads.
  std::size_t slices;
};

/// A weight that must keep its value.
template <class T>
struct Held {
  std::uint32_t place;
  std::uint32_t input;
  std::uint32_t output;
  T value;
  T shadow[2];  ///< What learning in blocks has made of it meanwhile, and of its velocity.
};

/// A few held weights are put back after each step. Many are masked out of it.
template <class T>
struct Holds {
  const T* free;   ///< Laid out as the parameters are: 1, or 0 for a held weight.
  Held<T>* first;  ///< Those of the first layer, or null if they are many.
  std::size_t first_count;
  Held<T>* above;  ///< Likewise those of the others.
  std::size_t above_count;
  /// If the first layer's are many: for each of its cache lines, a bit for each free weight.
  const std::uint32_t* marks;
  T* row;  ///< Room for a row of inputs.
};

template <class T>
struct OnlineBackprop {
  /// One step a pattern. Returns the sum of the weighted losses, each taken before its step.
  /// `momentum` is null for the plain rule, and `holds` if all weights are free. `work` has room
  /// for four rows of all units, and for 2 online_block times this: the first layer's input_pitch
  /// and stride, and for each slice that stride and two cache lines.
  double (*learn)(const Topology& net, T* parameters, const Dataset<T>& dataset,
                  const std::uint32_t* order, std::size_t rows, T rate, const Momentum<T>* momentum,
                  const Holds<T>* holds, T* work, const Host& host);
};

}  // namespace widrow::kernels
