// Linear associators (Abdi 2.1-2.12). F is (rows, inputs), G is (rows, outputs), and the response
// to f is W f with W (outputs, inputs).
#pragma once

#include <widrow/model.hpp>

namespace widrow {

enum class AssociatorRule : std::uint8_t {
  pinv,         ///< W = G'(F+)': least squares, and the shortest W if several fit (2.10, 2.11).
  hebb,         ///< W = G'F (2.3).
  widrow_hoff,  ///< W += learning_rate (g - W f) f' after each pattern (2.6).
  batch,        ///< W += learning_rate (G' - W F') F once an epoch, which 2.8 sums up.
};

/// The mean squared error to reach. "auto" is 1e-8 of the targets' variance, or if they have none,
/// of their mean square.
using AssociatorGoal = std::optional<std::variant<Auto, double>>;

struct LinearAssociatorOptions {
  AssociatorRule rule = AssociatorRule::pinv;
  /// For pinv: adds ridge |W|^2 to the sum of squared errors. The bias is free.
  double ridge = 0;
  bool bias = false;
  bool scale = false;
  /// This and the next four serve the Widrow-Hoff rules. "auto" is stable on any data, and falls
  /// as a stream shows noise. For batch it starts at half the bound 2.9.
  LearningRate learning_rate = Auto::automatic;
  std::size_t max_epochs = 1000;
  AssociatorGoal tol = Auto::automatic;
  std::optional<std::size_t> patience{};
  bool shuffle = true;
  std::optional<std::uint64_t> random_state{};
  std::optional<std::size_t> n_threads{};
  /// For widrow_hoff: a factor on the rate for each input, Rescorla and Wagner's alpha.
  std::optional<std::vector<double>> salience{};
  /// For widrow_hoff: keeps the weights before a call's trials, and after every so many of them.
  std::optional<std::size_t> record_every{};
};

class WIDROW_API LinearAssociator : public Model {
 public:
  explicit LinearAssociator(const LinearAssociatorOptions& options = {});
  explicit LinearAssociator(Model model) : Model(std::move(model), "LinearAssociator") {}
  /// `weights` is (outputs, inputs), or (inputs) for one output; `bias` is (outputs).
  static LinearAssociator from_weights(const View& weights, const View& bias = {},
                                       const LinearAssociatorOptions& options = {});

  /// `x` is (rows, inputs); `y` is (rows) or (rows, outputs).
  void fit(const View& x, const View& y, const Hooks& hooks = {}) {
    Model::fit({{"X", x}, {"y", y}}, hooks);
  }
  /// pinv and hebb add the rows to those they have seen, once, whatever `epochs` is.
  void partial_fit(const View& x, const View& y, std::optional<std::size_t> epochs = 1,
                   const Hooks& hooks = {}) {
    Model::partial_fit({{"X", x}, {"y", y}}, epochs, hooks);
  }
  /// For each row, the cosine between the response and the target.
  [[nodiscard]] Array cosines(const View& x, const View& y) const {
    return call("cosines", {{"X", x}, {"y", y}}).take("result");
  }
  /// The batch rule's weights after `steps` epochs from zero on the latest call's data (2.8).
  [[nodiscard]] Array weights_at(std::size_t steps) const;
  [[nodiscard]] Array weights() const { return array("weights"); }
  [[nodiscard]] Array bias() const { return array("bias"); }
  /// With record_every: (records, outputs, inputs) and (records, outputs), of the latest call.
  [[nodiscard]] Array weight_history() const { return array("weight_history"); }
  [[nodiscard]] Array bias_history() const { return array("bias_history"); }
};

struct AutoAssociatorOptions {
  AssociatorRule rule = AssociatorRule::pinv;
  /// Answer with at most this many eigenvectors. The others are kept, for adding patterns.
  std::optional<std::size_t> n_components{};
  /// Store the patterns less their mean, and add it back on recall.
  bool center = false;
  LearningRate learning_rate = Auto::automatic;
  std::size_t max_epochs = 1000;
  AssociatorGoal tol = Auto::automatic;
  std::optional<std::size_t> patience{};
  bool shuffle = true;
  std::optional<std::uint64_t> random_state{};
  std::optional<std::size_t> n_threads{};
};

/// Which memory answers.
struct AutoRecallOptions {
  /// Use the eigenvectors from `first` up to, but not including, `last`.
  std::size_t first = 0;
  std::optional<std::size_t> last{};
  /// The memory after this many batch Widrow-Hoff steps (2.8), in place of the rule's own.
  std::optional<std::size_t> steps{};
};

/// G = F. With F'F = U diag(eigenvalues) U', the memory is held as U and is never formed: it is
/// UU' for pinv (2.12), and U diag(eigenvalues) U' for hebb (2.5). `predict` is plain recall.
class WIDROW_API AutoAssociator : public Model {
 public:
  explicit AutoAssociator(const AutoAssociatorOptions& options = {});
  explicit AutoAssociator(Model model) : Model(std::move(model), "AutoAssociator") {}

  void fit(const View& x, const Hooks& hooks = {}) { Model::fit({{"X", x}}, hooks); }
  /// Adds patterns. The Widrow-Hoff rules then learn from these for `epochs`.
  void partial_fit(const View& x, std::optional<std::size_t> epochs = 1, const Hooks& hooks = {}) {
    Model::partial_fit({{"X", x}}, epochs, hooks);
  }

  /// `known`, of shape (units) or (rows, units), marks the units that are given. They stay, and
  /// the rest come from the combination of eigenvectors that fits them best.
  [[nodiscard]] Array recall(const View& x, const View& known = {},
                             const AutoRecallOptions& options = {}) const;
  /// For each row, the cosine between it and its recall, both less the mean.
  [[nodiscard]] Array cosines(const View& x, const AutoRecallOptions& options = {}) const;
  /// The same for stored patterns, each recalled by a memory of all the others.
  [[nodiscard]] Array leave_one_out_cosines(const View& x) const {
    return apply("leave_one_out_cosines", x);
  }
  /// The projections on the eigenvectors, (rows, components), and back.
  [[nodiscard]] Array transform(const View& x) const { return apply("transform", x); }
  [[nodiscard]] Array inverse_transform(const View& z) const {
    return call("inverse_transform", {{"Z", z}}).take("result");
  }

  /// Falling, and all positive.
  [[nodiscard]] Array eigenvalues() const { return array("eigenvalues"); }
  /// (components, units), each with its largest element positive.
  [[nodiscard]] Array components() const { return array("components"); }
  [[nodiscard]] Array mean() const { return array("mean"); }
  /// These two form a (units, units) matrix.
  [[nodiscard]] Array weights() const { return array("weights"); }
  [[nodiscard]] Array weights_at(std::size_t steps) const;
};

}  // namespace widrow
