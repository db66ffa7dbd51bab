// The choice of a PerceptronClassifier's scaling. A plane cannot undo a bend, so no one map suits
// long tails, rare large values that decide the label, and codes such as 999999 alike.
#pragma once

#include <widrow/perceptron.hpp>

#include "data/scaler.hpp"
#include "runtime/supervised.hpp"

namespace widrow::detail {

/// The last is for rows that are mostly zeros, such as tf-idf, whose columns may share their units
/// and have been weighted with care.
enum class Scaling : std::uint8_t { soft, clipped, standard, identity };

/// One for each Scaling.
template <class T>
using Scalers = std::array<Scaler<T>, 4>;

template <class T>
Scalers<T> scalers_from(Scaler<T> soft, Scaler<T> standard) {
  Scaler<T> clipped = soft;
  clipped.tail = 0;
  Scaler<T> identity{Buffer<T>(soft.factor.size()), Buffer<T>(soft.factor.size(), 1)};
  return {std::move(soft), std::move(clipped), std::move(standard), std::move(identity)};
}

/// The soft map, unless short runs under another make measurably fewer mistakes on held-out rows.
template <class T>
Scaling best_scaling(const Scalers<T>& scalers, const Examples<T>& data,
                     std::span<const std::uint32_t> rows,
                     const PerceptronClassifierOptions& options);

}  // namespace widrow::detail
