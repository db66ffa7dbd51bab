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
  template <class Visit>
  void for_inputs(std::span<const std::uint32_t> rows, const Visit& visit) const;
  void catch_up(std::size_t input);
  void hold(std::size_t input);

  const kernels::Layer* layer_;
  const SparsePatterns<T>* patterns_;
  SparseLayer<T> weights_;
  std::optional<SparseLayer<T>> velocities_;
  T reach_;  ///< What a weight gains of a step at once.
  T* room_;
  /// For each number of steps k, M^k less the identity, as kernels/drift.hpp has it. Null for the
  /// plain rule.
  T* changes_ = nullptr;
  std::uint32_t* done_ = nullptr;  ///< The steps that each input's weights have taken.
  std::uint32_t now_ = 0;
  /// With a mask on this layer: where each input's held weights start in `held_`.
  Buffer<std::uint32_t> held_starts_;
  Buffer<std::pair<std::uint32_t, T>> held_;
};

}  // namespace widrow::detail
