#include "models/rbm/layers.hpp"

#include <algorithm>
#include <cmath>

#include "models/boltzmann/enumeration.hpp"
#include "platform/errors.hpp"

namespace widrow::detail {
namespace {

/// Skipping zeros leaves every sum as it is, so the choice is one of speed alone. It pays for rows
/// of c that fill several vectors, when enough of a is zero; a few of its rows tell.
template <class T>
bool worth_skipping(kernels::Strided<T> a, std::size_t rows, std::size_t columns,
                    std::size_t width) {
  if (width * sizeof(T) < 128) return false;
  std::size_t filled = 0;
  for (const std::size_t row : {std::size_t{0}, rows / 3, 2 * rows / 3, rows - 1}) {
    filled += rbm_kernels<T>().count_nonzero(a.data + row * a.row, columns);
  }
  return static_cast<double>(filled) < 0.62 * 4 * static_cast<double>(columns);
}

template <class T>
void product(const kernels::Product<T>& whole, bool sparse) {
  multiply_parallel(whole, sparse ? rbm_kernels<T>().sparse_multiply : multiply<T>);
}

/// Dense::transpose, in squares that stay in cache.
template <class T>
void transpose(const T* from, std::size_t from_row, std::size_t rows, std::size_t columns, T* to,
               std::size_t to_row) {
  constexpr std::size_t side = 128;
  Pace pace;
  for (std::size_t j = 0; j < columns; j += side) {
    for (std::size_t i = 0; i < rows; i += side, pace(side * side)) {
      dense<T>().transpose(from + i * from_row + j, from_row, std::min(side, rows - i),
                           std::min(side, columns - j), to + j * to_row + i, to_row);
    }
  }
}

}  // namespace

template <class T>
Layers<T>::Layers(std::size_t n_visible, std::size_t n_hidden)
    : visible(n_visible), hidden(n_hidden), stride_(PaddedRows<T>::pitch(n_hidden)) {
  require_memory(sizeof(T) * static_cast<double>(visible + 1) * static_cast<double>(stride_),
                 message("an RBM of ", visible, " by ", hidden, " units"), "lower n_hidden");
  visible_bias.resize(padded<T>(visible));
  hidden_bias.resize(padded<T>(hidden));
  weights_ = cleared<T>(visible * stride_);
}

template <class T>
View Layers<T>::weights_view() const {
  return {weights_.data(),
          dtype_of<T>(),
          {hidden, visible},
          {sizeof(T), static_cast<std::ptrdiff_t>(stride_ * sizeof(T))}};
}

template <class T>
void Layers<T>::set_weights(const T* given) {
  transpose(given, visible, hidden, visible, weights_.data(), stride_);
}

template <class T>
bool Layers<T>::bounded() const {
  const auto small = [](const Buffer<T>& values) {
    return std::ranges::none_of(values,
                                [](T value) { return std::abs(value) > static_cast<T>(largest); });
  };
  return small(weights_) && small(visible_bias) && small(hidden_bias);
}

template <class T>
Layers<T> Layers<T>::upside_down() const {
  Layers other(hidden, visible);
  other.visible_bias = hidden_bias;
  other.hidden_bias = visible_bias;
  transpose(weights_.data(), stride_, visible, hidden, other.weights_.data(), other.stride_);
  return other;
}

template <class T>
void Layers<T>::up(kernels::Strided<T> v, std::size_t rows, const PaddedRows<T>& out) const {
  product<T>({.m = rows,
              .n = hidden,
              .k = visible,
              .a = v,
              .b = {weights_.data(), stride_},
              .c = out.data,
              .c_row = out.stride,
              .start = hidden_bias.data()},
             worth_skipping(v, rows, visible, hidden));
}

template <class T>
void Layers<T>::down(kernels::Strided<T> h, std::size_t rows, const PaddedRows<T>& out) const {
  // A tile of the transposed weights at a time, used while it is in the nearest cache.
  constexpr std::size_t width = 256 / sizeof(T);
  const bool sparse = worth_skipping(h, rows, hidden, visible);
  const double work = static_cast<double>(rows + 4) * static_cast<double>(weights_.size());
  parallel_ranges(visible, 4 * width, work / 2, [&](std::size_t begin, std::size_t end) {
    constexpr std::size_t depth = 64;
    alignas(64) std::array<T, depth * width> tile;
    Pace pace;
    for (std::size_t j = begin; j < end; j += width) {
      const std::size_t n = std::min(width, end - j);
      if (n < width) tile.fill(0);
      for (std::size_t first = 0; first < hidden; first += depth, pace(rows * depth)) {
        const std::size_t k = std::min(depth, hidden - first);
        dense<T>().transpose(weights(j) + first, stride_, n, k, tile.data(), width);
        const kernels::Product<T> part{.m = rows,
                                       .n = n,
                                       .k = k,
                                       .a = {h.data + first, h.row},
                                       .b = {tile.data(), width},
                                       .c = out.data + j,
                                       .c_row = out.stride,
                                       .start = first > 0 ? out.data + j : &visible_bias[j],
                                       .start_row = first > 0 ? out.stride : 0};
        sparse ? rbm_kernels<T>().sparse_multiply(part) : multiply(part);
      }
    }
  });
}

template <class T>
void Layers<T>::add(const Contrasts<T>& terms, std::size_t rows) {
  const PaddedRows<T>& v = terms.v;
  const PaddedRows<T>& h = terms.h;
  product<T>({.m = visible,
              .n = hidden,
              .k = rows,
              .a = {v.data, 1, v.stride},
              .b = h,
              .c = weights_.data(),
              .c_row = stride_,
              .start = weights_.data(),
              .start_row = stride_},
             worth_skipping<T>(v, rows, visible, hidden));
  multiply_parallel<T>({.m = 1,
                        .n = visible,
                        .k = rows,
                        .a = {terms.visible_factors, 0},
                        .b = v,
                        .c = visible_bias.data(),
                        .c_row = 0,
                        .start = visible_bias.data()});
  h.for_rows(rows, [&](std::size_t r) {
    dense<T>().add_scaled(hidden_bias.data(), terms.hidden_factors[r], h[r], hidden);
  });
}

template <class T>
void Layers<T>::approach(const Layers& other, T share) {
  const auto blend = [=](Buffer<T>& own, const Buffer<T>& theirs) {
    paced_ranges(own.size(), [&](std::size_t begin, std::size_t end) {
      rbm_kernels<T>().approach(&own[begin], share, &theirs[begin], end - begin);
    });
  };
  blend(weights_, other.weights_);
  blend(visible_bias, other.visible_bias);
  blend(hidden_bias, other.hidden_bias);
}

template <class T>
double Layers<T>::free_energy(const T* v, const T* net) const {
  return -dense<T>().dot(visible_bias.data(), v, visible) -
         rbm_kernels<T>().softplus_sum(net, 0, net, hidden);
}

// ln P(v_i | the rest) = -ln(1 + exp(F(v) - F(v with unit i flipped)))
template <class T>
double Layers<T>::pseudo_likelihood(const T* v, const T* net, std::size_t begin,
                                    std::size_t end) const {
  const auto softplus_sum = rbm_kernels<T>().softplus_sum;
  const double own = softplus_sum(net, 0, net, hidden);
  Scratch scratch;
  auto* gains = scratch.take<double>(end - begin);
  Pace pace;
  for (std::size_t i = begin; i < end; ++i, pace(hidden)) {
    const T change = 1 - 2 * v[i];
    gains[i - begin] =
        change * visible_bias[i] + (softplus_sum(net, change, weights(i), hidden) - own);
  }
  return -rbm_kernels<double>().softplus_sum(gains, 0, gains, end - begin) *
         (static_cast<double>(visible) / static_cast<double>(end - begin));
}

template <class T>
double Layers<T>::reconstruction_error(const T* x, std::size_t rows, std::size_t step) const {
  const std::size_t count = (rows + step - 1) / step;
  const std::size_t block = std::min<std::size_t>(count, 96);
  Scratch scratch;
  const PaddedRows<T> h(scratch, block, hidden);
  const PaddedRows<T> v(scratch, block, visible);
  double sum = 0;
  Pace pace;
  for (std::size_t first = 0; first < count; first += block, pace(block * visible)) {
    const std::size_t m = std::min(block, count - first);
    const kernels::Strided<T> patterns{x + first * step * visible, step * visible};
    up(patterns, m, h);
    h.for_rows(m, [&](std::size_t r) { dense<T>().logistic(h[r], h[r], hidden); });
    down(h, m, v);
    v.for_rows(m, [&](std::size_t r) {
      dense<T>().logistic(v[r], v[r], visible);
      sum += dense<T>().squared_distance(v[r], patterns.data + r * patterns.row, visible);
    });
  }
  return sum / static_cast<double>(count * visible);
}

template <class T>
double Layers<T>::log_partition() const {
  if (hidden < visible) return upside_down().log_partition();
  const std::size_t states = std::size_t{1} << visible;
  const std::size_t block = std::min<std::size_t>(states, 128);
  Buffer<double> parts(states / block);
  parallel_for(parts.size(), 50.0 * static_cast<double>(states * hidden), [&](std::size_t part) {
    Scratch scratch;
    const PaddedRows<T> v(scratch, block, visible);
    const PaddedRows<T> net(scratch, block, hidden);
    auto* terms = scratch.take<double>(block);
    for (std::size_t r = 0; r < block; ++r) {
      for (std::size_t i = 0; i < visible; ++i)
        v[r][i] = static_cast<T>((part * block + r) >> i & 1);
    }
    up(v, block, net);
    net.for_rows(block, [&](std::size_t r) { terms[r] = -free_energy(v[r], net[r]); });
    parts[part] = log_sum_exp(terms, block);
  });
  return log_sum_exp(parts.data(), parts.size());
}

template <class T>
void Layers<T>::persist(Archive& archive) {
  if (!archive.loading()) {
    archive.put("weights", weights_view());
    archive.put("visible_bias", View(visible_bias.data(), {visible}));
    archive.put("hidden_bias", View(hidden_bias.data(), {hidden}));
    return;
  }
  const Array given(archive.get("weights", dtype_of<T>(), 2));
  const View of_visible = archive.get("visible_bias", dtype_of<T>(), 1);
  const View of_hidden = archive.get("hidden_bias", dtype_of<T>(), 1);
  archive.require(given.size() > 0 && given.shape() == Shape{of_hidden.rows(), of_visible.rows()},
                  "weights");
  *this = Layers(of_visible.rows(), of_hidden.rows());
  set_weights(given.values<T>().data());
  convert(of_visible, visible_bias.data());
  convert(of_hidden, hidden_bias.data());
  archive.require(bounded(), "weights");
}

template class Layers<float>;
template class Layers<double>;

}  // namespace widrow::detail
