// Turns a supervised network into a classifier of numeric labels.
#pragma once

#include "runtime/class_weights.hpp"

namespace widrow::detail {

/// Net learns 0/1 targets, one output a class, or a single output for two classes. Its
/// `score_rows` decides. Python codes text labels as 0, 1, 2, ... and keeps the text in the notes.
/// A Net that has `separate_outputs` also takes a multilabel y.
template <class Net>
class Classifier : public Net {
 public:
  using T = typename Net::Scalar;

  static void declare(Table<Classifier> table) {
    Net::declare(table);
    table.fit({"classes", "class_weight"});
    table.withdraw_from_weights();  // weights name no labels
    table.operation("decision_function", {"X"}, &Net::decision_function);
    table.array("classes", [](const Classifier& model) { return model.labels_.classes(); });
  }

  template <class Options>
  void configure(const Options& changed) {
    Net::configure(changed);
    class_weight_ = changed.class_weight;
  }

  /// The first call may name, in "classes", labels that only later batches hold.
  void train(const Inputs& data, const TrainingCall& request) override {
    if (!data.find("y")) refuse(this->kind, " requires y to be passed, but the target y is None");
    expect_matrix(data.at("X"), "X");
    const View& y = data.at("y");
    expect_targets(y, "y", data.at("X").rows());
    if (this->fitted) {
      labels_.expect_same(data.find("classes"));
    } else {
      labels_.template fit<T>(y, data.find("classes"), takes_multilabel);
      if constexpr (takes_multilabel) {
        if (labels_.multilabel()) this->separate_outputs();
      }
    }
    Scratch scratch;
    Examples<T> examples =
        this->read_examples(data, labels_.template targets<T>(y, scratch), scratch);
    spare_ = weights_;
    try {
      examples.weights =
          weights_.of_rows(class_weight_, data.find("class_weight"), labels_, examples, scratch);
      this->learn(examples, request);
    } catch (const Error& error) {
      if (error.failure() == Failure::invalid_argument) std::swap(weights_, spare_);
      throw;
    }
  }

  [[nodiscard]] Shape prediction_shape(std::size_t rows) const override {
    return labels_.multilabel() ? Shape{rows, this->outputs} : Shape{rows};
  }

  void predict(const View& x, void* y) const override {
    this->score_blocks(x, nullptr, [&](T* scores, std::size_t first, std::size_t rows) {
      labels_.decide(scores, first, rows, static_cast<T*>(y));
    });
  }

  /// Net's prediction would be its outputs, not a label.
  [[nodiscard]] bool answer_row(const Impl::RowCall& call) const override {
    return call.jacobian != nullptr && Net::answer_row(call);
  }

  void persist(Archive& archive) override {
    Net::persist(archive);
    labels_.persist(archive, this->outputs);
    weights_.persist(archive, labels_);
  }

 protected:
  [[nodiscard]] bool multilabel() const { return labels_.multilabel(); }

 private:
  static constexpr bool takes_multilabel = requires(Net net) { net.separate_outputs(); };

  Labels labels_;
  ClassWeight class_weight_;
  ClassWeights weights_;
  ClassWeights spare_;  ///< For a refused call to go back to. It is kept so as not to allocate.
};

}  // namespace widrow::detail
