#pragma once

#include <algorithm>
#include <cstddef>

#include "simd/sparse.hpp"

namespace widrow::detail {

/// Checked compressed rows. The indices of each rise, and no value is 0.
template <class T>
struct SparseRows {
  const std::size_t* starts = nullptr;
  const std::uint32_t* indices = nullptr;
  const T* values = nullptr;

  explicit operator bool() const { return starts != nullptr; }
  kernels::SparseRow<T> operator[](std::size_t row) const {
    return {indices + starts[row], values + starts[row], starts[row + 1] - starts[row]};
  }
};

/// Checked rows of numbers, dense or sparse, with their sample weights.
template <class T>
struct WeightedRows {
  const T* values;  ///< Null if they are sparse.
  std::size_t rows;
  std::size_t columns;
  const T* weights;  ///< Null for ones.
  SparseRows<T> sparse{};

  /// For dense rows only.
  const T* operator[](std::size_t row) const { return values + row * columns; }
  [[nodiscard]] double weight(std::size_t row) const {
    return weights != nullptr ? weights[row] : 1;
  }
  [[nodiscard]] T at(std::size_t row, std::size_t column) const {
    if (!sparse) return (*this)[row][column];
    const kernels::SparseRow<T> own = sparse[row];
    const std::size_t k =
        std::lower_bound(own.indices, own.indices + own.count, column) - own.indices;
    return k < own.count && own.indices[k] == column ? own.values[k] : 0;
  }
  /// The values that are stored for a row, whichever columns they lie in.
  [[nodiscard]] const T* begin(std::size_t row) const {
    return sparse ? sparse.values + sparse.starts[row] : (*this)[row];
  }
  [[nodiscard]] const T* end(std::size_t row) const { return begin(row + 1); }
  /// How many a row has on average, and at least 1.
  [[nodiscard]] std::size_t width() const {
    return sparse ? 1 + sparse.starts[rows] / rows : columns;
  }

  /// Calls `visit(column, value)` for each value of a row that is not 0, in the columns' order.
  template <class Visit>
  void for_nonzeros(std::size_t row, const Visit& visit) const {
    if (sparse) {
      for (std::size_t k = sparse.starts[row]; k < sparse.starts[row + 1]; ++k)
        visit(std::size_t{sparse.indices[k]}, sparse.values[k]);
      return;
    }
    for (std::size_t j = 0; j < columns; ++j) {
      if ((*this)[row][j] != 0) visit(j, (*this)[row][j]);
    }
  }
  /// Writes a row out in full, and returns `to`.
  T* copy(std::size_t row, T* to) const {
    if (!sparse) return std::copy_n((*this)[row], columns, to) - columns;
    std::fill_n(to, columns, T(0));
    for_nonzeros(row, [=](std::size_t j, T value) { to[j] = value; });
    return to;
  }
  /// A row in full: where it lies, or if it is sparse, in `room`.
  const T* whole(std::size_t row, T* room) const { return sparse ? copy(row, room) : (*this)[row]; }
};

}  // namespace widrow::detail
