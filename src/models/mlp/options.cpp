#include "models/mlp/options.hpp"

#include "runtime/class_weights.hpp"

namespace widrow {

/// One entry of Connections: true, false, 1 or 0.
template <>
struct detail::Codec<std::uint8_t> {
  static bool read(Node node, std::uint8_t& value) {
    const std::uint64_t mark =
        node.boolean() ? std::uint64_t{node.boolean() == true} : node.integer().value_or(2);
    value = static_cast<std::uint8_t>(mark);
    return mark < 2;
  }
  static bool holds(std::uint8_t value, const Range& /*range*/) { return value < 2; }
  static void write(Node node, std::uint8_t value) { node.set_integer(value); }
  static std::string expected(const Range& /*range*/) { return "true or false"; }
};

/// A row of Connections: a list of entries, or text such as "0110", which is far quicker to read.
template <>
bool detail::Codec<std::vector<std::uint8_t>>::read(Node node, std::vector<std::uint8_t>& values) {
  values.clear();
  if (const std::optional<std::string_view> digits = node.string()) {
    values.assign(digits->begin(), digits->end());
    for (std::uint8_t& value : values) value -= '0';
    return holds(values, {});
  }
  return std::ranges::all_of(node.is_list() ? node.items() : std::vector{node}, [&](Node item) {
    return Codec<std::uint8_t>::read(item, values.emplace_back());
  });
}

namespace {

/// An option for which the value `automatic` reads and is written as "auto".
template <class Value>
void or_auto(detail::Fields& fields, std::string_view name, Value& value, const Value& automatic,
             const detail::Range& range) {
  std::variant<Auto, Value> either;
  if (value != automatic) either = value;
  fields(name, either, range);
  value = either.index() == 0 ? automatic : std::get<Value>(either);
}

}  // namespace

template <MLPRole role>
void describe(detail::Fields& fields, BasicMLPOptions<role>& o) {
  using namespace detail;
  constexpr Range fraction{.low = 0, .high = 1, .below_high = true};
  if constexpr (role == MLPRole::paper) {
    fields("hidden", o.hidden, array_extent);
    fields("batch_size", o.batch_size, positive);
    fields("patience", o.patience, positive);
  } else {
    or_auto(fields, "hidden", o.hidden, {automatic_count}, array_extent);
    or_auto(fields, "batch_size", o.batch_size, {automatic_count}, positive);
    or_auto(fields, "patience", o.patience, {automatic_count}, positive);
  }
  fields("activation", o.activation);
  fields("output", o.output);
  fields("loss", o.loss);
  fields("solver", o.solver);
  fields("momentum", o.momentum, fraction);
  fields("nesterov", o.nesterov);
  fields("beta1", o.beta1, fraction);
  fields("beta2", o.beta2, fraction);
  fields("epsilon", o.epsilon, {.low = 1e-30});
  fields("weight_decay", o.weight_decay, non_negative);
  fields("mutation_rate", o.mutation_rate, {.low = 1e-9, .high = 1});
  fields("mutation_size", o.mutation_size, {.low = 1e-30, .high = 1e30});
  fields("n_mutants", o.n_mutants, array_extent);
  fields("adapt_mutation", o.adapt_mutation);
  fields("init_range", o.init_range, {.low = 0, .high = 1e30});
  fields("fixed", o.fixed);
  fields("removed", o.removed);
  fields("validation_fraction", o.validation_fraction, fraction);
  if constexpr (role == MLPRole::classifier) fields("class_weight", o.class_weight, non_negative);
  fields.require(role == MLPRole::classifier || !o.class_weight,
                 "class_weight belongs to MLPClassifier");
  struct {  // all but patience
    LearningRate& learning_rate;
    std::optional<std::size_t>&max_epochs, &n_threads;
    std::optional<double>& tol;
    bool &shuffle, &bias, &scale;
    std::optional<std::uint64_t>& random_state;
  } shared{o.learning_rate, o.max_epochs, o.n_threads, o.tol,
           o.shuffle,       o.bias,       o.scale,     o.random_state};
  describe_shared(fields, shared);

  const auto* each = std::get_if<std::vector<Activation>>(&o.activation);
  fields.require(each == nullptr || each->size() == o.hidden.size(),
                 "activation must be one name, or a list with one for each hidden layer");
  const auto has = [&](Activation unit) {
    return each != nullptr ? std::ranges::count(*each, unit) > 0
                           : std::get<Activation>(o.activation) == unit;
  };
  fields.require(
      role != MLPRole::paper || (!has(Activation::automatic) && o.solver != Solver::automatic),
      R"(only MLPRegressor and MLPClassifier take activation or solver "auto")");
  fields.require(
      o.output != Activation::automatic && (each == nullptr || !has(Activation::automatic)),
      R"("auto" is for all the hidden layers together, not for one of them or the output)");
  fields.require(!has(Activation::softmax),
                 R"(activation cannot be "softmax", which is for the output only)");
  const bool probabilities = o.output == Activation::logistic || o.output == Activation::softmax;
  fields.require(probabilities || o.loss == Loss::squared,
                 R"(loss "cross_entropy" needs output "logistic" or "softmax")");
  fields.require(probabilities || role != MLPRole::classifier,
                 R"(a classifier's output must be "softmax" or "logistic")");
  fields.require(
      o.solver != Solver::lm || o.loss == Loss::squared,
      R"(solver "lm" needs loss "squared"; for the cross-entropy use "lbfgs" or "adam")");
  fields.require(o.solver == Solver::sgd || o.momentum == 0,
                 R"(momentum belongs to solver "sgd"; the other solvers would ignore it)");
}

template void describe(detail::Fields&, MLPOptions&);
template void describe(detail::Fields&, MLPClassifierOptions&);
template void describe(detail::Fields&, MLPRegressorOptions&);

}  // namespace widrow
