#include "models/rbm/partition.hpp"

#include <cmath>

#include "linalg/log_weights.hpp"

namespace widrow::detail {
namespace {

/// The machines whose energies are (1 - beta) times that of independent units, plus beta times the
/// RBM's.
template <class T>
class Bridge {
 public:
  Bridge(const Layers<T>& layers, const std::optional<Recent<T>>& recent)
      : layers_(&layers),
        reverse_(layers.upside_down()),
        visible_(logits(recent ? recent->visible_means() : nullptr, layers.visible)),
        hidden_(logits(recent ? recent->hidden_means() : nullptr, layers.hidden)),
        bias_gap_(layers.visible_bias) {
    dense<T>().add_scaled(bias_gap_.data(), -1, visible_.data(), layers.visible);
  }

  /// About those of one step of one run.
  [[nodiscard]] double cycles() const {
    return static_cast<double>((layers_->visible + 100) * (layers_->hidden + 100)) / 8;
  }

  [[nodiscard]] LogPartition cross(std::size_t runs, std::size_t steps, std::uint64_t seed) const {
    Buffer<double> log_weights(runs, softplus_sum(visible_) + softplus_sum(hidden_));
    const double work = 10 * cycles() * static_cast<double>(runs * steps);
    parallel_ranges(runs, 16, work, [&](std::size_t begin, std::size_t end) {
      std::vector<Stream> streams;
      for (std::size_t r = begin; r < end; ++r) streams.emplace_back(seed, r);
      anneal(streams, steps, &log_weights[begin]);
    });
    return log_mean_weight(log_weights);
  }

 private:
  /// A unit that was always off lately may still come on.
  static Buffer<T> logits(const T* means, std::size_t n) {
    Buffer<T> result(n);
    for (std::size_t i = 0; means != nullptr && i < n; ++i) {
      const double mean = std::clamp<double>(means[i], 0.002, 0.998);
      result[i] = static_cast<T>(exact_log(mean / (1 - mean)));
    }
    return result;
  }

  static double softplus_sum(const Buffer<T>& x) {
    return rbm_kernels<T>().softplus_sum(x.data(), 0, x.data(), x.size());
  }

  /// Each step multiplies a run's weight by the gain of its visible state, with the hidden units
  /// summed out, and then moves the state at the new beta.
  void anneal(std::span<Stream> streams, std::size_t steps, double* log_weights) const {
    const kernels::Rbm<T>& kernels = rbm_kernels<T>();
    const std::size_t m = streams.size();
    Scratch scratch;
    const PaddedRows<T> v(scratch, m, visible_.size());
    const PaddedRows<T> h(scratch, m, hidden_.size());
    auto* gap = scratch.take<T>(h.width);
    const auto stream = [=](std::size_t r) -> Stream& { return streams[r]; };
    v.for_rows(m, [&](std::size_t r) { std::ranges::copy(visible_, v[r]); });
    Pace pace;
    T beta = 0;
    for (std::size_t step = 1; step <= steps; ++step, pace(m * layers_->weights_size())) {
      const T before = std::exchange(
          beta, static_cast<T>(static_cast<double>(step) / static_cast<double>(steps)));
      v.draw(m, stream);
      layers_->up(v, m, h);
      h.for_rows(m, [&](std::size_t r) {
        std::transform(h[r], h[r] + h.width, hidden_.begin(), gap, std::minus{});
        log_weights[r] += (beta - before) * dense<T>().dot(bias_gap_.data(), v[r], v.width) +
                          (kernels.softplus_sum(hidden_.data(), beta, gap, h.width) -
                           kernels.softplus_sum(hidden_.data(), before, gap, h.width));
        kernels.approach(h[r], 1 - beta, hidden_.data(), h.width);
      });
      h.draw(m, stream);
      reverse_.up(h, m, v);
      v.for_rows(
          m, [&](std::size_t r) { kernels.approach(v[r], 1 - beta, visible_.data(), v.width); });
    }
  }

  const Layers<T>* layers_;
  Layers<T> reverse_;
  /// The biases of the independent units.
  Buffer<T> visible_;
  Buffer<T> hidden_;
  /// The RBM's visible biases, less theirs.
  Buffer<T> bias_gap_;
};

}  // namespace

template <class T>
LogPartition rbm_log_partition(const Layers<T>& layers, const std::optional<Recent<T>>& recent,
                               double temperature, const Effort& effort, std::uint64_t seed) {
  if (temperature != 1) {
    Layers<T> scaled(layers.visible, layers.hidden);
    scaled.approach(layers, static_cast<T>(std::min(1 / temperature, Layers<T>::largest)));
    if (!scaled.bounded() || temperature * Layers<T>::largest < 1)
      refuse("the temperature is so low that ln Z overflows");
    return rbm_log_partition(scaled, recent, 1, effort, seed);
  }
  if (std::min(layers.visible, layers.hidden) <= effort.enumerated)
    return {.value = layers.log_partition()};
  const Bridge<T> bridge(layers, recent);
  return effort.spend(seed, 32, bridge.cycles(),
                      [&](std::size_t runs, std::size_t steps, std::uint64_t own) {
                        return bridge.cross(runs, steps, own);
                      });
}

template LogPartition rbm_log_partition(const Layers<float>&, const std::optional<Recent<float>>&,
                                        double, const Effort&, std::uint64_t);
template LogPartition rbm_log_partition(const Layers<double>&, const std::optional<Recent<double>>&,
                                        double, const Effort&, std::uint64_t);

}  // namespace widrow::detail
