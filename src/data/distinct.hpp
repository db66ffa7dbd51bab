// Finds the equal rows of a table.
#pragma once

#include <cstdint>
#include <span>

#include "data/weighted_rows.hpp"
#include "platform/function_ref.hpp"
#include "platform/memory.hpp"

namespace widrow::detail {

/// Row-major numbers that lie side by side: `x` (rows, inputs) and `y` (rows, outputs).
template <class T>
struct RowPairs {
  const T* x;
  const T* y;
  std::size_t rows;
  std::size_t inputs;
  std::size_t outputs;
};

/// Calls `visit(row, first)` for each row whose weight is not 0, where `first` is the earliest such
/// row that equals it. Equal rows come together, and the sets come in an order that depends on
/// their values alone, be they dense or sparse. The weights are those of `x`.
template <class T>
void group_equal_rows(const WeightedRows<T>& x, const WeightedRows<T>& y,
                      FunctionRef<void(std::uint32_t, std::uint32_t)> visit);

template <class T>
void group_equal_rows(const RowPairs<T>& table, const T* weights,
                      FunctionRef<void(std::uint32_t, std::uint32_t)> visit) {
  group_equal_rows<T>({table.x, table.rows, table.inputs, weights},
                      {table.y, table.rows, table.outputs, weights}, visit);
}

}  // namespace widrow::detail
