#include "data/checks.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <numeric>

#include "data/convert.hpp"
#include "data/precision.hpp"
#include "data/sparse.hpp"
#include "linalg/matrix.hpp"
#include "platform/errors.hpp"
#include "platform/pace.hpp"

namespace widrow::detail {
namespace {

/// Reading an element from memory takes about as long as this many multiply-adds.
constexpr double element_work = 8;

std::size_t row_size(const View& view) {
  return view.shape()[1] * view.shape()[2] * view.shape()[3];
}

template <class T>
bool borrowable(const View& view) {
  return view.dtype() == dtype_of<T>() && view.contiguous();
}

/// Names the first element of the whole array that T cannot hold, whichever thread noticed one.
template <class T>
[[noreturn]] void refuse_not_finite(const View& view, std::string_view name) {
  const std::size_t size = view.shape().size();
  std::size_t index = 0;
  while (index + 1 < size && std::isfinite(static_cast<T>(element(view, index)))) ++index;
  const double value = element(view, index);
  refuse(position(view, name, index), " is ", value,
         std::isfinite(value) ? ", too large for this float32 model; fit it on float64 data"
                              : "; every value must be finite");
}

/// Calls `body(value, column)` on each element in row-major order. A vector is one column.
template <class S, class Body>
void for_elements(const View& view, const Body& body) {
  const std::size_t last = view.rank() - 1;
  const std::size_t width = view.shape()[last];
  if (width == 0) return;
  for (std::size_t line = 0, lines = view.shape().size() / width; line < lines; ++line) {
    const auto* from = static_cast<const char*>(view.data());
    std::size_t rest = line;
    for (std::size_t axis = last; axis-- > 1; rest /= view.shape()[axis]) {
      from += static_cast<std::ptrdiff_t>(rest % view.shape()[axis]) * view.strides()[axis];
    }
    from += static_cast<std::ptrdiff_t>(rest) * view.strides()[0];
    for (std::size_t j = 0; j < width; ++j, from += view.strides()[last]) {
      S value;
      std::memcpy(&value, from, sizeof value);
      body(value, last > 0 ? j : 0);
    }
  }
}

/// Column `j` of the last axis, which stays with a length of 1.
View column_of(const View& view, std::size_t j) {
  if (view.rank() == 1) return view;
  const std::size_t last = view.rank() - 1;
  Shape shape;
  for (std::size_t axis = 0; axis <= last; ++axis)
    shape.append(axis < last ? view.shape()[axis] : 1);
  const std::ptrdiff_t offset = static_cast<std::ptrdiff_t>(j) * view.strides()[last];
  return {static_cast<const char*>(view.data()) + offset, view.dtype(), shape, view.strides()};
}

/// Whether T blurs these integers: a gap between neighbours is lost if rounding changes it by half.
/// Scattered values, such as times, lose a share of about (T's spacing) / (their usual gap) by
/// coincidence. More than a tenth thus means that T keeps less than one digit of that gap.
template <class T, class S>
bool blurred(std::span<S> values) {
  Pace pace;
  std::ranges::sort(values, [&](S a, S b) {
    pace();
    return a < b;
  });
  std::size_t gaps = 0;
  std::size_t lost = 0;
  for (std::size_t i = 1; i < values.size(); ++i) {
    const S low = values[i - 1];
    const S high = values[i];
    if (low == high) continue;
    const auto gap =
        static_cast<double>(static_cast<std::uint64_t>(high) - static_cast<std::uint64_t>(low));
    const double rounded = static_cast<double>(static_cast<T>(high)) - static_cast<T>(low);
    ++gaps;
    lost += std::abs(rounded - gap) >= gap / 2 ? 1 : 0;
  }
  return 10 * lost > gaps;
}

/// Refuses a column of integers that T would round into one another. It is called for each block of
/// rows. The first with a large value answers for the whole array, so the blocks do not matter.
template <class T, class S>
void expect_told_apart(const View& view, std::string_view name, std::size_t first,
                       std::size_t count) {
  constexpr int digits = std::numeric_limits<T>::digits;
  if constexpr (std::is_integral_v<S> && digits < std::numeric_limits<S>::digits) {
    if (view.rank() == 0 || view.rows() < 2) return;
    // Not 0 for a value that T may round.
    const auto excess = [](S value) { return (value < 0 ? ~value : value) >> digits; };
    const auto any_large = [&](std::size_t begin, std::size_t end) {
      View part = slice_rows(view, begin, end - begin);
      if (part.contiguous()) part = View(part.data(), part.dtype(), {part.shape().size()});
      S any = 0;
      for_elements<S>(part, [&](S value, std::size_t) { any |= excess(value); });
      return any != 0;
    };
    if (!any_large(first, first + count)) return;
    for (std::size_t row = first; row > 0; --row) {
      if (any_large(row - 1, row)) return;
    }

    const std::size_t width = view.rank() > 1 ? view.shape()[view.rank() - 1] : 1;
    const std::size_t rows = view.shape().size() / width;
    Buffer<S> large(width);
    for_elements<S>(view, [&](S value, std::size_t j) { large[j] |= excess(value); });
    Buffer<S> column = cleared<S>(rows);
    for (std::size_t j = 0; j < width; ++j) {
      if (large[j] == 0) continue;
      std::size_t filled = 0;
      for_elements<S>(column_of(view, j), [&](S value, std::size_t) { column[filled++] = value; });
      if (!blurred<T, S>(column)) continue;
      const std::string why = message(
          view.rank() > 1 ? message("column ", j, " of ") : "", name, " holds integers up to ",
          column.back(), " that float", 8 * sizeof(T), " cannot tell apart; subtract an origin ",
          "from them, or convert them to floats yourself if their last digits do not matter");
      if (std::is_same_v<T, float>) throw NeedsFloat64(why);
      refuse(why);
    }
  }
}

/// `copy` is null to borrow.
template <class T>
const T* read_rows(const View& view, std::string_view name, std::size_t first, std::size_t count,
                   T* copy, bool checked) {
  if (view.sparse()) {
    Scratch scratch;
    const WeightedRows<T> table{nullptr, count, view.columns(), nullptr,
                                sparse_rows<T>(view, name, first, count, scratch)};
    for (std::size_t row = 0; row < count; ++row) table.copy(row, copy + row * table.columns);
    return copy;
  }
  if (copy != nullptr) {
    with_type(view.dtype(), [&]<class S>(std::type_identity<S>) {
      expect_told_apart<T, S>(view, name, first, count);
    });
    convert(view.rank() == 0 ? view : slice_rows(view, first, count), copy);
  }
  const T* rows =
      copy != nullptr ? copy : static_cast<const T*>(view.data()) + first * row_size(view);
  const bool floating = view.dtype() == DType::f32 || view.dtype() == DType::f64;
  if (checked && floating && !dense<T>().all_finite(rows, count * row_size(view))) {
    refuse_not_finite<T>(view, name);
  }
  return rows;
}

}  // namespace

// The phrases "Reshape your data", "0 feature(s)" and "is expecting" are scikit-learn's
// conventions for these errors.
void expect_matrix(const View& view, std::string_view name) {
  if (view.rank() != 2) {
    refuse(name, " must have two dimensions, (rows, columns); got shape ", view.shape(),
           view.rank() == 1
               ? ". Reshape your data to (1, -1) for one pattern, or to (-1, 1) for one column"
               : "");
  }
  if (view.rows() == 0 || view.columns() == 0) {
    refuse(name, " is empty: it has 0 ", view.rows() == 0 ? "rows" : "feature(s)",
           " (shape=", view.shape(), ") while a minimum of 1 is required.");
  }
  if ((view.rows() | view.columns()) >> 31 != 0) {
    fail(Failure::out_of_memory, name, " has shape ", view.shape(),
         "; a call takes at most 2147483647 rows and columns, so split the job");
  }
}

void expect_width(const View& view, std::string_view name, std::size_t width,
                  std::string_view kind) {
  expect_matrix(view, name);
  if (view.columns() == width) return;
  refuse(name, " has ", view.columns(), " features, but ", kind, " is expecting ", width,
         " features as input, one a column");
}

void expect_shape(const View& view, std::string_view name, const Shape& shape) {
  if (view.shape() != shape) refuse(name, " must have shape ", shape, "; got ", view.shape());
}

void expect_targets(const View& view, std::string_view name, std::size_t rows) {
  if (view.rank() == 0 || view.rank() > 2 || view.columns() == 0) {
    refuse(name, " must have shape (rows,) or (rows, outputs); got ", view.shape());
  }
  if (view.rows() != rows) refuse(name, " has ", view.rows(), " rows, but X has ", rows);
}

std::string position(const View& view, std::string_view name, std::size_t index) {
  if (view.rank() <= 1) return message(name, " at row ", index);
  const std::size_t columns = view.shape()[view.rank() - 1];
  const std::size_t rows = view.shape()[view.rank() - 2];
  return message(name, view.rank() > 2 ? message("[", index / columns / rows, "]") : "", " at row ",
                 index / columns % rows, ", column ", index % columns);
}

template <class T>
const T* rows_as(const View& view, std::string_view name, std::size_t first, std::size_t count,
                 Scratch& scratch, bool checked) {
  T* copy = borrowable<T>(view) ? nullptr : scratch.take<T>(count * row_size(view));
  return read_rows(view, name, first, count, copy, checked);
}

template <class T>
const T* values_as(const View& view, std::string_view name, Scratch& scratch) {
  const std::size_t size = view.shape().size();
  T* copy = borrowable<T>(view) ? nullptr : scratch.take<T>(size);
  const std::size_t width = row_size(view);
  const std::size_t band = std::clamp<std::size_t>((std::size_t{1} << 22) / (width + 1), 1, 64);
  parallel_ranges(view.rows(), band + 65536 / (width + 1), element_work * static_cast<double>(size),
                  [&](std::size_t begin, std::size_t end) {
                    read_rows(view, name, begin, end - begin, copy ? copy + begin * width : copy,
                              true);
                  });
  return copy != nullptr ? copy : static_cast<const T*>(view.data());
}

template <class T>
void for_row_blocks(const View& view, std::string_view name, double row_work,
                    FunctionRef<void(const T*, std::size_t, std::size_t)> body, bool wary) {
  const auto block = [&](std::size_t begin, std::size_t end) {
    Scratch scratch;
    try {
      body(rows_as<T>(view, name, begin, end - begin, scratch, !wary), begin, end - begin);
    } catch (const Error&) {
      if (wary) rows_as<T>(view, name, begin, end - begin, scratch);
      throw;
    }
  };
  if (view.rows() == 1) return block(0, 1);
  // Blocks of about a millisecond at most, unless that is too few rows for a matrix product.
  const double work = row_work + element_work * static_cast<double>(row_size(view));
  const double all = work * static_cast<double>(view.rows());
  const double wanted = std::max(1e6 / work, std::min(144.0, 4e8 / work));
  const auto most = static_cast<std::size_t>(std::clamp(wanted, 1.0, 768.0));
  // They are of one size, in whole tiles of the product where they can be, and even out the
  // threads.
  std::size_t blocks = (view.rows() + most - 1) / most;
  if (all >= parallel_from && view.rows() >= 48 * thread_count()) {
    blocks = round_up(blocks, thread_count());
  }
  const std::size_t rows = (view.rows() + blocks - 1) / blocks;
  parallel_ranges(view.rows(), rows < 48 ? rows : round_up(rows, 12), all, block);
}

template <class T>
const T* sample_weights(const Inputs& data, std::size_t rows, Scratch& scratch) {
  constexpr std::string_view name = "sample_weight";
  const View& view = data.find(name);
  if (!view) return nullptr;
  expect_shape(view, name, {rows});
  const T* weights = values_as<T>(view, name, scratch);
  bool any = false;
  paced(rows, 1, [&](std::size_t row) {
    if (weights[row] < 0)
      refuse(position(view, name, row), " is ", weights[row], "; a weight cannot be negative");
    any |= weights[row] > 0;
  });
  if (!std::isfinite(std::accumulate(weights, weights + rows, 0.0)))
    refuse("the sum of sample_weight overflows; rescale it");
  if (!any) refuse("every sample_weight is zero; at least one must be positive");
  return weights;
}

#define WIDROW_INSTANTIATE(T)                                                                  \
  template const T* rows_as(const View&, std::string_view, std::size_t, std::size_t, Scratch&, \
                            bool);                                                             \
  template const T* values_as(const View&, std::string_view, Scratch&);                        \
  template void for_row_blocks(const View&, std::string_view, double,                          \
                               FunctionRef<void(const T*, std::size_t, std::size_t)>, bool);   \
  template const T* sample_weights(const Inputs&, std::size_t, Scratch&);
WIDROW_INSTANTIATE(float)
WIDROW_INSTANTIATE(double)
#undef WIDROW_INSTANTIATE

}  // namespace widrow::detail
