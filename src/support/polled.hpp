#pragma once

#include <algorithm>

#include "support/threads.hpp"

namespace widrow::detail {

/// body(0) ... body(n - 1) in order and open to interruption, for items of about `width` numbers.
template <class Body>
void for_polled(std::size_t n, std::size_t width, const Body& body) {
  constexpr std::size_t numbers = std::size_t{1} << 19;
  const std::size_t step = n * width <= numbers ? n : 1 + numbers / width;
  for (std::size_t first = 0; first < n; first += step) {
    if (first > 0) poll();
    const std::size_t last = std::min(n, first + step);
    for (std::size_t i = first; i < last; ++i) body(i);
  }
}

/// std::copy_n, open to interruption.
template <class From, class To>
void copy_polled(const From* from, std::size_t n, To* to) {
  constexpr std::size_t piece = std::size_t{1} << 22;
  for_polled((n + piece - 1) / piece, piece, [&](std::size_t k) {
    std::copy_n(from + k * piece, std::min(piece, n - k * piece), to + k * piece);
  });
}

/// The sum of `n` values in their order, open to interruption.
template <class T>
double sum_polled(const T* values, std::size_t n) {
  double sum = 0;
  for_polled(n, 1, [&](std::size_t i) { sum += values[i]; });
  return sum;
}

}  // namespace widrow::detail
