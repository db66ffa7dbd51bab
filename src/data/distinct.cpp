#include "data/distinct.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "linalg/matrix.hpp"
#include "platform/random.hpp"

namespace widrow::detail {
namespace {

struct Keyed {
  std::uint32_t key;
  std::uint32_t row;
};

/// Equal rows have equal projections, and few others do.
template <class T>
std::uint32_t key_of(const WeightedRows<T>& x, std::size_t row, const T* direction) {
  const double projection = x.sparse
                                ? kernels::use<kernels::Sparse<T>>().dot(x.sparse[row], direction)
                                : dense<T>().dot(x[row], direction, x.columns);
  const auto bits = std::bit_cast<std::uint64_t>(std::isnan(projection) ? 0.0 : projection + 0.0);
  return static_cast<std::uint32_t>(bits * 0x9E3779B97F4A7C15 >> 32);
}

/// Orders two rows by the bytes of the first values in which they differ; 0 if there are none.
template <class T>
int compare_rows(const WeightedRows<T>& table, std::size_t a, std::size_t b) {
  const auto order = [](T ours, T theirs) {
    using Bytes = std::array<unsigned char, sizeof(T)>;
    return std::bit_cast<Bytes>(ours + 0) < std::bit_cast<Bytes>(theirs + 0) ? -1 : 1;
  };
  if (!table.sparse) {
    const auto [ours, theirs] = std::mismatch(table.begin(a), table.end(a), table.begin(b));
    return ours == table.end(a) ? 0 : order(*ours, *theirs);
  }
  const kernels::SparseRow<T> ours = table.sparse[a];
  const kernels::SparseRow<T> theirs = table.sparse[b];
  for (std::size_t k = 0; k < std::max(ours.count, theirs.count); ++k) {
    const std::size_t i = k < ours.count ? ours.indices[k] : table.columns;
    const std::size_t j = k < theirs.count ? theirs.indices[k] : table.columns;
    const T own = i <= j ? ours.values[k] : 0;
    const T other = j <= i ? theirs.values[k] : 0;
    if (own != other) return order(own, other);
  }
  return 0;
}

}  // namespace

template <class T>
void group_equal_rows(const WeightedRows<T>& x, const WeightedRows<T>& y,
                      FunctionRef<void(std::uint32_t, std::uint32_t)> visit) {
  const std::size_t rows = x.rows;
  const std::size_t inputs = x.columns;
  Scratch scratch;
  T* direction = scratch.take<T>(inputs);
  Stream stream(0, 0);
  paced(inputs, 1, [&](std::size_t j) { direction[j] = static_cast<T>(stream.uniform() - 0.5); });

  // The keys are spread evenly, so buckets by their top bits leave only short runs to sort.
  const int shift = 32 - static_cast<int>(std::bit_width(rows / 8));
  const std::size_t buckets = std::size_t{1} << (32 - shift);
  auto* keys = scratch.take<std::uint32_t>(rows);
  auto* ends = scratch.take<std::uint32_t>(buckets + 1);
  auto* sorted = scratch.take<Keyed>(rows);
  parallel_ranges(rows, 1024, 8 * static_cast<double>(rows * (x.width() + 16)),
                  [&](std::size_t row, std::size_t end) {
                    for (; row < end; ++row) keys[row] = key_of(x, row, direction);
                  });
  const auto for_rows = [&](const auto& body) {
    paced(rows, 4, [&](std::size_t row) {
      if (x.weight(row) > 0)
        body(static_cast<std::uint32_t>(row), std::uint64_t{keys[row]} >> shift);
    });
  };
  std::fill_n(ends, buckets + 1, 0);
  for_rows([&](std::uint32_t /*row*/, std::size_t bucket) { ++ends[bucket + 1]; });
  std::partial_sum(ends, ends + buckets + 1, ends);
  for_rows(
      [&](std::uint32_t row, std::size_t bucket) { sorted[ends[bucket]++] = {keys[row], row}; });

  const auto compare = [&](Keyed a, Keyed b) {
    if (a.key != b.key) return a.key < b.key ? -1 : 1;
    const int order = compare_rows(x, a.row, b.row);
    return order != 0 ? order : compare_rows(y, a.row, b.row);
  };
  Pace pace;
  for (std::size_t bucket = 0, at = 0, first = 0; bucket < buckets; ++bucket) {
    pace((ends[bucket] - at) * x.width());
    const auto before = [&](Keyed a, Keyed b) {
      const int order = compare(a, b);
      return order != 0 ? order < 0 : a.row < b.row;
    };
    // The copies of one row, which may be millions, are in order already.
    if (!std::is_sorted(sorted + at, sorted + ends[bucket], before))
      std::sort(sorted + at, sorted + ends[bucket], before);
    for (; at < ends[bucket]; ++at) {
      if (at > first && compare(sorted[first], sorted[at]) != 0) first = at;
      visit(sorted[at].row, sorted[first].row);
    }
  }
}

template void group_equal_rows(const WeightedRows<float>&, const WeightedRows<float>&,
                               FunctionRef<void(std::uint32_t, std::uint32_t)>);
template void group_equal_rows(const WeightedRows<double>&, const WeightedRows<double>&,
                               FunctionRef<void(std::uint32_t, std::uint32_t)>);

}  // namespace widrow::detail
