#pragma once

#include <widrow/mlp.hpp>

#include "runtime/epochs.hpp"

namespace widrow {

constexpr auto names_of(Activation /*tag*/) {
  return detail::names("logistic", "tanh", "scaled_tanh", "relu", "linear", "softmax", "gelu",
                       "silu", "softplus", "auto");
}
constexpr auto names_of(Loss /*tag*/) { return detail::names("squared", "cross_entropy"); }
constexpr auto names_of(Solver /*tag*/) {
  return detail::names("sgd", "adam", "rprop", "lbfgs", "evolve", "lm", "auto");
}

template <MLPRole role>
void describe(detail::Fields& fields, BasicMLPOptions<role>& options);

namespace detail {

/// The three classes' structs differ only in their defaults, so one network serves all.
template <MLPRole to = MLPRole::paper, MLPRole from>
BasicMLPOptions<to> same_options(const BasicMLPOptions<from>& o) {
  return {o.hidden,
          o.activation,
          o.output,
          o.loss,
          o.solver,
          o.learning_rate,
          o.batch_size,
          o.momentum,
          o.nesterov,
          o.beta1,
          o.beta2,
          o.epsilon,
          o.weight_decay,
          o.mutation_rate,
          o.mutation_size,
          o.n_mutants,
          o.adapt_mutation,
          o.init_range,
          o.fixed,
          o.removed,
          o.validation_fraction,
          o.max_epochs,
          o.tol,
          o.patience,
          o.shuffle,
          o.bias,
          o.scale,
          o.random_state,
          o.n_threads,
          o.class_weight};
}

}  // namespace detail
}  // namespace widrow
