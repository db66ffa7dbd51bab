// A matrix laid out once to be the right-hand side of many products, which then need not pack it.
#pragma once

#include <algorithm>

#include "support/matrix.hpp"
#include "support/threads.hpp"

namespace widrow::detail {

template <class T>
class Panels {
 public:
  /// The columns of one panel: whole tiles of the product on every path.
  static constexpr std::size_t width = 256 / sizeof(T);

  Panels() = default;
  Panels(std::size_t rows, std::size_t columns)
      : values_(Shape{rows, padded<T>(columns)}.size()), rows_(rows), columns_(columns) {}

  [[nodiscard]] std::size_t columns() const { return columns_; }
  [[nodiscard]] std::size_t size() const { return values_.size(); }

  /// Fills the panel that starts at column `first` with one column from each of `lines`, which
  /// lie `stride` apart.
  void set_panel(std::size_t first, const T* lines, std::size_t stride) {
    const std::size_t count = std::min(width, columns_ - first);
    dense<T>().transpose(lines, stride, count, rows_, &values_[first * rows_], padded<T>(count));
  }

  /// The transpose of `matrix`.
  static Panels transposing(const Matrix<T>& matrix) {
    Panels panels(matrix.columns(), matrix.rows());
    for (std::size_t first = 0; first < matrix.rows(); first += width) {
      poll();
      panels.set_panel(first, matrix[first], matrix.stride());
    }
    return panels;
  }

  /// out (count, columns) = start + a (count, rows) times this, with the bits of kernels::Product.
  void multiply(const T* a, std::size_t count, T* out, const T* start = nullptr,
                std::size_t start_row = 0) const {
    constexpr std::size_t depth = 96;  // rows of a panel that stay in the first-level cache
    const auto work = static_cast<double>(count * size());
    parallel_ranges(columns_, width, work, [&](std::size_t begin, std::size_t end) {
      const std::size_t n = end - begin;
      const std::size_t stride = padded<T>(n);
      kernels::Product<T> p{count,
                            n,
                            0,
                            {a, rows_},
                            {&values_[begin * rows_], stride},
                            out + begin,
                            columns_,
                            start != nullptr ? start + begin : nullptr,
                            start_row};
      for (std::size_t k = 0; k < rows_; k += p.k) {
        p.a.data += p.k;
        p.b.data += p.k * stride;
        p.k = std::min(depth * width / stride, rows_ - k);
        detail::multiply(p);
        p.start = p.c;
        p.start_row = columns_;
      }
    });
  }

 private:
  Buffer<T> values_;
  std::size_t rows_ = 0;
  std::size_t columns_ = 0;
};

}  // namespace widrow::detail
