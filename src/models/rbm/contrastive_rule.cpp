#include "models/rbm/contrastive_rule.hpp"

#include <cmath>

#include "models/rbm/calibration.hpp"

namespace widrow::detail {
namespace {

/// The most chains that take turns. On binarised Fashion-MNIST in batches of 10 they gain three
/// nats of likelihood, and 512 gain four, but turns among batches of 100 skew the samples.
constexpr std::size_t most_chains = 192;

/// The automatic rule's weights join their running mean after so many batches. That is one more
/// pass over them to the batches' 48, and far quicker than the machine tips.
constexpr std::size_t batches_between_means = 16;

}  // namespace

// Small weights, and visible biases that give the data's means. Hidden units start mostly off:
// at first they all act alike, and many that are half on overshoot together and then saturate.
template <class T>
Layers<T> ContrastiveRule<T>::first_layers(const T* x, std::size_t rows, std::size_t visible,
                                           std::size_t hidden, std::uint64_t seed) {
  Layers<T> layers(visible, hidden);
  Buffer<double> sums(visible);
  const std::size_t step = 1 + rows / 4096;
  double count = 0;
  Pace pace;
  for (std::size_t r = 0; r < rows; r += step, ++count, pace(visible))
    std::transform(sums.begin(), sums.end(), x + r * visible, sums.begin(), std::plus{});
  for (double& sum : sums) sum = (sum + 1) / (count - sum + 1);
  dense<double>().log(sums.data(), sums.data(), visible);
  std::ranges::copy(sums, layers.visible_bias.begin());
  const double odds_against = std::max(1.0, std::sqrt(static_cast<double>(hidden)) / 2 - 1);
  std::fill_n(layers.hidden_bias.begin(), hidden, static_cast<T>(-exact_log(odds_against)));
  const auto unit = static_cast<T>(1 / std::sqrt(static_cast<double>(visible + hidden)) * 0x1p-31);
  Stream stream(seed, 1);
  for (std::size_t i = 0; i < visible; ++i, pace(hidden)) {
    std::generate_n(layers.weights(i), hidden, [&] {
      return static_cast<T>(static_cast<std::int32_t>(stream.word())) * unit;
    });
  }
  return layers;
}

template <class T>
void ContrastiveRule<T>::train(const Trainee<T>& machine, const T* x, std::size_t rows,
                               const TrainingCall& request) {
  const RBMOptions& options = machine.options;
  Layers<T>& own = machine.layers;
  std::optional<Recent<T>>& recent = machine.recent;
  if (!recent || !std::holds_alternative<Auto>(options.learning_rate)) {
    moving_.reset();
  } else if (!moving_) {
    moving_ = own;
  }
  Layers<T>& layers = moving_ ? *moving_ : own;
  const std::size_t visible = layers.visible;
  const std::size_t batch = std::min(options.batch_size, rows);
  const std::size_t batches = (rows + batch - 1) / batch;
  const double share = share_of_batch({x, rows, visible, nullptr}, options.batch_size);
  if (options.persistent) {
    const std::size_t most = moving_ ? std::max(batch, most_chains) : batch;
    chains_.resize(std::max(n_chains_, most) * layers.hidden);
  }

  Scratch scratch;
  const std::span order(scratch.take<std::uint32_t>(rows), rows);
  const Contrasts<T> work(scratch, 2 * batch + 1, visible, layers.hidden);
  const auto rate = [&] {
    return rate_at(options.learning_rate, machine.report.epochs, share / slowness(layers));
  };
  Pace pace;
  const auto epoch = [&] {
    // No step moves a parameter by more than the rate, so this rules out overflow.
    const double first_rate = rate();
    if (first_rate > 1e-14 * Layers<T>::largest) return Epoch{std::nan(""), first_rate};
    next_order(order, options.shuffle, stream_);
    for (std::size_t first = 0, fresh = 0; first < rows; first += batch) {
      const std::size_t m = std::min(batch, rows - first);
      work.v.for_rows(m, [&](std::size_t r) {
        std::copy_n(x + order[first + r] * visible, visible, work.v[r]);
      });
      if (turn_ + m > chains_wanted(batch)) turn_ = 0;
      run_chains(layers, options, work, m, pace);
      // The patterns of a short last batch count no more than others.
      step(layers, recent, work, m, static_cast<T>(rate() / static_cast<double>(batch)));
      if (++fresh == batches_between_means || first + m == rows)
        average(own, std::exchange(fresh, 0), batch * options.n_steps);
    }
    shortfall_ += 1 - share;
    return Epoch{own.reconstruction_error(x, rows, rows < 512 ? 1 + rows / 32 : 17), first_rate};
  };
  const auto error = [&] { return own.reconstruction_error(x, rows, 1); };
  const auto hint = []() -> std::string {
    return "More hidden units reconstruct the patterns better";
  };
  const std::size_t most_epochs =
      options.max_epochs.value_or(std::max<std::size_t>(10, (4999 + batches) / batches));
  const Variable none(static_cast<T*>(nullptr), 0);
  const std::size_t earlier_epochs = machine.report.epochs;
  epochs_.run(machine.report, request, {most_epochs, options.tol, options.patience},
              {.state = {{own.weights(0), own.weights_size()},
                         {own.visible_bias.data(), visible},
                         {own.hidden_bias.data(), own.hidden},
                         moving_ ? Variable(layers.weights(0), own.weights_size()) : none,
                         moving_ ? Variable(layers.visible_bias.data(), visible) : none,
                         moving_ ? Variable(layers.hidden_bias.data(), own.hidden) : none,
                         {chains_.data(), chains_.size()},
                         recent ? recent->means() : none,
                         recent ? recent->codes() : none,
                         &n_chains_,
                         &turn_,
                         &updates_,
                         &shortfall_,
                         &stream_},
               .epoch = epoch,
               .error = error,
               .hint = hint});
  // A run of a given length is left as it is, so that more epochs can be added to it.
  const bool whole = !request.epochs && !options.max_epochs && machine.report.stop == Stop::budget;
  if (!whole || machine.report.epochs == earlier_epochs) return;
  if (!moving_ || !recent || !options.persistent) return;
  const auto patterns = static_cast<double>(most_epochs * rows);
  calibrate(own, *recent, x, rows, patterns / 2, derived_seed(machine.report.seed, 3));
}

/// 1, except for a call that is too short for a batch, among others that would have filled it. The
/// automatic rate then makes that share of a step, so a stream learns alike however it is cut.
template <class T>
double ContrastiveRule<T>::share_of_batch(const WeightedRows<T>& patterns, std::size_t batch_size) {
  const auto rows = static_cast<double>(patterns.rows);
  if (patterns.rows >= batch_size) {
    size_.rows = std::max(size_.rows, rows);
    return 1;
  }
  size_.add(BatchSize(patterns, static_cast<const T*>(nullptr), 0));
  return rows / std::min(size_.rows, static_cast<double>(batch_size));
}

/// One over the automatic rate. A net input sums the steps of many weights, so a larger machine
/// needs smaller ones; centred steps on images are still stable at 1.5 times this first rate. A
/// slower fall leaves the mean weights favouring some classes, and a quicker one costs likelihood.
template <class T>
double ContrastiveRule<T>::slowness(const Layers<T>& layers) const {
  const double size = std::sqrt(static_cast<double>(layers.visible + layers.hidden));
  if (moving_) return std::max(3.0, size / 6) * (1 + whole_batches() / 512);
  return std::max(4.0, size / 3) + whole_batches() / 200;  // for an old file's plain steps
}

/// Each step makes its chains' own states less likely, so a few chains that serve every batch run
/// too hot, and the machine that matches them is too cold. So as the automatic rate falls, more
/// chains take turns. A chain is then slower to answer a step, so the second turn comes only after
/// the 5000 batches that small data gets, whose classes need the quickest answer.
template <class T>
std::size_t ContrastiveRule<T>::chains_wanted(std::size_t batch) const {
  const auto turns = static_cast<std::size_t>(moving_ ? whole_batches() / 3000 : 1);
  return std::max(batch, std::min(turns * batch, most_chains));
}

/// Follows the `m` patterns in `work` by as many chains, and gives all their hidden net inputs.
template <class T>
void ContrastiveRule<T>::run_chains(const Layers<T>& layers, const RBMOptions& options,
                                    const Contrasts<T>& work, std::size_t m, Pace& pace) {
  const std::size_t hidden = layers.hidden;
  const PaddedRows<T> v = work.v.from(m);
  const PaddedRows<T> h = work.h.from(m);
  const auto stream = [this](std::size_t /*row*/) -> Stream& { return stream_; };
  const auto chain = [&](std::size_t r) { return &chains_[(turn_ + r) * hidden]; };
  // A chain that does not carry on starts at a pattern.
  const std::size_t carried = options.persistent ? std::min(m, n_chains_ - turn_) : 0;
  if (carried < m) layers.up(work.v, m, work.h);
  h.for_rows(m, [&](std::size_t r) {
    if (r >= carried) return draw_states(work.h[r], h[r], hidden, stream_);
    std::copy_n(chain(r), hidden, h[r]);
  });
  for (std::size_t round = 1; round <= options.n_steps; ++round) {
    pace(m * layers.weights_size());
    layers.down(h, m, v);
    v.draw(m, stream);
    // Where it can, one pass over the weights serves both the patterns and the chains.
    const bool together = carried == m && round == 1;
    together ? layers.up(work.v, 2 * m, work.h) : layers.up(v, m, h);
    if (round < options.n_steps) h.draw(m, stream);
  }
  if (!options.persistent) return;
  h.for_rows(m, [&](std::size_t r) { draw_states(h[r], chain(r), hidden, stream_); });
  turn_ += m;
  n_chains_ = std::max(n_chains_, turn_);
}

/// Moves the weights by what `run_chains` left, at this rate for each pattern.
template <class T>
void ContrastiveRule<T>::step(Layers<T>& layers, std::optional<Recent<T>>& recent,
                              const Contrasts<T>& work, std::size_t m, T rate) {
  const std::size_t hidden = layers.hidden;
  const PaddedRows<T>& h = work.h;
  h.for_rows(2 * m, [&](std::size_t r) { dense<T>().logistic(h[r], h[r], hidden); });
  if (recent) recent->note(work, m);
  const bool centred = recent && moving_;
  h.for_rows(2 * m, [&](std::size_t r) {
    if (centred) dense<T>().add_scaled(h[r], -1, recent->hidden_means(), hidden);
    const T factor = work.visible_factors[r] = r < m ? rate : -rate;
    work.hidden_factors[r] = 1;
    // A chance this small counts as 0, since subnormal products are slow.
    std::transform(h[r], h[r] + hidden, h[r],
                   [=](T p) { return factor * ((p + T(0x1p-40)) - T(0x1p-40)); });
  });
  if (centred) recent->centre(work, 2 * m);
  layers.add(work, 2 * m + (centred ? 1 : 0));
  ++updates_;
}

/// Steps keep the chains moving by tipping the machine from one class of patterns to the next, so
/// only their mean has the classes in proportion. A long mean lags behind the features, so it looks
/// back no further than it takes 64 chains to lose their classes, at about 1000 steps each.
template <class T>
void ContrastiveRule<T>::average(Layers<T>& mean, std::size_t batches,
                                 std::size_t chain_steps) const {
  if (!moving_) return;
  const auto earlier = static_cast<double>(updates_ - batches);
  const double memory =
      std::clamp(64e3 / static_cast<double>(chain_steps), earlier / 8, earlier / 2);
  mean.approach(*moving_, static_cast<T>(1 / (1 + memory / static_cast<double>(batches))));
}

template <class T>
void ContrastiveRule<T>::persist(Archive& archive, const Layers<T>& layers) {
  const auto present = [&](std::string_view name) {
    return !archive.loading() || archive.has(name);
  };
  archive.loading() ? archive("chains", chains_)
                    : archive.put("chains", View(chains_.data(), {n_chains_ * layers.hidden}));
  archive.require(chains_.size() % layers.hidden == 0 &&
                      rbm_kernels<T>().valid(chains_.data(), chains_.size(), false),
                  "chains");
  if (archive.loading()) n_chains_ = chains_.size() / layers.hidden;
  if (present("turn")) archive("turn", turn_);
  archive.require(turn_ <= n_chains_, "turn");
  archive("updates", updates_);
  if (present("seen.shortfall")) archive("seen.shortfall", shortfall_);
  archive.require(shortfall_ <= static_cast<double>(updates_), "seen.shortfall");
  size_.persist(archive, "seen.size");
  archive("stream", stream_);
  if (archive.loading() && archive.has("moving.weights")) moving_.emplace();
  if (moving_) {
    archive.nested("moving", [&] { moving_->persist(archive); });
    archive.require(moving_->visible == layers.visible && moving_->hidden == layers.hidden,
                    "moving.weights");
  }
  epochs_.persist(archive);
}

template class ContrastiveRule<float>;
template class ContrastiveRule<double>;

}  // namespace widrow::detail
