// Checks the caller's arrays and brings them to the model's type. `name` is what the caller
// calls the array, and rows and columns in messages count from 0.
#pragma once

#include <widrow/array.hpp>

#include "platform/function_ref.hpp"
#include "platform/memory.hpp"

namespace widrow::detail {

/// Two dimensions, with at least one row and one column.
void expect_matrix(const View& view, std::string_view name);
/// expect_matrix, with the width that the model `kind` was fitted on.
void expect_width(const View& view, std::string_view name, std::size_t width,
                  std::string_view kind);
void expect_shape(const View& view, std::string_view name, const Shape& shape);
/// One or two dimensions, with as many rows as X and at least one column.
void expect_targets(const View& view, std::string_view name, std::size_t rows);

/// "X at row 3, column 2", for element `index` of the view in row-major order.
std::string position(const View& view, std::string_view name, std::size_t index);

/// Rows [first, first + count) as finite, row-major T: the caller's own memory if that is what
/// it holds, otherwise a copy in `scratch`. With `checked` false, finiteness is not looked at.
/// Sparse rows are written out in full.
template <class T>
const T* rows_as(const View& view, std::string_view name, std::size_t first, std::size_t count,
                 Scratch& scratch, bool checked = true);

/// rows_as for the whole array, across threads.
template <class T>
const T* values_as(const View& view, std::string_view name, Scratch& scratch);

/// Finite values as an owned buffer.
template <class T>
Buffer<T> buffer_of(const View& view, std::string_view name) {
  Scratch scratch;
  const T* values = values_as<T>(view, name, scratch);
  return {values, values + view.shape().size()};
}

/// Calls `body(block, first, count)` on checked blocks of rows, across threads, converting no
/// more than a block at a time. `row_work` is in multiply-adds. A body that is `wary` refuses any
/// block with a value that is not finite, so its blocks are checked only to name the cause.
template <class T>
void for_row_blocks(const View& view, std::string_view name, double row_work,
                    FunctionRef<void(const T*, std::size_t, std::size_t)> body, bool wary = false);

/// The array "sample_weight": one weight a row, none negative, not all zero. Null if left out.
template <class T>
const T* sample_weights(const Inputs& data, std::size_t rows, Scratch& scratch);

}  // namespace widrow::detail
