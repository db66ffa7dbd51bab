// RBM: its checks, contrastive divergence, and its operations by name.
#include <cmath>

#include "models/common/checks.hpp"
#include "models/rbm/layers.hpp"
#include "models/rbm/options.hpp"
#include "support/threads.hpp"

namespace widrow::detail {
namespace {

/// Replaces net inputs by states. Each draw takes its key from two words of the stream.
template <class T>
void draw(const T* net, T* states, std::size_t n, Stream& stream) {
  const std::uint32_t key = stream.word();
  rbm_kernels<T>().draw(net, states, n, key, stream.word());
}

/// Rows of `view` from `first` as values from 0 to 1: `x` itself, or for -1/+1 a copy.
template <class T>
const T* unit_values(const T* x, std::size_t first, std::size_t rows, const View& view,
                     std::string_view name, Coding coding, Scratch& scratch) {
  const std::size_t size = rows * view.columns();
  const bool bipolar = coding == Coding::bipolar;
  if (!rbm_kernels<T>().valid(x, size, bipolar)) {
    const T* stray = std::find_if_not(
        x, x + size, [&](T value) { return rbm_kernels<T>().valid(&value, 1, bipolar); });
    refuse(position(view, name, first * view.columns() + (stray - x)), " is ", *stray,
           ", but the coding is ",
           bipolar ? "\"bipolar\" (-1/+1)" : "\"binary\" (0/1, or probabilities)",
           ". An RBM takes one coding throughout; scale other data to the range 0 to 1");
  }
  if (!bipolar) return x;
  T* copy = scratch.take<T>(size);
  std::transform(x, x + size, copy, [](T sign) { return (sign + 1) / 2; });
  return copy;
}

template <class T>
class RbmImpl : public Impl {
 public:
  [[nodiscard]] std::unique_ptr<Impl> clone() const override {
    return std::make_unique<RbmImpl>(*this);
  }
  void configure(std::string_view options) override {
    options_ = parse_options<RBMOptions>(options);
  }

  void assign(const Inputs& arrays, std::string_view arguments) override {
    arrays.allow({"weights", "visible_bias", "hidden_bias"});
    parse_options<NoOptions>(arguments);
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

  void train(const Inputs& data, const Session& session) override {
    data.allow({"X"});
    const View& view = data.at("X");
    fitted ? expect_width(view, "X", inputs, kind) : expect_matrix(view, "X");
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
    const Work work{{scratch, 2 * batch, inputs},
                    {scratch, 2 * batch, layers_.hidden},
                    scratch.take<T>(2 * batch)};
    // A net input sums the steps of many weights, so a larger machine needs smaller ones.
    const double slowness =
        std::max(4.0, std::sqrt(static_cast<double>(inputs + layers_.hidden)) / 3);
    const auto epoch = [&] {
      const auto rate = [&] {
        return rate_at(options_.learning_rate, report.epochs,
                       1 / (slowness + static_cast<double>(updates_) / 200));
      };
      // No step moves a parameter by more than the rate, so this rules out overflow.
      const double first_rate = rate();
      if (first_rate > 1e-14 * Layers<T>::largest) return Epoch{std::nan(""), first_rate};
      next_order(order, options_.shuffle, stream_);
      for (std::size_t first = 0; first < rows; first += batch) {
        update(x, order.subspan(first, std::min(batch, rows - first)),
               static_cast<T>(rate() / static_cast<double>(batch)), work);
      }
      return Epoch{reconstruction_error(x, rows, rows < 512 ? 1 + rows / 32 : 17), first_rate};
    };
    const std::size_t most =
        options_.max_epochs.value_or(std::max<std::size_t>(10, (4999 + batches) / batches));
    epochs_.run(
        report, session, {most, options_.tol, options_.patience}, epoch,
        [&] { return reconstruction_error(x, rows, 1); },
        []() -> std::string { return "More hidden units reconstruct the patterns better"; });
  }

  [[nodiscard]] Results call(std::string_view operation, const Inputs& arrays,
                             std::string_view arguments) const override {
    if (operation == "sample")
      return {"result", sample(arrays, parse_options<RBMSampleOptions>(arguments))};
    constexpr auto others = names("transform", "inverse_transform", "free_energy", "log_likelihood",
                                  "pseudo_likelihood", "score_samples");
    if (std::ranges::count(others, operation) == 0) return Impl::call(operation, arrays, arguments);
    arrays.allow({"X"});
    parse_options<NoOptions>(arguments);
    const View& x = arrays.at("X");
    const bool inverse = operation == "inverse_transform";
    expect_width(x, "X", inverse ? layers_.hidden : inputs, kind);
    return {"result", inverse                    ? visible_means(x)
                      : operation == "transform" ? hidden_means(x)
                                                 : scores(operation, x)};
  }

  [[nodiscard]] std::vector<std::string> array_names() const override {
    return {"weights", "visible_bias", "hidden_bias"};
  }
  [[nodiscard]] Array array(std::string_view name) const override {
    return Array(name == "weights"        ? layers_.weights_view()
                 : name == "visible_bias" ? View(layers_.visible_bias.data(), {inputs})
                                          : View(layers_.hidden_bias.data(), {layers_.hidden}));
  }

  void persist(Archive& archive) override {
    layers_.persist(archive);
    archive("coding", coding_);
    archive("chains", chains_);
    archive("updates", updates_);
    archive("stream", stream_);
    epochs_.persist(archive);
    archive.require(coding_ <= Coding::bipolar, "coding");
    archive.require(layers_.hidden == options_.n_hidden && chains_.size() % layers_.hidden == 0 &&
                        rbm_kernels<T>().valid(chains_.data(), chains_.size(), false),
                    "chains");
    if (archive.loading()) inputs = layers_.visible;
  }

 private:
  /// A batch's patterns, followed by as many chains.
  struct Work {
    PaddedRows<T> v;
    PaddedRows<T> h;
    T* factors;
  };

  /// Probabilities show the binary coding at once, so only data of ones is read far.
  static Coding coding_of(const T* x, std::size_t size) {
    const T* telling = std::find_if(x, x + size, [](T value) { return value != 1; });
    return telling != x + size && *telling == -1 ? Coding::bipolar : Coding::binary;
  }

  void start(Coding coding) {
    coding_ = coding;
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
    for (std::size_t r = 0; r < rows; r += step, ++count) {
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
      if (i % 256 == 255) poll();
    }
    start(coding);
  }

  /// `step` is for one pattern, so those of a short last batch count no more than others.
  void update(const T* x, std::span<const std::uint32_t> batch, T step, const Work& work) {
    const std::size_t m = batch.size();
    const std::size_t hidden = layers_.hidden;
    const PaddedRows<T> v = work.v.from(m);
    const PaddedRows<T> h = work.h.from(m);
    for (std::size_t r = 0; r < m; ++r) std::copy_n(x + batch[r] * inputs, inputs, work.v[r]);
    const std::size_t carried = options_.persistent ? std::min(m, chains_.size() / hidden) : 0;
    for (std::size_t r = 0; r < carried; ++r) std::copy_n(&chains_[r * hidden], hidden, h[r]);
    if (carried < m) layers_.up(work.v, m, work.h);
    for (std::size_t r = carried; r < m; ++r) draw(work.h[r], h[r], hidden, stream_);
    for (std::size_t round = 1; round <= options_.n_steps; ++round) {
      poll();
      layers_.down(h, m, v);
      for (std::size_t r = 0; r < m; ++r) draw(v[r], v[r], inputs, stream_);
      // Where it can, one pass over the weights serves both the patterns and the chains.
      carried == m&& round == 1 ? layers_.up(work.v, 2 * m, work.h) : layers_.up(v, m, h);
      for (std::size_t r = 0; round < options_.n_steps && r < m; ++r)
        draw(h[r], h[r], hidden, stream_);
    }
    if (options_.persistent) {
      chains_.resize(std::max(chains_.size(), m * hidden));
      for (std::size_t r = 0; r < m; ++r) draw(h[r], &chains_[r * hidden], hidden, stream_);
    }
    for (std::size_t r = 0; r < 2 * m; ++r) {
      T* row = work.h[r];
      const T factor = work.factors[r] = r < m ? step : -step;
      dense<T>().logistic(row, row, hidden);
      // A chance this small counts as 0, since subnormal products are slow.
      std::transform(row, row + hidden, row,
                     [=](T p) { return factor * ((p + T(0x1p-40)) - T(0x1p-40)); });
    }
    layers_.add(work.v, work.h, work.factors, 2 * m);
    ++updates_;
  }

  /// Of every `step`th row, through the means of the hidden units.
  [[nodiscard]] double reconstruction_error(const T* x, std::size_t rows, std::size_t step) const {
    const std::size_t count = (rows + step - 1) / step;
    const std::size_t block = std::min<std::size_t>(count, 96);
    Scratch scratch;
    const PaddedRows<T> h(scratch, block, layers_.hidden);
    const PaddedRows<T> v(scratch, block, inputs);
    double sum = 0;
    for (std::size_t first = 0; first < count; first += block) {
      poll();
      const std::size_t m = std::min(block, count - first);
      const kernels::Strided<T> patterns{x + first * step * inputs, step * inputs};
      layers_.up(patterns, m, h);
      for (std::size_t r = 0; r < m; ++r) dense<T>().logistic(h[r], h[r], layers_.hidden);
      layers_.down(h, m, v);
      for (std::size_t r = 0; r < m; ++r) {
        dense<T>().logistic(v[r], v[r], inputs);
        sum += dense<T>().squared_distance(v[r], patterns.data + r * patterns.row, inputs);
      }
    }
    return sum / static_cast<double>(count * inputs);
  }

  /// Calls `body(row, v, net)` with each pattern's values and the hidden units' net inputs.
  template <class Body>
  void for_patterns(const View& x, double passes, const Body& body) const {
    const double work =
        passes * static_cast<double>(inputs * layers_.hidden) + 30.0 * layers_.hidden;
    for_row_blocks<T>(x, "X", work, [&](const T* block, std::size_t first, std::size_t rows) {
      Scratch scratch;
      const T* v = unit_values(block, first, rows, x, "X", coding_, scratch);
      const PaddedRows<T> net(scratch, rows, layers_.hidden);
      layers_.up({v, inputs}, rows, net);
      for (std::size_t r = 0; r < rows; ++r) body(first + r, v + r * inputs, net[r]);
    });
  }

  [[nodiscard]] Array hidden_means(const View& x) const {
    Array result = Array::of<T>({x.rows(), layers_.hidden});
    T* out = result.values<T>().data();
    for_patterns(x, 1, [&](std::size_t row, const T* /*v*/, const T* net) {
      dense<T>().logistic(net, out + row * layers_.hidden, layers_.hidden);
    });
    return result;
  }

  [[nodiscard]] Array visible_means(const View& z) const {
    Array result = Array::of<T>({z.rows(), inputs});
    T* out = result.values<T>().data();
    const auto work = static_cast<double>(inputs * (layers_.hidden + 30));
    for_row_blocks<T>(z, "X", work, [&](const T* block, std::size_t first, std::size_t rows) {
      Scratch scratch;
      const PaddedRows<T> net(scratch, rows, inputs);
      layers_.down(
          {unit_values(block, first, rows, z, "X", Coding::binary, scratch), layers_.hidden}, rows,
          net);
      for (std::size_t r = 0; r < rows; ++r) {
        T* mean = out + (first + r) * inputs;
        dense<T>().logistic(net[r], mean, inputs);
        if (coding_ == Coding::bipolar)
          std::transform(mean, mean + inputs, mean, [](T p) { return 2 * p - 1; });
      }
    });
    return result;
  }

  [[nodiscard]] Array scores(std::string_view operation, const View& x) const {
    Array result = Array::of<double>({x.rows()});
    double* out = result.values<double>().data();
    if (operation == "pseudo_likelihood" || operation == "score_samples") {
      const bool all = operation == "pseudo_likelihood";
      for_patterns(x, all ? 30 : 1, [&](std::size_t row, const T* v, const T* net) {
        const std::size_t unit = all ? 0 : Stream(derived_seed(report.seed, 2), row).below(inputs);
        out[row] = layers_.pseudo_likelihood(v, net, unit, all ? inputs : unit + 1);
      });
      return result;
    }
    for_patterns(x, 1, [&](std::size_t row, const T* v, const T* net) {
      out[row] = layers_.free_energy(v, net);
    });
    if (operation == "log_likelihood") {
      std::transform(out, out + x.rows(), out,
                     [log_z = layers_.log_partition()](double f) { return -f - log_z; });
    }
    return result;
  }

  [[nodiscard]] Array sample(const Inputs& arrays, const RBMSampleOptions& options) const {
    arrays.allow({"initial_states"});
    constexpr std::string_view name = "initial_states";
    const View& given = arrays.find(name);
    if (given) expect_width(given, name, inputs, kind);
    const std::size_t count = options.n_samples.value_or(given ? given.rows() : 1);
    if (given) expect_shape(given, name, {count, inputs});
    const auto named = options.random_state ? options.random_state : options_.random_state;
    const std::uint64_t seed = named ? *named : fresh_seed();
    const std::size_t hidden = layers_.hidden;
    Array result = Array::of<std::int8_t>({count, inputs});
    std::optional<Layers<T>> reverse;
    if (options.n_steps > 1) reverse = layers_.upside_down();
    const double work = static_cast<double>(count) * static_cast<double>(options.n_steps) *
                        static_cast<double>((inputs + 30) * (hidden + 30));
    parallel_ranges(count, count < 256 ? 16 : 32, work, [&](std::size_t begin, std::size_t end) {
      const std::size_t m = end - begin;
      Scratch scratch;
      const PaddedRows<T> v(scratch, m, inputs);
      const PaddedRows<T> h(scratch, m, hidden);
      auto* streams = scratch.take<Stream>(m);
      const T* x = given ? unit_values(rows_as<T>(given, name, begin, m, scratch), begin, m, given,
                                       name, coding_, scratch)
                         : nullptr;
      for (std::size_t r = 0; r < m; ++r) {
        streams[r] = Stream(seed, options.first_index + begin + r);
        if (x != nullptr) {
          std::copy_n(x + r * inputs, inputs, v[r]);
        } else {
          std::fill_n(v[r], inputs, 0);
          draw(v[r], v[r], inputs, streams[r]);
        }
      }
      for (std::size_t step = 0; step < options.n_steps; ++step) {
        if (step % 16 == 15 || inputs * hidden > 100000) poll();
        layers_.up(v, m, h);
        for (std::size_t r = 0; r < m; ++r) draw(h[r], h[r], hidden, streams[r]);
        reverse ? reverse->up(h, m, v) : layers_.down(h, m, v);
        for (std::size_t r = 0; r < m; ++r) draw(v[r], v[r], inputs, streams[r]);
      }
      const int off = off_value(coding_);
      for (std::size_t r = 0; r < m; ++r) {
        std::transform(v[r], v[r] + inputs, &result.values<std::int8_t>()[(begin + r) * inputs],
                       [=](T on) { return off + (1 - off) * static_cast<int>(on); });
      }
    });
    return result;
  }

  RBMOptions options_;
  Layers<T> layers_;
  Coding coding_ = Coding::binary;
  /// The hidden states of the persistent chains, (chains, hidden).
  Buffer<T> chains_;
  std::uint64_t updates_ = 0;
  Stream stream_;
  Epochs epochs_;
};

const Registration<RBMOptions, RbmImpl<float>, RbmImpl<double>> registered("RBM", {"batch_size",
                                                                                   "persistent",
                                                                                   "n_steps"});

}  // namespace
}  // namespace widrow::detail
