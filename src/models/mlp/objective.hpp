// The loss of a network on rows of data, and its gradient, a block of rows at a time.
#pragma once

#include "models/linear/sparse_layer.hpp"
#include "models/mlp/layout.hpp"
#include "platform/memory.hpp"

namespace widrow::detail {

/// What stands in for a Dataset's x, and perhaps for its y.
template <class T>
struct SparseDataset {
  WeightedRows<T> x;
  WeightedRows<T> y;
  SparsePatterns<T> patterns;
};

/// The first layer's weights in `array`. Its biases count in the sums, but take no steps.
template <class T>
SparseLayer<T> sparse_layer(const Layout<T>& layout, const T* array, const Rest<T>& rest,
                            Scratch& scratch, bool answers = true) {
  const kernels::Layer& layer = layout.first();
  T* values = const_cast<T*>(array);  // NOLINT(*-const-cast): only steps write to it
  return {{values, layer.outputs, layer.stride, layer.by_output},
          {values + layer.bias},
          rest,
          scratch,
          answers};
}

/// Some rows of a data set.
template <class T>
struct Rows {
  kernels::Dataset<T> dataset{};
  std::span<const std::uint32_t> order;
  const SparseDataset<T>* sparse = nullptr;

  [[nodiscard]] Rows part(std::size_t first, std::size_t most) const {
    return {dataset, order.subspan(first, std::min(most, order.size() - first)), sparse};
  }
  /// The same rows with dense targets and, if `inputs`, dense inputs. Any copies lie in `scratch`.
  [[nodiscard]] Rows expanded(bool inputs, Scratch& scratch) const;
  /// The multiply-adds that take one forward.
  [[nodiscard]] std::size_t row_work(const Layout<T>& layout) const {
    if (sparse == nullptr) return layout.size();
    return layout.size() - layout.first_size() + sparse->x.width() * layout.first().pitch;
  }
  /// The sum of the rows' weights.
  [[nodiscard]] double weight() const;
};

/// Losses are sums over rows, each times its weight, with a squared error counted whole. No
/// result depends on the number of threads.
template <class T>
class Objective {
 public:
  /// The rows that go through the network together, at most.
  static constexpr std::size_t block_rows = 384;
  /// Every thread reads all the weights, which only pays with about this many rows for each.
  static constexpr std::size_t thread_rows = 24;

  Objective(const Layout<T>& layout, std::size_t most_rows, bool sparse, Scratch& scratch);

  double loss(const T* parameters, const Rows<T>& rows) {
    return run(parameters, rows, 0, nullptr, false);
  }

  /// Also sets `descent`, whose padding must be zero, to `factor` times the negative gradient of
  /// the cross-entropy or of half the squared error.
  double descend(const T* parameters, const Rows<T>& rows, T factor, T* descent) {
    return run(parameters, rows, factor, descent, false);
  }

  /// The same for a `descent` that is all zeros.
  double descend_onto(const T* parameters, const Rows<T>& rows, T factor, T* descent) {
    return run(parameters, rows, factor, descent, true);
  }

  /// Adds that to the parameters themselves. There must be no more than block_rows rows.
  double step(T* parameters, const Rows<T>& rows, T factor) {
    return run(parameters, rows, factor, parameters, true);
  }

  /// `step` for one dense row, in two halves. The first changes nothing, and returns the loss; or
  /// infinity, if the step is so large that a parameter might overflow.
  double rehearse(const T* parameters, const Rows<T>& row, T factor);
  double take_rehearsed(T* parameters) {
    accumulate(1, parameters, true, 0, 1);
    return losses_[0];
  }

  /// For sparse rows: takes a block of them, and the first layer's error signals for each.
  using Teach = FunctionRef<void(std::span<const std::uint32_t>, const T*)>;
  /// Sets `into` to that descent, or adds it, but leaves the weights of the first layer to
  /// `teach`. For dense rows `first_layer` is null. Without `into` it only finds the loss.
  double through(const SparseLayer<T>* first_layer, Teach teach, const T* parameters,
                 const Rows<T>& rows, T factor, T* into, bool add);

 private:
  double run(const T* parameters, const Rows<T>& rows, T factor, T* into, bool add);
  /// Takes rows of the block, which start at its row `from`, forward and, if `back`, backward.
  void propagate(const SparseLayer<T>* first, const T* parameters, const Rows<T>& rows,
                 std::size_t from, T factor, bool back);
  void accumulate(std::size_t rows, T* into, bool add, std::size_t part, std::size_t parts);

  const Layout<T>* layout_;
  std::size_t block_;
  T* x_;  ///< Null for sparse rows.
  T* units_;
  T* slopes_;
  T* signals_;
  T* losses_;
};

}  // namespace widrow::detail
