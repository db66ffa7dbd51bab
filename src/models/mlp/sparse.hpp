// A network's first layer on sparse rows. The layers above it do not know the difference.
#pragma once

#include "models/mlp/kernels/optimizers.hpp"
#include "models/mlp/mlp.hpp"

namespace widrow::detail {

/// Calls `body(units, first, rows)` on blocks of the sparse "X", across threads, with what
/// Mlp::forward gives for them.
template <class T>
void forward_sparse(const Mlp<T>& net, const View& x, bool hidden_only,
                    FunctionRef<void(kernels::Block<T>, std::size_t, std::size_t)> body);

/// The first layer through one epoch of "sgd". Momentum and decay move every weight at every step,
/// but linearly, so an input's weights make up for all the steps they missed when it next occurs.
template <class T>
class LazyLayer {
 public:
  /// Whether the network can learn so from these patterns.
  static bool suits(const Mlp<T>& net, const SparsePatterns<T>& patterns);

  /// For at most so many steps.
  LazyLayer(Mlp<T>& net, const SparsePatterns<T>& patterns, const kernels::Momentum<T>& rule,
            std::size_t steps, Scratch& scratch);

  /// The layer, with the weights that these rows meet up to date.
  const SparseLayer<T>& ready_for(std::span<const std::uint32_t> rows);
  /// One step for those rows, whose error signals lie a pitch apart.
  void step(std::span<const std::uint32_t> rows, const T* signals);
  /// Brings all weights up to date.
  void finish();

 private:
  /// The change that brings an input's weights up to date, which they are then taken to be.
  const T* overdue(std::size_t input) {
    return changes_ + 4 * (now_ - std::exchange(done_[input], now_));
  }
  void prefetch_input(std::size_t input) const;

  const kernels::Layer* layer_;
  const SparsePatterns<T>* patterns_;
  SparseLayer<T> weights_;
  std::optional<SparseLayer<T>> velocities_;
  kernels::Coasting<T> coasting_;
  T* room_;
  /// For each number of steps k, M^k less the identity, as kernels/drift.hpp has it. Null for the
  /// plain rule without a mask.
  T* changes_ = nullptr;
  std::uint32_t* done_ = nullptr;  ///< The steps that each input's weights have taken.
  std::uint32_t now_ = 0;
};

}  // namespace widrow::detail
