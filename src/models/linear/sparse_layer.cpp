#include "models/linear/sparse_layer.hpp"

#include <bit>
#include <cmath>

#include "platform/pace.hpp"

namespace widrow::detail {
namespace {

/// Calls `body` on parts of a long row, each of which takes moments.
template <class T, class Body>
void in_parts(const kernels::SparseRow<T>& row, std::size_t outputs, const Body& body) {
  const auto part = [&](std::size_t k, std::size_t end) {
    body(kernels::SparseRow<T>{row.indices + k, row.values + k, end - k});
  };
  paced_ranges(row.count, part, 1 + 64 * Pace::elements / outputs);
}

}  // namespace

template <class T>
kernels::Weights<T> answering(const kernels::Weights<T>& weights, std::size_t inputs,
                              std::size_t nonzeros, Scratch& scratch) {
  constexpr std::size_t band = 64;
  constexpr std::size_t line = padded<T>(1);
  const std::size_t n = weights.outputs;
  if (!weights.by_output || n <= 2 || nonzeros < inputs) return weights;
  const std::size_t pitch = std::min(padded<T>(n), std::bit_ceil(n));
  T* copy = scratch.take<T>(inputs * pitch + line);
  paced((inputs + band - 1) / band, band * pitch, [&](std::size_t k) {
    const std::size_t count = std::min(band, inputs - k * band);
    std::fill_n(copy + k * band * pitch, count * pitch + line, T(0));
    dense<T>().transpose(weights.values + k * band, weights.stride, n, count,
                         copy + k * band * pitch, pitch);
  });
  return {copy, n, pitch, false};
}

template <class T>
double SparsePatterns<T>::length(std::size_t row) const {
  const SparsePattern<T> own = (*this)[row];
  double sum = 0;
  for (std::size_t k = 0; k < own.s.count; ++k) sum += double{own.s.values[k]} * own.taught[k];
  return std::max(0.0, sum + 2.0 * own.along + rest.power);
}

template <class T>
SparseScaling<T>::SparseScaling(const Scaler<T>& scaler, Scratch& scratch,
                                std::span<const double> salience)
    : scaler_(&scaler), salience_(salience) {
  const auto all = [](const Buffer<T>& values, T value) {
    return std::ranges::all_of(values, [=](T own) { return own == value; });
  };
  if (scaler.low.empty() && all(scaler.factor, 1) && all(scaler.offset, 0)) return;
  const std::size_t n = scaler.factor.size();
  T* c = scratch.take<T>(n);
  std::fill_n(c, n, T(0));
  scaler.apply(c, c, 1);
  const auto gather = [&](const auto& belongs) -> kernels::SparseRow<T> {
    const std::size_t count = std::count_if(c, c + n, belongs);
    auto* indices = scratch.take<std::uint32_t>(count);
    T* values = scratch.take<T>(count);
    for (std::size_t j = 0, k = 0; k < count; ++j) {
      indices[k] = static_cast<std::uint32_t>(j);
      values[k] = c[j];
      k += belongs(c[j]) ? 1 : 0;
    }
    return {indices, values, count};
  };
  // A large c and s would cancel. A column whose mean exceeds its deviation is less than half
  // zeros, so writing those out at most doubles the work.
  written_ = gather([](T value) { return !(std::abs(value) <= 1); });
  for (std::size_t k = 0; k < written_.count; ++k) c[written_.indices[k]] = 0;
  whole_rest_ = c;
  rest_.c = gather([](T value) { return value != 0; });
  rest_.taught = taught(rest_.c, scratch);
  rest_.power = sparse_kernels<T>().dot({rest_.c.indices, rest_.taught, rest_.c.count}, c);
}

template <class T>
const T* SparseScaling<T>::taught(const kernels::SparseRow<T>& values, Scratch& scratch) const {
  if (salience_.empty()) return values.values;
  T* to = scratch.take<T>(values.count);
  for (std::size_t k = 0; k < values.count; ++k)
    to[k] = static_cast<T>(salience_[values.indices[k]] * values.values[k]);
  return to;
}

template <class T>
SparseRows<T> SparseScaling<T>::scaled(const SparseRows<T>& rows, std::size_t count,
                                       Scratch& scratch) const {
  const Scaler<T>& map = *scaler_;
  const T* low = map.low.empty() ? nullptr : map.low.data();
  const auto of = [&map, low, high = map.high.data(), offset = map.offset.data(),
                   factor = map.factor.data(), rest = whole_rest_](std::size_t j, T x) {
    const bool bent = low != nullptr && (x < low[j] || x > high[j]);
    return (bent ? static_cast<T>(map.at(x, j)) : (x - offset[j]) * factor[j]) - rest[j];
  };
  const std::size_t most = rows.starts[count] + count * written_.count;
  T* values = scratch.take<T>(most);
  if (written_.count == 0) {
    paced(most, 1, [&](std::size_t k) { values[k] = of(rows.indices[k], rows.values[k]); });
    return {rows.starts, rows.indices, values};
  }
  auto* starts = scratch.take<std::size_t>(count + 1);
  auto* indices = scratch.take<std::uint32_t>(most);
  std::size_t size = starts[0] = 0;
  paced(count, 1 + most / count, [&](std::size_t row) {
    const kernels::SparseRow<T> own = rows[row];
    for (std::size_t k = 0, w = 0; k < own.count || w < written_.count; ++size) {
      const std::uint32_t given = k < own.count ? own.indices[k] : UINT32_MAX;
      const std::uint32_t always = w < written_.count ? written_.indices[w] : UINT32_MAX;
      indices[size] = std::min(given, always);
      values[size] = given <= always ? of(given, own.values[k++]) : written_.values[w];
      w += always <= given ? 1 : 0;
    }
    starts[row + 1] = size;
  });
  return {starts, indices, values};
}

template <class T>
SparsePatterns<T> SparseScaling<T>::patterns(const SparseRows<T>& rows, std::size_t count,
                                             Scratch& scratch) const {
  SparsePatterns<T> all{.rows = whole_rest_ != nullptr ? scaled(rows, count, scratch) : rows,
                        .rest = rest_};
  all.taught = taught({all.rows.indices, all.rows.values, all.rows.starts[count]}, scratch);
  if (rest_.c.count == 0) return all;
  T* along = scratch.take<T>(count);
  paced(count, 1 + all.rows.starts[count] / count, [&](std::size_t row) {
    const SparsePattern<T> own = all[row];
    along[row] = sparse_kernels<T>().dot({own.s.indices, own.taught, own.s.count}, whole_rest_);
  });
  all.along = along;
  return all;
}

template <class T>
void SparseScaling<T>::for_blocks(
    const View& x, double value_work, double row_work,
    FunctionRef<void(const SparsePatterns<T>&, std::size_t, std::size_t)> body) const {
  constexpr double reading_work = 32;
  const auto rows = static_cast<double>(x.rows());
  const double values = static_cast<double>(x.values().rows()) / rows + 1;
  const double work =
      (values + static_cast<double>(written_.count)) * (value_work + reading_work) + row_work;
  const auto grain = static_cast<std::size_t>(std::clamp(1e7 / work, 1.0, 384.0));
  parallel_ranges(x.rows(), grain, work * rows, [&](std::size_t first, std::size_t end) {
    Scratch scratch;
    const SparseRows<T> block = sparse_rows<T>(x, "X", first, end - first, scratch);
    body(patterns(block, end - first, scratch), first, end - first);
  });
}

template <class T>
SparseLayer<T>::SparseLayer(const kernels::Weights<T>& weights, const Biases<T>& biases,
                            const Rest<T>& rest, Scratch& scratch, bool answers)
    : weights_(weights), biases_(biases), rest_(rest) {
  if (rest.c.count == 0) return;
  const std::size_t pitch = padded<T>(weights.outputs);
  pending_ = scratch.take<T>(2 * pitch);
  resting_ = pending_ + pitch;
  std::fill_n(pending_, 2 * pitch, T(0));
  if (!answers) return;
  in_parts(rest.c, pitch,
           [&](const auto& part) { sparse_kernels<T>().add_sums(weights, part, resting_); });
}

template <class T>
SparseLayer<T> SparseLayer<T>::part(std::size_t first, std::size_t count) const {
  SparseLayer some = *this;
  some.weights_.values += weights_.by_output ? first * weights_.stride : first;
  some.weights_.outputs = count;
  if (biases_.values != nullptr) some.biases_.values += first * biases_.stride;
  if (pending_ == nullptr) return some;
  some.pending_ += first;
  some.resting_ += first;
  return some;
}

template <class T>
void SparseLayer<T>::sums(const SparsePattern<T>& pattern, T* to) const {
  const std::size_t n = weights_.outputs;
  std::fill_n(to, padded<T>(n), T(0));
  sparse_kernels<T>().add_sums(weights_, pattern.s, to);
  for (std::size_t j = 0; pending_ != nullptr && j < n; ++j)
    to[j] += resting_[j] + pattern.along * pending_[j];
  for (std::size_t j = 0; biases_.values != nullptr && j < n; ++j)
    to[j] += biases_.values[j * biases_.stride];
}

template <class T>
void SparseLayer<T>::add_steps(const SparsePattern<T>& pattern, const T* steps) const {
  const std::size_t n = weights_.outputs;
  sparse_kernels<T>().add_steps(weights_, {pattern.s.indices, pattern.taught, pattern.s.count},
                                steps);
  const T overlap = pattern.along + rest_.power;
  for (std::size_t j = 0; pending_ != nullptr && j < n; ++j) {
    pending_[j] += steps[j];
    resting_[j] += overlap * steps[j];
  }
  for (std::size_t j = 0; biases_.learned && j < n; ++j)
    biases_.values[j * biases_.stride] += steps[j];
}

template <class T>
void SparseLayer<T>::settle() const {
  if (pending_ == nullptr) return;
  in_parts<T>({rest_.c.indices, rest_.taught, rest_.c.count}, weights_.outputs,
              [&](const auto& part) { sparse_kernels<T>().add_steps(weights_, part, pending_); });
  std::fill_n(pending_, weights_.outputs, T(0));
}

template kernels::Weights<float> answering(const kernels::Weights<float>&, std::size_t, std::size_t,
                                           Scratch&);
template kernels::Weights<double> answering(const kernels::Weights<double>&, std::size_t,
                                            std::size_t, Scratch&);
template struct SparsePatterns<float>;
template struct SparsePatterns<double>;
template class SparseScaling<float>;
template class SparseScaling<double>;
template class SparseLayer<float>;
template class SparseLayer<double>;

}  // namespace widrow::detail
