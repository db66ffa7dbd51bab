// The arithmetic of a restricted Boltzmann machine, whose states are mostly zeros.
#pragma once

#include <cstdint>

#include "simd/dense.hpp"

namespace widrow::kernels {

template <class T>
struct Rbm {
  /// Dense::multiply's sums, skipping the zeros of a. One of a's strides and b.column must be 1,
  /// the rows of b, c and `start` (not null) are padded to whole lines, and `subtract` is ignored.
  void (*sparse_multiply)(const Product<T>& product);
  std::size_t (*count_nonzero)(const T* x, std::size_t n);
  /// Whether every x is from 0 to 1; with `bipolar`, whether it is -1 or 1.
  bool (*valid)(const T* x, std::size_t n, bool bipolar);
  /// y_i = 1 with the chance logistic(x_i), drawn by word i of the key, else 0. y may be x.
  void (*draw)(const T* x, T* y, std::size_t n, std::uint32_t key_a, std::uint32_t key_b);
  /// y += share (x - y)
  void (*approach)(T* y, T share, const T* x, std::size_t n);
  /// sum_i ln(1 + exp(x_i + factor w_i))
  double (*softplus_sum)(const T* x, T factor, const T* w, std::size_t n);
};

}  // namespace widrow::kernels
