#include "models/rbm/calibration.hpp"

#include <numeric>

namespace widrow::detail {
namespace {

constexpr std::size_t calibrating_chains = 128;

template <class T>
Buffer<double> column_means(const T* x, std::size_t stride, std::size_t rows, std::size_t columns) {
  Buffer<double> means(columns);
  paced(rows, columns, [&](std::size_t r) {
    std::transform(means.begin(), means.end(), x + r * stride, means.begin(), std::plus{});
  });
  for (double& mean : means) mean /= static_cast<double>(rows);
  return means;
}

/// Chains from the hidden states of recent patterns.
template <class T>
class Probes {
 public:
  Probes(const Layers<T>& layers, const Recent<T>& recent, std::uint64_t seed, Scratch& scratch)
      : layers_(&layers),
        reverse_(layers.upside_down()),
        v_(scratch, calibrating_chains, layers.visible),
        starts_(scratch, calibrating_chains, layers.visible),
        chances_(scratch, calibrating_chains, layers.visible),
        h_(scratch, calibrating_chains, layers.hidden),
        stream_(seed, 0) {
    const Buffer<std::uint32_t> order = recent.by_likeness();
    h_.for_rows(calibrating_chains, [&](std::size_t r) { recent.recall(order, seed, r, h_[r]); });
    first_means = step(Buffer<double>(layers.visible));
    starts_.for_rows(calibrating_chains, [&](std::size_t r) {
      std::transform(chances_[r], chances_[r] + layers.visible, first_means.begin(), starts_[r],
                     [](T chance, double mean) { return chance - static_cast<T>(mean); });
    });
    first_overlap_ = overlap();
  }

  /// With `offset` added to the visible biases. Returns the visible units' mean chances.
  Buffer<double> step(const Buffer<double>& offset) {
    const auto stream = [this](std::size_t /*row*/) -> Stream& { return stream_; };
    std::ranges::transform(offset, layers_->visible_bias, reverse_.hidden_bias.begin(),
                           [](double more, T bias) { return bias + static_cast<T>(more); });
    reverse_.up(h_, calibrating_chains, v_);
    v_.for_rows(calibrating_chains,
                [&](std::size_t r) { dense<T>().logistic(v_[r], chances_[r], v_.width); });
    v_.draw(calibrating_chains, stream);
    layers_->up(v_, calibrating_chains, h_);
    h_.draw(calibrating_chains, stream);
    return column_means(chances_.data, chances_.stride, calibrating_chains, v_.width);
  }

  /// How much of their starts the chains still have, from 1 to 0.
  [[nodiscard]] double memory() const {
    return first_overlap_ > 0 ? std::clamp(overlap() / first_overlap_, 0.0, 1.0) : 0;
  }

  Buffer<double> first_means;

 private:
  [[nodiscard]] double overlap() const {
    double sum = 0;
    starts_.for_rows(calibrating_chains, [&](std::size_t r) {
      sum += dense<T>().dot(starts_[r], chances_[r], starts_.width);
    });
    return sum;
  }

  const Layers<T>* layers_;
  Layers<T> reverse_;
  PaddedRows<T> v_;
  /// The first chances, less their means.
  PaddedRows<T> starts_;
  PaddedRows<T> chances_;
  PaddedRows<T> h_;
  Stream stream_;
  double first_overlap_ = 0;
};

}  // namespace

template <class T>
void calibrate(Layers<T>& layers, const Recent<T>& recent, const T* x, std::size_t rows,
               double budget, std::uint64_t seed) {
  const auto steps = static_cast<std::size_t>(std::min(budget / calibrating_chains, 4096.0));
  if (steps < 1000) return;
  const std::size_t visible = layers.visible;
  const Buffer<double> wanted = column_means(x, visible, rows, visible);
  // The offset follows the lack of the means, times this gain. So it takes most of the lack away
  // along any direction that has a sixtieth of the variance, and cannot grow without end.
  const double gain = 64 / std::accumulate(wanted.begin(), wanted.end(), 1.0,
                                           [](double sum, double p) { return sum + p * (1 - p); });
  Scratch scratch;
  Probes<T> probes(layers, recent, seed, scratch);
  Buffer<double> offset(visible);
  Buffer<double> mean_offset(visible);
  const std::size_t settling = steps / 8;
  Pace pace;
  for (std::size_t step = 0; step < steps; ++step, pace(layers.weights_size())) {
    const Buffer<double> means = probes.step(offset);
    // Chains that keep their classes also keep the accidents of their starts.
    const double memory = probes.memory();
    for (std::size_t i = 0; i < visible; ++i) {
      const double lack = wanted[i] + memory * (probes.first_means[i] - wanted[i]) - means[i];
      offset[i] += (gain * lack - offset[i]) / 64;
      if (step >= settling) mean_offset[i] += offset[i] / static_cast<double>(steps - settling);
    }
  }
  for (std::size_t i = 0; i < visible; ++i)
    layers.visible_bias[i] += static_cast<T>(mean_offset[i]);
}

template void calibrate(Layers<float>&, const Recent<float>&, const float*, std::size_t, double,
                        std::uint64_t);
template void calibrate(Layers<double>&, const Recent<double>&, const double*, std::size_t, double,
                        std::uint64_t);

}  // namespace widrow::detail
