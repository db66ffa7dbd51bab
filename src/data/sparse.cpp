// Defines sparse.hpp and View::compressed.
#include "data/sparse.hpp"

#include <cmath>
#include <functional>
#include <numeric>

#include "data/checks.hpp"
#include "data/convert.hpp"
#include "linalg/matrix.hpp"
#include "platform/errors.hpp"

namespace widrow {
namespace detail {
namespace {

/// Calls `body` with the span of an array of indices.
template <class Body>
void with_indices(const View& view, const Body& body) {
  if (view.dtype() == DType::i32)
    return body(std::span(static_cast<const std::int32_t*>(view.data()), view.rows()));
  body(std::span(static_cast<const std::int64_t*>(view.data()), view.rows()));
}

void expect_part(const View& part, std::string_view of, std::string_view name, bool indices) {
  if (!part || part.sparse() || part.rank() != 1 || !part.contiguous())
    refuse("the ", name, " of ", of, " must be one contiguous dimension");
  if (indices && (size_of(part.dtype()) == 1 || part.dtype() <= DType::f64))
    refuse("the ", name, " of ", of, " must be integers of 32 or 64 bits");
}

/// Sorts keys by their high halves, which are below `columns`. Those of a sparse row are seldom
/// crowded, so dealing them into as many ranges leaves little to sort.
void sort_entries(std::span<const std::uint64_t> keys, std::size_t columns, std::uint64_t* sorted,
                  std::uint32_t* ends) {
  const std::size_t n = keys.size();
  const std::uint64_t scale = (std::uint64_t{n} << 32) / columns;
  const auto range = [=](std::uint64_t key) { return (key >> 32) * scale >> 32; };
  std::fill_n(ends, n + 1, 0);
  for (const std::uint64_t key : keys) ++ends[range(key) + 1];
  const bool crowded = std::any_of(ends, ends + n + 1, [](auto count) { return count > 32; });
  std::partial_sum(ends, ends + n + 1, ends);
  for (const std::uint64_t key : keys) sorted[ends[range(key)]++] = key;
  if (crowded) return std::sort(sorted, sorted + n);
  for (std::size_t k = 1; k < n; ++k) {
    for (std::size_t i = k; i > 0 && sorted[i] < sorted[i - 1]; --i)
      std::swap(sorted[i], sorted[i - 1]);
  }
}

/// Whether the indices of each row rise, and its values are finite and not 0.
template <class T>
bool tidy(const SparseRows<T>& given, std::size_t rows) {
  std::size_t falls = 0;  // at the starts of rows, where they may
  for (std::size_t row = 1; row < rows; ++row) {
    const std::size_t k = given.starts[row];
    falls += k > 0 && given[row].count > 0 && given.indices[k] <= given.indices[k - 1] ? 1 : 0;
  }
  const kernels::SparseRow<T> all{given.indices, given.values, given.starts[rows]};
  return kernels::use<kernels::Sparse<T>>().flaws(all) == falls;
}

/// Sorts each row, adds up its repeats and drops its zeros. Truth values add up to 1 at most.
template <class T>
SparseRows<T> tidied(const SparseRows<T>& given, std::size_t rows, std::size_t columns, bool truth,
                     Scratch& scratch) {
  auto* starts = scratch.take<std::size_t>(rows + 1);
  auto* indices = scratch.take<std::uint32_t>(given.starts[rows]);
  T* values = scratch.take<T>(given.starts[rows]);
  std::size_t longest = 0;
  for (std::size_t row = 0; row < rows; ++row) longest = std::max(longest, given[row].count);
  Scratch inner;
  auto* keys = inner.take<std::uint64_t>(longest);
  auto* sorted = inner.take<std::uint64_t>(longest);
  auto* ends = inner.take<std::uint32_t>(longest + 1);
  std::size_t size = starts[0] = 0;
  paced(rows, 1 + given.starts[rows] / rows, [&](std::size_t row) {
    const kernels::SparseRow<T> own = given[row];
    for (std::size_t k = 0; k < own.count; ++k) keys[k] = std::uint64_t{own.indices[k]} << 32 | k;
    sort_entries({keys, own.count}, columns, sorted, ends);
    for (std::size_t k = 0; k < own.count;) {
      const std::uint64_t column = sorted[k] >> 32;
      T sum = 0;
      for (; k < own.count && sorted[k] >> 32 == column; ++k)
        sum += own.values[static_cast<std::uint32_t>(sorted[k])];
      if (sum == 0) continue;
      indices[size] = static_cast<std::uint32_t>(column);
      values[size++] = truth ? 1 : sum;
    }
    starts[row + 1] = size;
  });
  return {starts, indices, values};
}

template <class T>
void expect_finite_rows(const SparseRows<T>& rows, std::size_t count, std::string_view name,
                        std::size_t first) {
  const T* end = rows.values + rows.starts[count];
  if (dense<T>().all_finite(rows.values, rows.starts[count])) return;
  const std::size_t k =
      std::find_if(rows.values, end, [](T value) { return !std::isfinite(value); }) - rows.values;
  const std::size_t row = std::upper_bound(rows.starts, rows.starts + count, k) - rows.starts - 1;
  refuse(name, " at row ", first + row, ", column ", rows.indices[k], " is ", rows.values[k],
         sizeof(T) == 4 ? " in float32" : "", "; every value must be finite");
}

}  // namespace

template <class T>
SparseRows<T> sparse_rows(const View& view, std::string_view name, std::size_t first,
                          std::size_t count, Scratch& scratch) {
  auto* starts = scratch.take<std::size_t>(count + 1);
  std::size_t begin = 0;
  with_indices(view.starts(), [&](auto given) {
    begin = given[first];
    for (std::size_t row = 0; row <= count; ++row) starts[row] = given[first + row] - begin;
  });
  const std::size_t size = starts[count];
  SparseRows<T> rows{starts, nullptr, rows_as<T>(view.values(), name, begin, size, scratch, false)};
  with_indices(view.indices(), [&](auto given) {
    if constexpr (sizeof given[0] == sizeof(std::uint32_t)) {
      rows.indices = reinterpret_cast<const std::uint32_t*>(given.data()) + begin;
    } else {
      auto* narrow = scratch.take<std::uint32_t>(size);
      std::copy_n(given.data() + begin, size, narrow);
      rows.indices = narrow;
    }
  });
  if (tidy(rows, count)) return rows;
  rows = tidied(rows, count, view.columns(), view.dtype() == DType::boolean, scratch);
  expect_finite_rows(rows, count, name, first);
  return rows;
}

template <class T>
WeightedRows<T> rows_of_view(const View& view, std::string_view name, Scratch& scratch) {
  WeightedRows<T> table{nullptr, view.rows(), view.columns(), nullptr};
  if (view.sparse()) {
    table.sparse = sparse_rows<T>(view, name, 0, view.rows(), scratch);
  } else {
    table.values = values_as<T>(view, name, scratch);
  }
  return table;
}

template <class T>
WeightedRows<T> compressed(const WeightedRows<T>& table, Scratch& scratch) {
  if (table.sparse) return table;
  const std::size_t size =
      std::count_if(table[0], table[table.rows], [](T value) { return value != 0; });
  auto* starts = scratch.take<std::size_t>(table.rows + 1);
  auto* indices = scratch.take<std::uint32_t>(size);
  T* values = scratch.take<T>(size);
  std::size_t k = starts[0] = 0;
  paced(table.rows, table.columns, [&](std::size_t row) {
    table.for_nonzeros(row, [&](std::size_t j, T value) {
      indices[k] = static_cast<std::uint32_t>(j);
      values[k++] = value;
    });
    starts[row + 1] = k;
  });
  return {nullptr, table.rows, table.columns, table.weights, {starts, indices, values}};
}

template <class T>
WeightedRows<T> expanded(const WeightedRows<T>& table, Scratch& scratch) {
  if (!table.sparse) return table;
  T* values = scratch.take<T>(Shape{table.rows, table.columns}.size());
  paced(table.rows, table.columns,
        [&](std::size_t row) { table.copy(row, values + row * table.columns); });
  return {values, table.rows, table.columns, table.weights};
}

template <class T>
bool RowStore<T>::sound(std::size_t columns) const {
  return starts_.size() > 1 && starts_.front() == 0 && std::ranges::is_sorted(starts_) &&
         starts_.back() == values_.size() && indices_.size() == values_.size() &&
         std::ranges::all_of(indices_, [=](std::size_t j) { return j < columns; }) &&
         tidy<T>({starts_.data(), indices_.data(), values_.data()}, starts_.size() - 1);
}

#define WIDROW_INSTANTIATE(T)                                                                 \
  template SparseRows<T> sparse_rows(const View&, std::string_view, std::size_t, std::size_t, \
                                     Scratch&);                                               \
  template WeightedRows<T> rows_of_view(const View&, std::string_view, Scratch&);             \
  template WeightedRows<T> compressed(const WeightedRows<T>&, Scratch&);                      \
  template WeightedRows<T> expanded(const WeightedRows<T>&, Scratch&);                        \
  template class RowStore<T>;
WIDROW_INSTANTIATE(float)
WIDROW_INSTANTIATE(double)
#undef WIDROW_INSTANTIATE

}  // namespace detail

View View::compressed(const View& values, const View& indices, const View& starts,
                      std::size_t columns, std::string_view name) {
  using detail::refuse;
  detail::expect_part(values, name, "values", false);
  detail::expect_part(indices, name, "indices", true);
  detail::expect_part(starts, name, "indptr", true);
  if (starts.rows() == 0) refuse("the indptr of ", name, " must hold one more number than rows");
  View view(values.data(), values.dtype(), {starts.rows() - 1, columns}, Strides{});
  view.index_type_ = indices.dtype();
  view.start_type_ = starts.dtype();
  view.indices_ = indices.data();
  view.starts_ = starts.data();
  detail::with_indices(starts, [&](auto all) {
    const std::size_t room = std::min(values.rows(), indices.rows());
    if (all.front() != 0 || !std::ranges::is_sorted(all) || std::cmp_greater(all.back(), room)) {
      refuse("the indptr of ", name, " must start at 0, never fall, and end within its ", room,
             " values and indices");
    }
    detail::with_indices(view.indices(), [&](auto used) {
      using Index = std::make_unsigned_t<typename decltype(used)::value_type>;
      const auto limit = static_cast<Index>(std::min<std::size_t>(columns, ~Index{0} / 2));
      const auto outside = [=](Index j) { return j >= limit; };
      Index any = 0;
      for (const Index j : used) any |= outside(j) ? 1 : 0;
      if (any == 0) return;
      const auto bad = std::ranges::find_if(used, outside);
      refuse(name, " at row ", std::ranges::upper_bound(all, bad - used.begin()) - all.begin() - 1,
             " has the column index ", *bad, ", but it has ", columns, " columns, counted from 0");
    });
  });
  return view;
}

View View::starts() const { return {starts_, start_type_, {rows() + 1}}; }

View View::indices() const { return {indices_, index_type_, values().shape()}; }

View View::values() const {
  std::size_t size = 0;
  detail::with_indices(starts(), [&](auto all) { size = all.back(); });
  return {data_, dtype_, {size}};
}

}  // namespace widrow
