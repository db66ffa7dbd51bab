// What MLPRegressor and MLPClassifier add to a network, alone or in a Population.
#pragma once

#include "models/mlp/recipe.hpp"

namespace widrow::detail {

/// A network whose `options` are those that were asked for, filled in from a recipe.
template <class T>
class Adaptive : public Mlp<T> {
 public:
  static void declare(Table<Adaptive> table) {
    Mlp<T>::declare(table);
    table.operation("options_in_force", {}, &Adaptive::options_in_force);
  }

  template <MLPRole role>
  void configure(const BasicMLPOptions<role>& changed) {
    follow(same_options(changed));
  }
  /// For a multilabel y, before the first call.
  void separate_outputs() {
    separate_ = true;
    follow(asked_);
  }

  void persist(Archive& archive) override {
    if (!archive.loading() || archive.has("recipe.depth")) {
      archive.nested("recipe", [&] {
        recipe_.persist(archive);
        archive("separate_outputs", separate_);
        archive("data", chosen_for_);
      });
    }
    if (archive.loading()) follow(asked_);
    Mlp<T>::persist(archive);
  }

  void admit(const MLPOptions& changed) { Mlp<T>::admit(filled(changed)); }
  [[nodiscard]] const MLPOptions& asked() const { return asked_; }

  void prepare(TrainingSet<T>& set, const TrainingCall& request, bool validated) override {
    if (!this->fitted) {
      MLPOptions open = asked_;
      open.output = this->options.output;
      recipe_ = choose_recipe(open, set, !request.epochs, this->report.seed);
      recipe_.course.validated = validated;
      if (recipe_.course.epochs > 0)
        chosen_for_.assign(set.size().registers.begin(), set.size().registers.end());
    } else if (chosen_for_.empty() || std::ranges::equal(chosen_for_, set.size().registers)) {
      return;
    } else {
      recipe_.course = {};
      chosen_for_.clear();
    }
    follow(asked_);
  }

 private:
  [[nodiscard]] MLPOptions filled(const MLPOptions& asked) const {
    MLPOptions all = recipe_.applied_to(asked);
    if (separate_) all.output = Activation::logistic;
    return all;
  }

  void follow(MLPOptions asked) {
    Mlp<T>::configure(filled(asked));
    asked_ = std::move(asked);
  }

  /// As JSON text, with the decay that an automatic rule has come to.
  [[nodiscard]] Array options_in_force(const Inputs& /*arrays*/) const {
    MLPOptions shown = this->options;
    shown.class_weight.reset();
    shown.weight_decay = this->decay();
    const std::string text = to_json(shown).text();
    return Array(View(text.data(), DType::u8, {text.size()}));
  }

  MLPOptions asked_;
  Recipe recipe_;
  bool separate_ = false;
  /// A sketch of the data that the recipe's course is for, if it has one.
  Buffer<std::uint8_t> chosen_for_;
};

/// Whether a classifier's probabilities come from its scores, and not from its outputs.
template <class T>
bool goes_by_scores(const Mlp<T>& net) {
  return net.outputs == 1;
}

/// From those `results` to (rows, classes). `p` may be the same memory.
template <class T>
void to_probabilities(const Mlp<T>& net, bool multilabel, const T* results, T* p,
                      std::size_t rows) {
  const std::size_t n = net.outputs;
  if (n == 1) {
    for (std::size_t r = rows; r-- > 0;) p[2 * r] = -(p[2 * r + 1] = results[r]);
    return dense<T>().logistic(p, p, 2 * rows);
  }
  if (results != p) std::copy_n(results, rows * n, p);
  if (multilabel) return;
  for (; net.options.output == Activation::logistic && rows > 0; --rows, p += n) {
    const T sum = std::accumulate(p, p + n, T{0});
    std::transform(p, p + n, p,
                   [&](T value) { return sum > 0 ? value / sum : 1 / static_cast<T>(n); });
  }
}

}  // namespace widrow::detail
