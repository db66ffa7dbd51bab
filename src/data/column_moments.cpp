#include "data/column_moments.hpp"

#include <cmath>

namespace widrow::detail {
namespace {

/// means[j] = the weighted mean of `term(value, j)` down column j.
template <class T, class Term>
void column_means(const WeightedRows<T>& table, double* means, const Term& term) {
  std::fill_n(means, table.columns, 0.0);
  double total = 0;
  Buffer<double> filled(table.sparse ? table.columns
                                     : 0);  // the weight of the values that are not 0
  paced(table.rows, table.width(), [&](std::size_t i) {
    const double weight = table.weight(i);
    if (weight == 0) return;
    total += weight;
    if (table.sparse) {
      return table.for_nonzeros(i, [&](std::size_t j, T value) {
        means[j] += weight * term(value, j);
        filled[j] += weight;
      });
    }
    const T* x = table[i];
    for (std::size_t j = 0; j < table.columns; ++j) means[j] += weight * term(x[j], j);
  });
  for (std::size_t j = 0; j < filled.size(); ++j) {
    if (filled[j] < total) means[j] += (total - filled[j]) * term(0, j);
  }
  for (std::size_t j = 0; j < table.columns; ++j) means[j] /= total;
}

template <class T>
void mean_squares(const WeightedRows<T>& table, const double* about, double* squares) {
  column_means(table, squares,
               [=](double x, std::size_t j) { return (x - about[j]) * (x - about[j]); });
}

/// A spread within the rounding of the mean is no signal, and must not be magnified.
template <class T>
double rounding_of(double mean) {
  return std::numeric_limits<T>::epsilon() * std::abs(mean) / 2;
}

}  // namespace

template <class T>
ColumnMoments::ColumnMoments(const WeightedRows<T>& table, bool center)
    : means_(table.columns), variances_(table.columns) {
  std::size_t first = 0;
  while (table.weight(first) == 0) ++first;
  Buffer<T> room(table.sparse ? table.columns : 0);
  const T* x = table.whole(first, room.data());
  if (center) {
    // Summing differences from one row keeps the mean of a constant column exact.
    column_means(table, means_.data(), [=](double value, std::size_t j) { return value - x[j]; });
    for (std::size_t j = 0; j < table.columns; ++j) means_[j] = static_cast<T>(x[j] + means_[j]);
  }
  mean_squares(table, means_.data(), variances_.data());
  for (std::size_t j = 0; j < table.columns; ++j) {
    if (variances_[j] == 0) factor_of<T>(0, x[j], j);  // refuses squares that have underflowed
  }
}

ColumnMoments ColumnMoments::blended(const ColumnMoments& batch, double share) const {
  if (!*this) return batch;
  ColumnMoments all = *this;
  for (std::size_t j = 0; j < means_.size(); ++j) {
    const double gap = batch.means_[j] - means_[j];
    all.means_[j] += share * gap;
    all.variances_[j] =
        (1 - share) * (variances_[j] + share * gap * gap) + share * batch.variances_[j];
  }
  return all;
}

template <class T>
bool ColumnMoments::excludes(const WeightedRows<T>& table, double share) const {
  if (!*this) return false;
  Scratch scratch;
  auto* squares = scratch.take<double>(table.columns);
  mean_squares(table, means_.data(), squares);
  for (std::size_t j = 0; j < table.columns; ++j) {
    // Twice the variance, so that rounding cannot exclude rows that have just been counted.
    const double rounding = rounding_of<T>(means_[j]);
    if (share * squares[j] > 2 * (variances_[j] + rounding * rounding)) return true;
  }
  return false;
}

template <class T>
Scaler<T> ColumnMoments::scaler() const {
  Scaler<T> scaler{.offset = Buffer<T>(means_.begin(), means_.end())};
  for (std::size_t j = 0; j < means_.size(); ++j) {
    const double deviation = std::sqrt(variances_[j]);
    const bool idle = deviation <= rounding_of<T>(means_[j]);
    scaler.factor.push_back(factor_of<T>(idle ? 0 : deviation, means_[j], j));
    scaler.idle.push_back(idle ? 1 : 0);
  }
  return scaler;
}

#define WIDROW_INSTANTIATE(T)                                                  \
  template ColumnMoments::ColumnMoments(const WeightedRows<T>&, bool);         \
  template bool ColumnMoments::excludes(const WeightedRows<T>&, double) const; \
  template Scaler<T> ColumnMoments::scaler() const;
WIDROW_INSTANTIATE(float)
WIDROW_INSTANTIATE(double)
#undef WIDROW_INSTANTIATE

}  // namespace widrow::detail
