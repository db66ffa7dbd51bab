#include "models/associator/patterns.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "linalg/lanczos.hpp"
#include "platform/pace.hpp"

namespace widrow::detail {

template <class T>
void PatternRows<T>::operator()(std::size_t first, std::size_t count, double* out,
                                std::size_t stride) const {
  Scratch scratch;
  T* room = scratch.take<T>(data.sparse_x ? std::max(data.inputs, data.outputs) : 0);
  const T* x = data.sparse_x ? room : scaler.apply(data.x + first * data.inputs, count, scratch);
  for (std::size_t row = first; row < first + count; ++row, out += stride) {
    if (data.sparse_x) data.x_rows().copy(row, room);
    if (data.sparse_x && scaler) scaler.apply(room, room, 1);
    double* end = std::copy_n(x, data.inputs, out);
    if (!data.sparse_x) x += data.inputs;
    if (one) *end++ = 1;
    end = std::copy_n(data.y_rows().whole(row, room), data.outputs, end);
    if (!weighted || data.weights == nullptr) continue;
    const double root = std::sqrt(static_cast<double>(data.weights[row]));
    std::for_each(out, end, [=](double& value) { value *= root; });
  }
}

template <class T>
double sum_of_squares(const T* values, std::size_t rows, std::size_t columns, const T* weights) {
  const std::size_t step = weights != nullptr ? 1 : 1 + 4096 / columns;
  double sum = 0;
  paced((rows + step - 1) / step, step * columns, [&](std::size_t k) {
    const std::size_t i = k * step;
    const T* part = values + i * columns;
    const std::size_t size = std::min(step, rows - i) * columns;
    double squares = dense<T>().dot(part, part, size);
    if (!std::isnormal(static_cast<T>(squares))) {
      squares =
          std::accumulate(part, part + size, 0.0, [](double s, double v) { return s + v * v; });
    }
    sum += squares * (weights != nullptr ? weights[i] : 1);
  });
  return sum;
}

template <class T>
double squared_errors(const LinearMap<T>& map, const Examples<T>& data, T* errors) {
  const std::size_t size = (data.inputs + 16) * data.outputs;
  const std::size_t grain = std::clamp<std::size_t>(400'000'000 / size, 1, 192);
  const std::size_t blocks = (data.rows + grain - 1) / grain;
  Scratch outer;
  auto* sums = outer.take<double>(blocks);
  parallel_ranges(data.rows, grain, static_cast<double>(size) * static_cast<double>(data.rows),
                  [&](std::size_t first, std::size_t last) {
                    const std::size_t count = (last - first) * data.outputs;
                    const T* y = data.y + first * data.outputs;
                    const T* weights = data.weights != nullptr ? data.weights + first : nullptr;
                    Scratch scratch;
                    T* e =
                        errors != nullptr ? errors + first * data.outputs : scratch.take<T>(count);
                    map.apply(data.x + first * data.inputs, e, last - first);
                    for (std::size_t i = 0; i < count; ++i) e[i] = y[i] - e[i];
                    sums[first / grain] = sum_of_squares(e, last - first, data.outputs, weights);
                    for (std::size_t i = 0; weights != nullptr && i < count; ++i) {
                      e[i] *= weights[i / data.outputs];
                    }
                  });
  return std::accumulate(sums, sums + blocks, 0.0);
}

template <class T>
double largest_correlation(const Examples<T>& data, const Scaler<T>& scaler, bool bias,
                           double tolerance) {
  const std::size_t n = data.inputs;
  const auto weight = [&](std::size_t row) { return data.weights ? data.weights[row] : T(1); };
  Scratch outer;
  if (data.rows == 1) {
    const T* x = scaler.apply(data.x, 1, outer);
    return weight(0) * (sum_of_squares<T>(x, 1, n, nullptr) + (bias ? 1 : 0));
  }
  // Fixed parts, added in order, so that threads do not change the bits.
  const std::size_t block = 6 * (1 + 1024 / n);
  const std::size_t blocks = (data.rows + block - 1) / block;
  const std::size_t parts = std::clamp<std::size_t>(data.rows * n / 100'000, 1, 16);
  const std::size_t stride = padded<T>(n + 1);
  T* unit = outer.take<T>(stride);
  T* sums = outer.take<T>(parts * stride);
  const auto add_part = [&](std::size_t part) {
    T* sum = sums + part * stride;
    std::fill_n(sum, n + 1, T(0));
    Pace pace;
    for (std::size_t b = blocks * part / parts; b < blocks * (part + 1) / parts; ++b) {
      pace(block * n / 16);
      const std::size_t count = std::min(block, data.rows - b * block);
      Scratch scratch;
      const T* x = scaler.apply(data.x + b * block * n, count, scratch);
      T* along = scratch.take<T>(count);
      kernels::use<kernels::Linear<T>>().sums({unit, n, 1, stride}, {x, count}, along, nullptr);
      for (std::size_t i = 0; i < count; ++i) sum[n] += along[i] *= weight(b * block + i);
      multiply<T>({1, n, count, {along, 0}, {x, n}, sum, 0, sum, 0});
    }
  };
  const std::size_t order = n + (bias ? 1 : 0);
  return largest_eigenvalue(order, tolerance, [&](double* v) {
    std::fill(unit + n, unit + stride, T(0));
    std::copy_n(v, order, unit);
    parallel_for(parts, 10 * static_cast<double>(data.rows * n), add_part);
    std::fill_n(v, order, 0.0);
    for (std::size_t part = 0; part < parts; ++part) {
      for (std::size_t i = 0; i < order; ++i) v[i] += sums[part * stride + i];
    }
  });
}

#define WIDROW_INSTANTIATE(T)                                                                     \
  template struct PatternRows<T>;                                                                 \
  template double squared_errors(const LinearMap<T>&, const Examples<T>&, std::add_pointer_t<T>); \
  template double sum_of_squares(const T*, std::size_t, std::size_t, const T*);                   \
  template double largest_correlation(const Examples<T>&, const Scaler<T>&, bool, double);
WIDROW_INSTANTIATE(float)
WIDROW_INSTANTIATE(double)
#undef WIDROW_INSTANTIATE

}  // namespace widrow::detail
