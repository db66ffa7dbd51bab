// RBM: its state, and contrastive divergence.
#include <cmath>

#include "data/checks.hpp"
#include "data/sample_size.hpp"
#include "models/kinds.hpp"
#include "models/rbm/operations.hpp"

namespace widrow::detail {
namespace {

/// The automatic rule's weights join their running mean after so many batches.
constexpr std::size_t batches_between_means = 16;

template <class T>
class RbmImpl : public Rbm<T> {
  using Rbm<T>::layers_, Rbm<T>::coding_, Rbm<T>::options_, Rbm<T>::recent_;
  using Impl::inputs, Impl::fitted, Impl::report;

 public:
  static void declare(Table<RbmImpl> table) {
    table.fit({"X"});
    table.from_weights({"weights", "visible_bias", "hidden_bias"}, &RbmImpl::from_weights);
    table.operation("transform", {"X"}, &RbmImpl::hidden_means);
    table.operation("inverse_transform", {"X"}, &RbmImpl::visible_means);
    table.operation("free_energy", {"X"}, &RbmImpl::free_energies);
    table.operation("log_likelihood", {"X"}, arguments<EstimateOptions>, &RbmImpl::log_likelihoods);
    table.operation("log_partition", {}, arguments<LogPartitionArguments>, &RbmImpl::partition);
    table.operation("pseudo_likelihood", {"X"}, &RbmImpl::pseudo_likelihoods);
    table.operation("score_samples", {"X"}, &RbmImpl::score_samples);
    table.operation("sample", {"initial_states"}, arguments<RBMSampleOptions>, &RbmImpl::sample);
    table.array("weights", [](const RbmImpl& rbm) { return rbm.layers_.weights_view(); });
    table.array("visible_bias", [](const RbmImpl& rbm) {
      return View(rbm.layers_.visible_bias.data(), {rbm.layers_.visible});
    });
    table.array("hidden_bias", [](const RbmImpl& rbm) {
      return View(rbm.layers_.hidden_bias.data(), {rbm.layers_.hidden});
    });
  }

  void configure(const RBMOptions& options) { options_ = options; }

  void from_weights(const Inputs& arrays) {
    const View& weights = arrays.at("weights");
    expect_matrix(weights, "weights");
    if (weights.rows() != options_.n_hidden) {
      refuse("weights has ", weights.rows(), " rows, one a hidden unit, but n_hidden is ",
             options_.n_hidden);
    }
    Scratch scratch;
    layers_ = Layers<T>(weights.columns(), weights.rows());
    layers_.set_weights(values_as<T>(weights, "weights", scratch));
    const auto read = [&](std::string_view name, std::size_t size, Buffer<T>& bias) {
      if (!arrays.find(name)) return;
      expect_shape(arrays.at(name), name, {size});
      std::copy_n(values_as<T>(arrays.at(name), name, scratch), size, bias.begin());
    };
    read("visible_bias", layers_.visible, layers_.visible_bias);
    read("hidden_bias", layers_.hidden, layers_.hidden_bias);
    if (!layers_.bounded())
      refuse("weights and biases must be at most ", Layers<T>::largest, " in size");
    start(options_.coding.value_or(Coding::binary));
  }

  void train(const Inputs& data, const TrainingCall& request) override {
    const View& view = this->patterns(data);
    const std::size_t rows = view.rows();
    const std::size_t batch = std::min(options_.batch_size, rows);
    require_memory(4.0 * sizeof(T) * static_cast<double>(batch) *
                       static_cast<double>(view.columns() + options_.n_hidden),
                   "a batch of this size", "lower batch_size or n_hidden");
    Scratch scratch;
    const T* x = values_as<T>(view, "X", scratch);
    const Coding coding =
        fitted ? coding_ : options_.coding.value_or(coding_of(x, rows * view.columns()));
    x = unit_values(x, 0, rows, view, "X", coding, scratch);
    if (!fitted) initialise(x, rows, view.columns(), coding);

    const std::span order(scratch.take<std::uint32_t>(rows), rows);
    const std::size_t batches = (rows + batch - 1) / batch;
    const Contrasts<T> work(scratch, 2 * batch + 1, inputs, layers_.hidden);
    // A net input sums the steps of many weights, so a larger machine needs smaller ones.
    const double slowness =
        std::max(4.0, std::sqrt(static_cast<double>(inputs + layers_.hidden)) / 3);
    const double share = share_of_batch(x, rows);
    if (!recent_ || !std::holds_alternative<Auto>(options_.learning_rate)) {
      moving_.reset();
    } else if (!moving_) {
      moving_ = layers_;
    }
    Pace pace;
    const auto epoch = [&] {
      const auto rate = [&] {
        return rate_at(options_.learning_rate, report.epochs,
                       share / (slowness + (static_cast<double>(updates_) - shortfall_) / 200));
      };
      // No step moves a parameter by more than the rate, so this rules out overflow.
      const double first_rate = rate();
      if (first_rate > 1e-14 * Layers<T>::largest) return Epoch{std::nan(""), first_rate};
      next_order(order, options_.shuffle, stream_);
      for (std::size_t first = 0, fresh = 0; first < rows; first += batch) {
        update(x, order.subspan(first, std::min(batch, rows - first)),
               static_cast<T>(rate() / static_cast<double>(batch)), work, pace);
        if (++fresh == batches_between_means || first + batch >= rows)
          average(std::exchange(fresh, 0));
      }
      shortfall_ += 1 - share;
      return Epoch{reconstruction_error(x, rows, rows < 512 ? 1 + rows / 32 : 17), first_rate};
    };
    const std::size_t most =
        options_.max_epochs.value_or(std::max<std::size_t>(10, (4999 + batches) / batches));
    const auto error = [&] { return reconstruction_error(x, rows, 1); };
    const auto hint = []() -> std::string {
      return "More hidden units reconstruct the patterns better";
    };
    if (options_.persistent) chains_.resize(std::max(n_chains_, batch) * layers_.hidden);
    const Variable none(static_cast<T*>(nullptr), 0);
    epochs_.run(report, request, {most, options_.tol, options_.patience},
                {.state = {{layers_.weights(0), layers_.weights_size()},
                           {layers_.visible_bias.data(), inputs},
                           {layers_.hidden_bias.data(), layers_.hidden},
                           moving_ ? Variable(moving_->weights(0), layers_.weights_size()) : none,
                           moving_ ? Variable(moving_->visible_bias.data(), inputs) : none,
                           moving_ ? Variable(moving_->hidden_bias.data(), layers_.hidden) : none,
                           {chains_.data(), chains_.size()},
                           recent_ ? recent_->means() : none,
                           recent_ ? recent_->codes() : none,
                           &n_chains_,
                           &updates_,
                           &shortfall_,
                           &stream_},
                 .epoch = epoch,
                 .error = error,
                 .hint = hint});
  }

  void persist(Archive& archive) override {
    layers_.persist(archive);
    archive("coding", coding_);
    archive.loading() ? archive("chains", chains_)
                      : archive.put("chains", View(chains_.data(), {n_chains_ * layers_.hidden}));
    archive("updates", updates_);
    if (!archive.loading() || archive.has("seen.shortfall")) archive("seen.shortfall", shortfall_);
    archive.require(shortfall_ <= static_cast<double>(updates_), "seen.shortfall");
    size_.persist(archive, "seen.size");
    archive("stream", stream_);
    if (archive.loading() && archive.has("recent.means")) recent_.emplace(layers_);
    if (recent_) archive.nested("recent", [&] { recent_->persist(archive); });
    if (archive.loading() && archive.has("moving.weights")) moving_.emplace();
    if (moving_) {
      archive.nested("moving", [&] { moving_->persist(archive); });
      archive.require(moving_->visible == layers_.visible && moving_->hidden == layers_.hidden,
                      "moving.weights");
    }
    epochs_.persist(archive);
    archive.require(coding_ <= Coding::bipolar, "coding");
    archive.require(layers_.hidden == options_.n_hidden && chains_.size() % layers_.hidden == 0 &&
                        rbm_kernels<T>().valid(chains_.data(), chains_.size(), false),
                    "chains");
    if (!archive.loading()) return;
    inputs = layers_.visible;
    n_chains_ = chains_.size() / layers_.hidden;
  }

 private:
  /// Probabilities show the binary coding at once, so only data of ones is read far.
  static Coding coding_of(const T* x, std::size_t size) {
    const T* telling = std::find_if(x, x + size, [](T value) { return value != 1; });
    return telling != x + size && *telling == -1 ? Coding::bipolar : Coding::binary;
  }

  void start(Coding coding) {
    coding_ = coding;
    recent_.emplace(layers_);
    stream_ = Stream(report.seed, 0);
    inputs = layers_.visible;
    fitted = true;
  }

  /// Small weights, and visible biases that give the data's means. Hidden units start mostly off:
  /// at first they all act alike, and many that are half on overshoot together and then saturate.
  void initialise(const T* x, std::size_t rows, std::size_t visible, Coding coding) {
    layers_ = Layers<T>(visible, options_.n_hidden);
    Buffer<double> sums(visible);
    const std::size_t step = 1 + rows / 4096;
    double count = 0;
    Pace pace;
    for (std::size_t r = 0; r < rows; r += step, ++count, pace(visible)) {
      std::transform(sums.begin(), sums.end(), x + r * visible, sums.begin(), std::plus{});
    }
    for (double& sum : sums) sum = (sum + 1) / (count - sum + 1);
    dense<double>().log(sums.data(), sums.data(), visible);
    std::ranges::copy(sums, layers_.visible_bias.begin());
    const auto hidden = static_cast<double>(layers_.hidden);
    std::fill_n(layers_.hidden_bias.begin(), layers_.hidden,
                static_cast<T>(-exact_log(std::max(1.0, std::sqrt(hidden) / 2 - 1))));
    const auto unit =
        static_cast<T>(1 / std::sqrt(static_cast<double>(visible) + hidden) * 0x1p-31);
    Stream stream(report.seed, 1);
    for (std::size_t i = 0; i < visible; ++i) {
      std::generate_n(layers_.weights(i), layers_.hidden, [&] {
        return static_cast<T>(static_cast<std::int32_t>(stream.word())) * unit;
      });
      pace(layers_.hidden);
    }
    start(coding);
  }

  /// 1, except for a call that is too short for a batch, among others that would have filled it.
  /// The automatic rate then makes that share of a step, so a stream learns alike however it is
  /// cut.
  double share_of_batch(const T* x, std::size_t rows) {
    if (rows >= options_.batch_size) {
      size_.rows = std::max(size_.rows, static_cast<double>(rows));
      return 1;
    }
    size_.add(BatchSize(WeightedRows<T>{x, rows, inputs, nullptr}, x, 0));
    return static_cast<double>(rows) /
           std::min(size_.rows, static_cast<double>(options_.batch_size));
  }

  /// `step` is for one pattern, so those of a short last batch count no more than others.
  void update(const T* x, std::span<const std::uint32_t> batch, T step, const Contrasts<T>& work,
              Pace& pace) {
    Layers<T>& layers = moving_ ? *moving_ : layers_;
    const std::size_t m = batch.size();
    const std::size_t hidden = layers.hidden;
    const PaddedRows<T> v = work.v.from(m);
    const PaddedRows<T> h = work.h.from(m);
    const auto stream = [this](std::size_t /*row*/) -> Stream& { return stream_; };
    v.for_rows(m, [&](std::size_t r) { std::copy_n(x + batch[r] * inputs, inputs, work.v[r]); });
    const std::size_t carried = options_.persistent ? std::min(m, n_chains_) : 0;
    h.for_rows(carried, [&](std::size_t r) { std::copy_n(&chains_[r * hidden], hidden, h[r]); });
    if (carried < m) layers.up(work.v, m, work.h);
    h.for_rows(m - carried, [&](std::size_t r) {
      draw_states(work.h[carried + r], h[carried + r], hidden, stream_);
    });
    for (std::size_t round = 1; round <= options_.n_steps; ++round) {
      pace(m * layers.weights_size());
      layers.down(h, m, v);
      v.draw(m, stream);
      // Where it can, one pass over the weights serves both the patterns and the chains.
      const bool together = carried == m && round == 1;
      together ? layers.up(work.v, 2 * m, work.h) : layers.up(v, m, h);
      if (round < options_.n_steps) h.draw(m, stream);
    }
    if (options_.persistent) {
      n_chains_ = std::max(n_chains_, m);
      h.for_rows(m,
                 [&](std::size_t r) { draw_states(h[r], &chains_[r * hidden], hidden, stream_); });
    }
    h.for_rows(2 * m, [&](std::size_t r) { dense<T>().logistic(work.h[r], work.h[r], hidden); });
    if (recent_) recent_->note(work, m);
    const bool centred = recent_ && moving_;
    h.for_rows(2 * m, [&](std::size_t r) {
      T* row = work.h[r];
      if (centred) dense<T>().add_scaled(row, -1, recent_->hidden_means(), hidden);
      const T factor = work.visible_factors[r] = r < m ? step : -step;
      work.hidden_factors[r] = 1;
      // A chance this small counts as 0, since subnormal products are slow.
      std::transform(row, row + hidden, row,
                     [=](T p) { return factor * ((p + T(0x1p-40)) - T(0x1p-40)); });
    });
    if (centred) recent_->centre(work, 2 * m);
    layers.add(work, 2 * m + (centred ? 1 : 0));
    ++updates_;
  }

  /// Steps keep the chains moving by tipping the machine from one class of patterns to the next, so
  /// only their mean has the classes in proportion. It is over about the latest third of them.
  void average(std::size_t batches) {
    if (!moving_) return;
    const auto lately = static_cast<double>(3 * batches);
    layers_.approach(*moving_,
                     static_cast<T>(lately / (static_cast<double>(updates_ - batches) + lately)));
  }

  /// Of every `step`th row, through the means of the hidden units.
  [[nodiscard]] double reconstruction_error(const T* x, std::size_t rows, std::size_t step) const {
    const std::size_t count = (rows + step - 1) / step;
    const std::size_t block = std::min<std::size_t>(count, 96);
    Scratch scratch;
    const PaddedRows<T> h(scratch, block, layers_.hidden);
    const PaddedRows<T> v(scratch, block, inputs);
    double sum = 0;
    Pace pace;
    for (std::size_t first = 0; first < count; first += block, pace(block * inputs)) {
      const std::size_t m = std::min(block, count - first);
      const kernels::Strided<T> patterns{x + first * step * inputs, step * inputs};
      layers_.up(patterns, m, h);
      h.for_rows(m, [&](std::size_t r) { dense<T>().logistic(h[r], h[r], layers_.hidden); });
      layers_.down(h, m, v);
      v.for_rows(m, [&](std::size_t r) {
        dense<T>().logistic(v[r], v[r], inputs);
        sum += dense<T>().squared_distance(v[r], patterns.data + r * patterns.row, inputs);
      });
    }
    return sum / static_cast<double>(count * inputs);
  }

  /// Under the automatic rule, the weights that take the steps. The machine's own are their mean.
  std::optional<Layers<T>> moving_;
  /// The hidden states of the persistent chains, in rows, of which `n_chains_` have begun.
  Buffer<T> chains_;
  std::size_t n_chains_ = 0;
  std::uint64_t updates_ = 0;
  /// What the updates on short calls have lacked of whole batches.
  double shortfall_ = 0;
  SampleSize size_;
  Stream stream_;
  Epochs epochs_;
};

}  // namespace

Kind rbm_kind() {
  return kind_of<RBMOptions, RbmImpl>("RBM", {"batch_size", "persistent", "n_steps"});
}

}  // namespace widrow::detail
