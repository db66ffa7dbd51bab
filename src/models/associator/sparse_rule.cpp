#include "models/associator/sparse_rule.hpp"

#include <numeric>

#include "linalg/lanczos.hpp"
#include "platform/pace.hpp"

namespace widrow::detail {
namespace {

/// Turns the sums of outputs [first, first + count) into the row's targets less those sums.
template <class T>
void to_errors(const WeightedRows<T>& targets, std::size_t row, std::size_t first,
               std::size_t count, T* sums) {
  if (!targets.sparse) {
    const T* y = targets[row] + first;
    for (std::size_t j = 0; j < count; ++j) sums[j] = y[j] - sums[j];
    return;
  }
  for (std::size_t j = 0; j < count; ++j) sums[j] = -sums[j];
  const kernels::SparseRow<T> y = targets.sparse[row];
  std::size_t k = std::lower_bound(y.indices, y.indices + y.count, first) - y.indices;
  for (; k < y.count && y.indices[k] < first + count; ++k)
    sums[y.indices[k] - first] += y.values[k];
}

}  // namespace

template <class T>
SparseRule<T>::SparseRule(const Examples<T>& data, const Scaler<T>& scaler, bool bias,
                          std::span<const double> salience, Scratch& scratch)
    : targets_(data.y_rows()), inputs_(data.inputs), bias_(bias) {
  const SparseRows<T> rows = compressed(data.x_rows(), scratch).sparse;
  patterns_ = SparseScaling<T>(scaler, scratch, salience).patterns(rows, data.rows, scratch);
}

template <class T>
double SparseRule<T>::present(const SparseLayer<T>* from, const SparseLayer<T>* into,
                              std::span<const std::uint32_t> order, T rate) const {
  // Outputs learn apart. Where inputs recur, a narrow strip of them keeps its weights in the cache.
  const std::size_t outputs = targets_.columns;
  const std::size_t each = 1 + patterns_.rows.starts[targets_.rows] / targets_.rows;
  const std::size_t strip = (each * order.size() > 4 * inputs_ ? 1024 : 8192) / sizeof(T);
  Scratch outer;
  auto* squares = outer.take<double>((outputs + strip - 1) / strip);
  const auto learn_strip = [&](std::size_t first, std::size_t end) {
    const std::size_t n = end - first;
    const SparseLayer<T> answering = (from != nullptr ? from : into)->part(first, n);
    const SparseLayer<T> taught = (into != nullptr ? into : from)->part(first, n);
    Scratch scratch;
    T* e = scratch.take<T>(padded<T>(n));
    double sum = 0;
    paced(order.size(), each * n / 16 + 1, [&](std::size_t t) {
      const SparsePattern<T> pattern = patterns_[order[t]];
      const double weight = targets_.weight(order[t]);
      if (weight == 0) return;
      prefetch(patterns_.rows[order[std::min(t + 4, order.size() - 1)]]);
      from != nullptr ? answering.sums(pattern, e) : void(std::fill_n(e, padded<T>(n), T(0)));
      to_errors(targets_, order[t], first, n, e);
      sum += weight * dense<T>().dot(e, e, n);
      if (into == nullptr) return;
      const T step = rate * static_cast<T>(weight);
      for (std::size_t j = 0; j < n; ++j) e[j] *= step;
      taught.add_steps(pattern, e);
    });
    squares[first / strip] = sum;
  };
  parallel_ranges(outputs, strip, 4 * static_cast<double>(order.size() * each * outputs),
                  learn_strip);
  return std::accumulate(squares, squares + (outputs + strip - 1) / strip, 0.0);
}

template <class T>
std::span<const std::uint32_t> SparseRule<T>::all_rows(Scratch& scratch) const {
  const std::span order(scratch.take<std::uint32_t>(targets_.rows), targets_.rows);
  std::iota(order.begin(), order.end(), 0U);
  return order;
}

template <class T>
double SparseRule<T>::learn(const SparseLayer<T>& layer, std::span<const std::uint32_t> order,
                            T rate) const {
  return present(&layer, &layer, order, rate);
}

template <class T>
double SparseRule<T>::errors(LinearMap<T>& map, LinearMap<T>* into, T rate) const {
  Scratch scratch;
  const SparseLayer<T> from = layer(map, scratch);
  if (into == nullptr) return present(&from, nullptr, all_rows(scratch), 0);
  const SparseLayer<T> taught = layer(*into, scratch, false);
  const double squares = present(&from, &taught, all_rows(scratch), rate);
  taught.settle();
  return squares;
}

template <class T>
void SparseRule<T>::add_products(LinearMap<T>& into) const {
  Scratch scratch;
  const SparseLayer<T> taught = layer(into, scratch, false);
  present(nullptr, &taught, all_rows(scratch), 1);
  taught.settle();
}

template <class T>
double SparseRule<T>::largest_correlation(double tolerance) const {
  const std::size_t order = inputs_ + (bias_ ? 1 : 0);
  LinearMap<T> unit(inputs_, 1);
  LinearMap<T> product(inputs_, 1);
  return largest_eigenvalue(order, tolerance, [&](double* v) {
    unit.write(v, order, order);
    std::fill_n(product.matrix.data(), product.matrix.size(), T(0));
    Scratch scratch;
    const SparseLayer<T> from = layer(unit, scratch);
    const SparseLayer<T> into = layer(product, scratch, false);
    T* along = scratch.take<T>(padded<T>(1));
    paced(targets_.rows, 64, [&](std::size_t row) {
      from.sums(patterns_[row], along);
      *along *= static_cast<T>(targets_.weight(row));
      into.add_steps(patterns_[row], along);
    });
    into.settle();
    product.read(v, order, order);
  });
}

template <class T>
TouchedWeights<T>::TouchedWeights(LinearMap<T>& map, const SparsePatterns<T>& patterns,
                                  std::size_t rows, Scratch& scratch)
    : matrix_(&map.matrix) {
  if (!patterns || map.as_units() || patterns.along != nullptr) return;
  const std::size_t values = patterns.rows.starts[rows];
  if (values > 2 * map.inputs()) return;
  auto* inputs = scratch.take<std::uint32_t>(values + 1);
  std::sort(inputs, std::copy_n(patterns.rows.indices, values, inputs));
  inputs[values] = static_cast<std::uint32_t>(map.inputs());  // the biases
  inputs_ = {inputs, std::unique(inputs, inputs + values + 1)};
  kept_ = scratch.take<T>(inputs_.size() * matrix_->stride());
}

template <class T>
void TouchedWeights<T>::keep() {
  const std::size_t n = matrix_->stride();
  for (std::size_t k = 0; k < inputs_.size(); ++k)
    std::copy_n((*matrix_)[inputs_[k]], n, kept_ + k * n);
}

template <class T>
void TouchedWeights<T>::exchange() {
  const std::size_t n = matrix_->stride();
  for (std::size_t k = 0; k < inputs_.size(); ++k)
    std::swap_ranges(kept_ + k * n, kept_ + (k + 1) * n, (*matrix_)[inputs_[k]]);
}

template <class T>
bool TouchedWeights<T>::finite() const {
  return std::ranges::all_of(inputs_, [&](std::size_t i) {
    return dense<T>().all_finite((*matrix_)[i], matrix_->stride());
  });
}

template class SparseRule<float>;
template class SparseRule<double>;
template class TouchedWeights<float>;
template class TouchedWeights<double>;

}  // namespace widrow::detail
