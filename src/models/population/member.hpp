#pragma once

#include <variant>

#include "models/mlp/adaptive.hpp"
#include "models/population/options.hpp"
#include "runtime/class_weights.hpp"

namespace widrow::detail {

/// One network of a population, with what the population keeps about it.
template <class T>
class Member {
 public:
  Member(MLPRole role, const MLPOptions& options) {
    if (role != MLPRole::paper) held_.template emplace<Adaptive<T>>();
    net().kind = names_of(role).at(static_cast<std::size_t>(role));
    net().report.seed = options.random_state.value_or(0);
    configure(options);
  }

  [[nodiscard]] Mlp<T>& net() {
    return std::visit([](Mlp<T>& own) -> Mlp<T>& { return own; }, held_);
  }
  [[nodiscard]] const Mlp<T>& net() const {
    return *std::visit([](const auto& own) -> const Mlp<T>* { return &own; }, held_);
  }
  /// For a regressor or a classifier.
  [[nodiscard]] Adaptive<T>& adaptive() { return std::get<Adaptive<T>>(held_); }

  /// Its options as they were given, "auto" and all.
  [[nodiscard]] const MLPOptions& asked() const {
    const auto* own = std::get_if<Adaptive<T>>(&held_);
    return own != nullptr ? own->asked() : net().options;
  }
  void admit(const MLPOptions& options) {
    std::visit([&](auto& own) { own.admit(options); }, held_);
  }
  void configure(const MLPOptions& options) {
    std::visit([&](auto& own) { own.configure(options); }, held_);
  }

  ClassWeights class_weights;
  /// Its responses to the latest call's probes: a row before training, and one for each record
  /// while it was still learning.
  Buffer<T> responses;
  bool diverged = false;  ///< In the latest call.

 private:
  std::variant<Mlp<T>, Adaptive<T>> held_;
};

}  // namespace widrow::detail
