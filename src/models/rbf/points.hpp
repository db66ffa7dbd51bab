// The training data as the solves see it: scaled, in double precision, each input once.
#pragma once

#include "models/rbf/network.hpp"
#include "platform/pace.hpp"
#include "runtime/supervised.hpp"

namespace widrow::detail::rbf {

struct Points {
  Matrix<double> z;           ///< (points, inputs)
  Matrix<double> y;           ///< (points, outputs): the mean target of the rows that merged.
  Buffer<double> weights;     ///< Their total sample weight.
  Buffer<double> slack;       ///< The point's share of the ridge.
  Buffer<std::uint32_t> row;  ///< The first of them in X.
  double epsilon = 0;         ///< The spacing of the model's numbers.

  [[nodiscard]] std::size_t size() const { return z.rows(); }
  /// The median slack of a sample of the points.
  [[nodiscard]] double typical_slack() const;
  [[nodiscard]] Points subset(std::span<const std::uint32_t> chosen) const;
  /// With each input divided by its `stretch`.
  [[nodiscard]] Points stretched(std::span<const double> stretch) const;
  /// In the order of their coordinates, so that the order of the rows moves no rounding.
  [[nodiscard]] Points sorted() const;
  /// `count` points in a scrambled order that depends on no seed. A smaller sample is the start of
  /// a larger one.
  [[nodiscard]] Points sample(std::size_t count) const;
  /// A point far closer to an earlier one than to the rest gives that one its weight, and goes.
  /// Such twins, often copies of one record, predict each other at any width that separates them.
  [[nodiscard]] Points without_twins() const;
  /// Divides each output by its mean deviation, which it returns, so that units give it no more
  /// say.
  Buffer<double> even_out_targets();
};

/// Leaves out rows of weight 0 and merges equal ones, so that a weight of 2 and a repeated row
/// give the same problem. `shares` is empty, or each row's share of the ridge.
template <class T>
Points distinct_points(const Examples<T>& data, const InputMap<T>& map,
                       std::span<const double> shares);

/// Offsets for the data, with `length_scale` if that is not empty. Otherwise columns of unlike
/// spread are evened out. `centers`, which may be empty, count as part of the data's extent.
template <class T>
InputMap<T> map_for(const Examples<T>& data, const Matrix<T>& centers, Buffer<T> length_scale);

/// The distance from each of the first `count` rows to its fourth nearest other place, or to the
/// furthest if there are fewer. 0 if all rows are at one place.
Buffer<double> neighbour_distances(const Matrix<double>& z, std::size_t count);
/// The median of those distances, from a sample of the rows.
double spacing_of(const Matrix<double>& z);
/// The diagonal of the box around the rows.
double extent_of(const Matrix<double>& z);

/// 0, 1, ..., count - 1
Buffer<std::uint32_t> numbers(std::size_t count);

/// The middle value, or the upper of two.
inline double median_of(Buffer<double> values) {
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::ranges::nth_element(values, middle);
  return *middle;
}

/// The chosen rows of a matrix.
template <class T>
Matrix<T> gather(const T* values, std::size_t columns, std::span<const std::uint32_t> rows) {
  Matrix<T> chosen(rows.size(), columns);
  paced(rows.size(), columns + 8,
        [&](std::size_t i) { std::copy_n(values + rows[i] * columns, columns, chosen[i]); });
  return chosen;
}

/// A copy in another precision.
template <class To, class From>
Matrix<To> converted(const Matrix<From>& from) {
  Matrix<To> to(from.rows(), from.columns());
  if (to.size() > 0) convert(from.view(), to.data());
  return to;
}

}  // namespace widrow::detail::rbf
