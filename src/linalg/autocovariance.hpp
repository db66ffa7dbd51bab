// Sums of lagged products, for the diagnostics of Markov chains.
#pragma once

#include <cstddef>

#include "platform/memory.hpp"

namespace widrow::detail {

/// sum over rows of sum_i x_i x_(i + lag), found as far as it is asked for.
class LaggedProducts {
 public:
  /// Borrows `series` (rows, length), where `rows` is even.
  LaggedProducts(const double* series, std::size_t rows, std::size_t length)
      : series_(series), rows_(rows), length_(length) {}

  /// For lag < length.
  double operator()(std::size_t lag);

 private:
  void transform();

  const double* series_;
  std::size_t rows_;
  std::size_t length_;
  Buffer<double> known_;
};

}  // namespace widrow::detail
