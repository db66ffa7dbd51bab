// Products with rows of bits, for a strip of columns that is narrow enough to stay in cache.
#pragma once

#include <cstddef>
#include <cstdint>

namespace widrow::kernels {

/// Row r has the units from units[starts[r]] up to units[starts[r + 1]].
struct Lists {
  std::size_t rows;
  const std::uint32_t* starts;
  const std::uint32_t* units;
};

/// `table` has a row for each unit, and `rows` one for each list. All are `width` long.
struct Strips {
  static constexpr std::size_t width = 32;

  /// Sets each of `rows` to the sum of its units' rows.
  void (*gather)(const Lists& lists, const float* table, float* rows);
  /// Adds each of `rows`, times its weight, to its units' rows.
  void (*scatter)(const Lists& lists, const float* weights, const float* rows, float* table);
};

}  // namespace widrow::kernels
