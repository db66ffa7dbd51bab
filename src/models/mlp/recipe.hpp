// What MLPRegressor and MLPClassifier put in place of the options that are "auto".
#pragma once

#include "models/mlp/mlp.hpp"

namespace widrow::detail {

/// By default it is the recipe for a stream, of which nothing is known in advance.
struct Recipe {
  /// An option that was given stays as it is.
  [[nodiscard]] MLPOptions applied_to(MLPOptions options) const;
  /// Sets Adam's batches and decay, for training on so many rows.
  void suit(std::size_t rows, double weight_decay);
  void persist(Archive& archive);

  std::size_t depth = 1;
  std::size_t width = 128;
  Activation activation = Activation::relu;
  /// The rest suits the data that it was chosen for, and lapses when others come.
  struct Course {
    Solver solver = Solver::adam;
    /// Over which Adam's rate falls, or 0 to leave the rate to the steps taken.
    std::size_t epochs = 0;
    std::size_t batch_size = 64;
    double rate = 0;          ///< Which it falls from.
    double weight_decay = 0;  ///< 0 leaves it automatic.
    bool validated = false;
  } course{};
  bool as_given = false;  ///< The inputs do better without scaling.
};

/// The recipe for a network that starts with `set`. `whole` says that no more data are to come, and
/// then recipes are tried on rows held out.
template <class T>
Recipe choose_recipe(const MLPOptions& options, TrainingSet<T>& set, bool whole,
                     std::uint64_t seed);

}  // namespace widrow::detail
