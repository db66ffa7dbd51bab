#include "models/common/scaler.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "support/errors.hpp"
#include "support/threads.hpp"

namespace widrow::detail {
namespace {

/// The weighted mean of `term(value, column)` down each column.
template <class T, class Term>
Buffer<double> column_means(const T* x, std::size_t rows, std::size_t columns, const T* weights,
                            const Term& term) {
  Buffer<double> sums(columns);
  double total = 0;
  const std::size_t rows_a_poll = 1 + (std::size_t{1} << 18) / columns;
  std::size_t until_poll = rows_a_poll;
  for (std::size_t i = 0; i < rows; ++i, x += columns) {
    const double weight = weights != nullptr ? weights[i] : 1;
    if (weight == 0) continue;
    total += weight;
    for (std::size_t j = 0; j < columns; ++j) sums[j] += weight * term(x[j], j);
    if (--until_poll > 0) continue;
    until_poll = rows_a_poll;
    poll();
  }
  for (double& sum : sums) sum /= total;
  return sums;
}

}  // namespace

template <class T>
void Scaler<T>::fit(const T* x, std::size_t rows, std::size_t columns, const T* weights,
                    bool center) {
  Buffer<T> offset(columns);
  if (center) {
    // Summing differences from one row keeps the mean of a constant column exact.
    const T* origin = x;
    for (std::size_t i = 0; weights != nullptr && weights[i] == 0; ++i) origin += columns;
    const auto shift = column_means(x, rows, columns, weights,
                                    [=](double value, std::size_t j) { return value - origin[j]; });
    for (std::size_t j = 0; j < columns; ++j) offset[j] = static_cast<T>(origin[j] + shift[j]);
  }
  const auto variance = column_means(x, rows, columns, weights, [&](double value, std::size_t j) {
    return (value - offset[j]) * (value - offset[j]);
  });
  Buffer<T> factor(columns);
  for (std::size_t j = 0; j < columns; ++j) {
    // A spread within rounding of the mean is no signal, and must not be magnified.
    const double size = std::abs(offset[j]);
    const double deviation = std::sqrt(variance[j]);
    const bool constant = deviation <= std::numeric_limits<T>::epsilon() * size / 2;
    factor[j] = static_cast<T>(1 / (constant ? std::max(size, 1.0) : deviation));
    // Below this the squares underflow, and a column that varies would pass for a constant one.
    const double first = std::max<double>(size, std::abs(x[j]));
    if (!std::isnormal(factor[j]) || (constant && first > 0 && first < 1e-150)) {
      refuse("column ", j, " holds values such as ", x[j],
             ", too far from 1 to be scaled; change its units");
    }
  }
  offset_ = std::move(offset);
  factor_ = std::move(factor);
}

template <class T>
void Scaler<T>::undo(T* y, std::size_t rows) const {
  const std::size_t columns = factor_.size();
  for (std::size_t i = 0; columns > 0 && i < rows; ++i, y += columns) {
    for (std::size_t j = 0; j < columns; ++j) y[j] = y[j] / factor_[j] + offset_[j];
  }
}

template <class T>
void Scaler<T>::persist(Archive& archive, std::string_view name, std::size_t columns) {
  archive.nested(name, [&] {
    if (archive.loading() ? !archive.has("factor") : !*this) return;
    archive("offset", offset_);
    archive("factor", factor_);
    archive.require(offset_.size() == columns && factor_.size() == columns, "factor");
  });
}

template class Scaler<float>;
template class Scaler<double>;

}  // namespace widrow::detail
