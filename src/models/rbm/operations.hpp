// What a fitted RBM does with the caller's arrays.
#pragma once

#include "models/rbm/layers.hpp"
#include "models/rbm/options.hpp"

namespace widrow::detail {

/// Rows of `view` from `first` as values from 0 to 1: `x` itself, or for -1/+1 a copy.
template <class T>
const T* unit_values(const T* x, std::size_t first, std::size_t rows, const View& view,
                     std::string_view name, Coding coding, Scratch& scratch);

template <class T>
struct FittedRbm {
  const Layers<T>& layers;
  Coding coding;
  /// That of the fit.
  std::uint64_t seed;
  /// For the calls that are given none.
  std::optional<std::uint64_t> random_state;
};

/// Empty if there is no such operation.
template <class T>
std::optional<Array> operate(const FittedRbm<T>& rbm, std::string_view operation,
                             const Inputs& arrays, std::string_view arguments);

}  // namespace widrow::detail
