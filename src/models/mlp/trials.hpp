// Cross-validation of short runs.
#pragma once

#include "models/mlp/recipe.hpp"

namespace widrow::detail {

/// Some rows of a set, copied.
template <class T>
class Subset {
 public:
  Subset(const Examples<T>& all, std::span<const std::uint32_t> rows);
  /// The distinct rows, each with its total weight, in an order that depends on their values alone.
  explicit Subset(const Examples<T>& all);
  [[nodiscard]] Examples<T> examples() const {
    return Examples<T>::of(x_.table(weights_.data()), y_.table(), all_.flat);
  }

 private:
  void add(std::size_t row);

  Examples<T> all_;
  RowStore<T> x_{all_.inputs, bool{all_.sparse_x}};
  RowStore<T> y_{all_.outputs, bool{all_.sparse_y}};
  Buffer<T> weights_;
};

/// Kish's count of the equally weighted rows that would tell as much as these.
template <class T>
double effective_rows(const Examples<T>& examples);

template <class T>
class Trials {
 public:
  /// On so many of the rows that have weight.
  Trials(MLPOptions options, const Examples<T>& all, std::size_t rows, std::uint64_t seed);

  /// After a third of the recipe's epochs, with a decay of `prior` over the rows. It is the squared
  /// error, of probabilities too: the cross-entropy would let one confident mistake outweigh all.
  [[nodiscard]] double error(Recipe recipe, double prior) const;
  [[nodiscard]] double held_rows() const { return static_cast<double>(held_rows_); }

 private:
  [[nodiscard]] double error_in(std::size_t fold, Recipe recipe, double prior) const;

  MLPOptions options_;
  std::uint64_t seed_;
  std::size_t held_rows_ = 0;
  /// The rows to train on, and those held out.
  std::vector<std::pair<Subset<T>, Subset<T>>> folds_;
};

}  // namespace widrow::detail
