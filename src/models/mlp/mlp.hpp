// One multilayer network: what it holds, and what it answers to.
#pragma once

#include "data/drift.hpp"
#include "models/mlp/layout.hpp"
#include "models/mlp/objective.hpp"
#include "models/mlp/options.hpp"
#include "models/mlp/training_set.hpp"
#include "runtime/differentiable.hpp"

namespace widrow::detail {

/// The pairs of steps and gradient changes that L-BFGS remembers.
constexpr std::size_t lbfgs_memory = 10;

template <class T>
kernels::Columns<T> columns_of(const T* rows, const Scaler<T>& scaler) {
  return {rows,
          scaler ? scaler.offset.data() : nullptr,
          scaler.factor.data(),
          scaler.low.empty() ? nullptr : scaler.low.data(),
          scaler.high.data(),
          scaler.tail};
}

/// Its members are open to the trainers and to Population.
template <class T>
class Mlp : public Differentiable<T> {
 public:
  // kinds.cpp
  static void declare(Table<Mlp> table);

  // mlp.cpp: building and changing
  void configure(MLPOptions changed);
  template <MLPRole role>
  void configure(const BasicMLPOptions<role>& changed) {
    configure(same_options(changed));
  }
  /// Refuses what `configure` would on a fitted network, and takes the memory that it will need.
  void admit(const MLPOptions& changed);
  /// "X_val" and "y_val" may come with the training data.
  void train(const Inputs& data, const TrainingCall& request) override;
  void learn(const Examples<T>& examples, const TrainingCall& request) override;
  /// Comes once a call's data are checked, before anything has changed.
  virtual void prepare(TrainingSet<T>& /*set*/, const TrainingCall& /*request*/,
                       bool /*validated*/) {}
  /// After the first `consult`: draws the weights, which makes the network fitted.
  void start(const Examples<T>& examples);
  /// The length of `values` for such a network.
  static std::size_t storage(const MLPOptions& options, std::size_t n_inputs,
                             std::size_t n_outputs);

  // adaptation.cpp: what follows the data
  /// Takes in what is new in checked data. The scaling moves, and the weights with it.
  void consult(TrainingSet<T>& set);
  /// After each epoch.
  void note_error(double error);
  /// For the coming epoch, with "auto" resolved.
  [[nodiscard]] double rate() const;
  [[nodiscard]] double decay() const;
  [[nodiscard]] bool follows_evidence() const {
    return options.solver == Solver::lm && std::holds_alternative<Auto>(options.weight_decay);
  }
  /// The places that decay: the weights, and under MacKay's prior the biases too.
  [[nodiscard]] std::size_t decaying() const {
    return follows_evidence() ? layout.size() : layout.weights_size();
  }
  /// Adam's steps, with those of calls too short for a batch counted in part.
  [[nodiscard]] double whole_steps() const {
    return std::max(0.0, static_cast<double>(steps) - seen.shortfall);
  }

  // arrays.cpp: named arrays and files
  void from_weights(const Inputs& arrays);
  /// In the order that users see.
  [[nodiscard]] Array flat_parameters() const;
  void set_parameters(const View& given);
  void set_weights(std::size_t layer, const View& given);
  void set_biases(std::size_t layer, const View& given);
  void persist(Archive& archive) override;

  // sparse.cpp
  /// Some of the examples, as the solvers take them.
  [[nodiscard]] Rows<T> rows_for(const Examples<T>& examples, std::span<const std::uint32_t> order,
                                 Scratch& scratch) const;
  void sparse_blocks(const View& x, bool raw, T* y,
                     typename Supervised<T>::ScoreUse use) const override;

  // responses.cpp
  void predict_rows(const T* x, T* y, std::size_t rows) const override {
    respond(x, y, rows, false);
  }
  void score_rows(const T* x, T* y, std::size_t rows) const override { respond(x, y, rows, true); }
  [[nodiscard]] bool answer_row(const Impl::RowCall& call) const override;
  [[nodiscard]] double row_work() const override;
  [[nodiscard]] Results hidden_activations(const Inputs& arrays) const;
  [[nodiscard]] Results loss_and_gradient(const Inputs& arrays) const;

  [[nodiscard]] T* parameters() { return values.data(); }
  [[nodiscard]] const T* parameters() const { return values.data(); }
  /// Array k of the solver's state, laid out as the parameters are.
  [[nodiscard]] T* state(std::size_t k) { return values.data() + (k + 1) * layout.size(); }
  [[nodiscard]] kernels::Dataset<T> dataset(const Examples<T>& examples) const;
  [[nodiscard]] StoppingRule stopping(std::size_t rows) const;
  [[nodiscard]] std::string advice(const Examples<T>& examples) const;

  MLPOptions options;
  Layout<T> layout;
  /// The parameters, then the solver's state.
  Buffer<T> values;
  /// 1 for each parameter that may change, else 0. Empty if all may.
  Buffer<T> free;
  /// A masked network from an early file learns online as it did then, in batches of one row.
  bool masks_in_batches = false;
  /// The weights that training had reached, when better ones were restored; otherwise empty.
  Buffer<T> latest;
  Scaler<T> x_scaler;
  Scaler<T> y_scaler;
  Stream order_stream;
  Stream mutation_stream;
  Epochs epochs;
  /// The steps of Adam or Levenberg-Marquardt, or the pairs that L-BFGS has seen.
  std::size_t steps = 0;
  /// Levenberg-Marquardt's, from its first step on.
  double damping = 0;
  /// The weight decay that its evidence calls for; 0 until that has been weighed.
  double evident_decay = 0;
  /// What adapt_mutation has made of mutation_size.
  double mutation_factor = 1;
  /// What is known of all the data so far.
  struct Seen {
    SampleSize size;
    double presentations = 0;  ///< Of rows, over all epochs.
    double mean_weight = 1;
    double input_power = -1;  ///< The mean squared length of a row; negative until it is needed.
    double error = -1;        ///< Over about the latest pass through the data; negative at first.
    /// What Adam's steps on short calls have lacked of whole batches, in steps.
    double shortfall = 0;
    /// Empty where there is no scaling, or one that stays as it is.
    Histograms<T> x;
    ColumnMoments y;
    Drift drift;
  } seen;
  /// The current call's rows, as a share of all so far, and of one of Adam's batches; at most 1.
  double share_of_data = 1;
  double share_of_batch = 1;

 private:
  void teach(const Examples<T>& examples, const Examples<T>* validation,
             const TrainingCall& request);
  /// Makes room for a network of zeros. Leaves it unfitted.
  void build(std::size_t n_inputs, std::size_t n_outputs);
  /// Applies `removed`, and forgets what the solver knew of the old weights.
  void weights_changed();
  void remove_connections();
  /// The share of the targets that is not explained, for which the error stands.
  [[nodiscard]] double noise() const {
    return seen.error < 0 ? 1 : std::clamp(seen.error, 1e-12, 1.0);
  }
  [[nodiscard]] bool has_fixed_weights(const kernels::Layer& layer) const;
  void rescale_inputs(const Scaler<T>& next);
  void fade_drifting_inputs(double share);
  void rescale_outputs(const Scaler<T>& next);
  void respond(const T* x, T* y, std::size_t rows, bool raw) const;
  /// The hidden activations and, unless `hidden_only`, the output sums of a block, in `scratch`.
  kernels::Block<T> forward(const T* x, std::size_t rows, Scratch& scratch,
                            bool hidden_only = false) const;
  void jacobian_rows(const T* x, T* y, T* derivatives, std::size_t rows) const override;
  [[nodiscard]] double jacobian_work() const override {
    return row_work() * static_cast<double>(this->outputs + 1);
  }
};

}  // namespace widrow::detail
