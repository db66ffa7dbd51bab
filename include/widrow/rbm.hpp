// The restricted Boltzmann machine (Smolensky 1986; Hinton 2002; Tieleman 2008).
//
// 0/1 units in two layers have the energy E = -h'Wv - visible_bias'v - hidden_bias'h, with W
// (hidden, visible). Each batch moves W by learning_rate times the mean of P(h|v) v' over the data,
// less its mean over chains that have run `n_steps` of block Gibbs sampling.
//
// Patterns hold 0/1, bool or probabilities. A machine whose coding is bipolar takes and gives
// -1/+1, which it reads as 0/1.
#pragma once

#include <widrow/coding.hpp>
#include <widrow/log_partition.hpp>
#include <widrow/model.hpp>

namespace widrow {

struct RBMOptions {
  std::size_t n_hidden = 128;
  std::size_t batch_size = 10;
  /// "auto" is 1 / (max(3, sqrt(units) / 6) (1 + batches so far / 512)). Its steps are centred,
  /// and the machine's weights are their running mean. Any other rate gives the plain rule.
  LearningRate learning_rate = Auto::automatic;
  /// By default 10, or as many as make 5000 batches if that is more.
  std::optional<std::size_t> max_epochs{};
  /// The error is the mean squared difference between patterns and their reconstructions.
  std::optional<double> tol{};
  std::optional<std::size_t> patience{};
  bool shuffle = true;
  /// Chains carry on from batch to batch (PCD), or start at each batch's patterns (CD).
  bool persistent = true;
  std::size_t n_steps = 1;
  /// By default bipolar if the first patterns hold a negative number.
  std::optional<Coding> coding{};
  std::optional<std::uint64_t> random_state{};
  std::optional<std::size_t> n_threads{};
};

struct RBMSampleOptions {
  /// By default the rows of the initial states, or 1.
  std::optional<std::size_t> n_samples{};
  std::size_t n_steps = 1000;
  /// By default the model's own option, or a fresh seed.
  std::optional<std::uint64_t> random_state{};
  std::uint64_t first_index = 0;
};

class WIDROW_API RBM : public Model {
 public:
  explicit RBM(const RBMOptions& options = {});
  /// For a loaded model: `RBM(Model::load(path))`.
  explicit RBM(Model model) : Model(std::move(model), "RBM") {}
  /// `weights` is (hidden, visible), and sets `n_hidden`.
  static RBM from_weights(const View& weights, const View& visible_bias = {},
                          const View& hidden_bias = {}, RBMOptions options = {});

  /// `x` is (rows, visible).
  void fit(const View& x, const Hooks& hooks = {}) { Model::fit({{"X", x}}, hooks); }
  void partial_fit(const View& x, std::optional<std::size_t> epochs = 1, const Hooks& hooks = {}) {
    Model::partial_fit({{"X", x}}, epochs, hooks);
  }

  /// P(h = 1 | v), (rows, hidden).
  [[nodiscard]] Array transform(const View& x) const { return apply("transform", x); }
  /// The mean of v given hidden values from 0 to 1, (rows, visible).
  [[nodiscard]] Array inverse_transform(const View& hidden) const {
    return apply("inverse_transform", hidden);
  }
  /// The last visible state of each of several independent chains, as int8 (samples, visible).
  /// They start at the rows of `initial_states`, or else spread evenly over patterns that the
  /// machine has lately learned, or at random if it has learned none.
  [[nodiscard]] Array sample(const RBMSampleOptions& options = {}, const View& initial_states = {},
                             const Hooks& hooks = {}) const;

  /// F(v) = -ln sum_h exp(-E). This and the next three give float64 (rows).
  [[nodiscard]] Array free_energy(const View& x) const { return apply("free_energy", x); }
  /// sum_i ln P(v_i | the other visible units).
  [[nodiscard]] Array pseudo_likelihood(const View& x) const {
    return apply("pseudo_likelihood", x);
  }
  /// An unbiased estimate of that, from one unit that the seed and the row's number choose.
  [[nodiscard]] Array score_samples(const View& x) const { return apply("score_samples", x); }
  /// ln P(v), with the error of `log_partition`. Without any `random_state` its seed is 0.
  [[nodiscard]] Array log_likelihood(const View& x, const EstimateOptions& options = {},
                                     const Hooks& hooks = {}) const;
  /// Exact if either layer has at most 24 units.
  [[nodiscard]] LogPartition log_partition(double temperature = 1,
                                           const EstimateOptions& options = {},
                                           const Hooks& hooks = {}) const;

  [[nodiscard]] Array weights() const { return array("weights"); }
  [[nodiscard]] Array visible_bias() const { return array("visible_bias"); }
  [[nodiscard]] Array hidden_bias() const { return array("hidden_bias"); }
};

}  // namespace widrow
