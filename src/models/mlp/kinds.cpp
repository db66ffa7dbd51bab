// MLP, MLPRegressor and MLPClassifier.
#include "models/kinds.hpp"
#include "models/mlp/adaptive.hpp"
#include "runtime/classifier.hpp"
#include "runtime/scaling.hpp"

namespace widrow::detail {

template <class T>
void Mlp<T>::declare(Table<Mlp> table) {
  Differentiable<T>::declare(table);
  table.from_weights({"weights.", "biases.", "x_offset", "x_factor", "x_low", "x_high", "x_tail",
                      "y_offset", "y_factor"},
                     &Mlp::from_weights);
  table.sparse({"X", "y", "X_val", "y_val"});
  table.operation("hidden_activations", {"X"}, &Mlp::hidden_activations);
  table.operation("loss_and_gradient", {"parameters", "X", "y", "sample_weight"},
                  &Mlp::loss_and_gradient);

  // The report tells weights that were given from those that were learned.
  const auto given = [](auto set) {
    return [=](Mlp& net, const auto&... rest) {
      std::invoke(set, net, rest...);
      net.report.stop = Stop::solved;
    };
  };
  const auto depth = [](const Mlp& net) { return net.layout.layers().size(); };
  table.array("parameters", &Mlp::flat_parameters).set(given(&Mlp::set_parameters));
  table.layers(
      "weights", depth,
      [](const Mlp& net, std::size_t l) { return net.layout.weights(net.parameters(), l); },
      given(&Mlp::set_weights));
  table.layers(
      "biases", depth,
      [](const Mlp& net, std::size_t l) { return net.layout.biases(net.parameters(), l); },
      given(&Mlp::set_biases));
  declare_input_map(table, [](const Mlp& net) -> auto& { return net.x_scaler; });
  const auto scaled = [](const Mlp& net) { return static_cast<bool>(net.y_scaler); };
  table.array("y_offset", [](const Mlp& net) { return View(net.y_scaler.offset); }).when(scaled);
  table.array("y_factor", [](const Mlp& net) { return View(net.y_scaler.factor); }).when(scaled);
}

namespace {

template <class Net>
class Validated : public Net {
 public:
  static void declare(Table<Validated> table) {
    Net::declare(table);
    table.fit({"X_val", "y_val"});
  }
};

template <class T>
using Paper = Validated<Mlp<T>>;
template <class T>
using MlpRegressor = Validated<Adaptive<T>>;

template <class T>
class MlpClassifier : public Classifier<Adaptive<T>> {
 public:
  static void declare(Table<MlpClassifier> table) {
    Classifier<Adaptive<T>>::declare(table);
    table.operation("predict_proba", {"X"}, &MlpClassifier::predict_proba);
    table.array("multilabel", [](const MlpClassifier& /*net*/) { return Array::scalar(true); })
        .when([](const MlpClassifier& net) { return net.multilabel(); });
  }

  [[nodiscard]] Array predict_proba(const Inputs& arrays) const {
    const View& x = this->patterns(arrays);
    const Shape shape{x.rows(), std::max<std::size_t>(this->outputs, 2)};
    const bool raw = goes_by_scores(*this);
    if (!x.sparse()) {
      return this->map_rows(
          x, shape, this->row_work(), [&](const T* block, T* p, std::size_t rows) {
            raw ? this->score_rows(block, p, rows) : this->predict_rows(block, p, rows);
            to_probabilities(*this, this->multilabel(), p, p, rows);
          });
    }
    Array all = Array::of<T>(shape);
    this->sparse_blocks(x, raw, nullptr, [&](T* results, std::size_t first, std::size_t rows) {
      T* p = all.values<T>().data() + first * shape[1];
      to_probabilities(*this, this->multilabel(), results, p, rows);
      this->expect_finite(p, first, rows, shape[1]);
    });
    return all;
  }
};

/// With the options that may change between calls, besides those of the training loop.
template <class Options, template <class> class Net>
Kind multilayer_kind(std::string_view name) {
  return kind_of<Options, Net>(
      name, {"loss", "solver", "batch_size", "momentum", "nesterov", "beta1", "beta2", "epsilon",
             "weight_decay", "mutation_rate", "mutation_size", "n_mutants", "adapt_mutation",
             "fixed", "removed", "validation_fraction", "class_weight"});
}

}  // namespace

Kind mlp_kind() { return multilayer_kind<MLPOptions, Paper>("MLP"); }

Kind mlp_regressor_kind() {
  return multilayer_kind<MLPRegressorOptions, MlpRegressor>("MLPRegressor");
}

Kind mlp_classifier_kind() {
  return multilayer_kind<MLPClassifierOptions, MlpClassifier>("MLPClassifier");
}

}  // namespace widrow::detail
