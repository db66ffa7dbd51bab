// Many multilayer networks trained in one call: replicates, sweeps, rules compared.
//
// Member k has its own seed, order of presentation, stopping point and report. Its bits depend
// on neither the population's size nor the threads, and it matches, to rounding, an MLP with
// its options and seed that is trained alone.
#pragma once

#include <widrow/mlp.hpp>

#include <map>

namespace widrow {

/// Options that differ between members, each with one value a member.
struct WIDROW_API Variation {
  Variation() = default;
  /// Numeric options: `Variation({{"learning_rate", rates}})`.
  explicit Variation(const std::map<std::string, std::vector<double>>& values);
  /// Any options, as a JSON object of lists: {"solver": ["sgd", "evolve"]}.
  static Variation from_json(std::string text);

  std::string json = "{}";
};

struct PopulationOptions {
  MLPOptions network{};
  /// By default, the length of the lists in `vary`, or else 100.
  std::optional<std::size_t> size{};
  Variation vary{};
  /// Member k's seed comes from (random_state, first_index + k), so a job can be split.
  std::size_t first_index = 0;
  /// These two default to the network's.
  std::optional<std::uint64_t> random_state{};
  std::optional<std::size_t> n_threads{};
  /// What every member starts from, in place of random weights: for each layer its weights, as
  /// rows (outputs, inputs), and its biases. Biases that are left out start at zero.
  std::vector<std::vector<std::vector<double>>> weights{};
  std::vector<std::vector<double>> biases{};
  /// Give one of these in place of `network`, for members of that class. In JSON they are
  /// "network" too, beside "kind": "MLPRegressor" or "MLPClassifier".
  std::optional<MLPRegressorOptions> regressor{};
  std::optional<MLPClassifierOptions> classifier{};
};

/// predict gives (size, rows, outputs), or (size, rows) if `y` had one dimension; for
/// classifiers it gives labels. To record
/// responses as training goes, pass Model::fit the arrays "probes" and "record_every".
class WIDROW_API Population : public Model {
 public:
  using Model::fit;
  using Model::partial_fit;

  explicit Population(const PopulationOptions& options = {});
  explicit Population(Model model) : Model(std::move(model), "Population") {}

  /// `x` is (rows, inputs), or (size, rows, inputs) to give each member its own; `y` likewise.
  /// If members diverge, the others finish before Failure::diverged is thrown.
  void fit(const View& x, const View& y, const Hooks& hooks = {}) {
    Model::fit({{"X", x}, {"y", y}}, hooks);
  }
  void partial_fit(const View& x, const View& y, std::optional<std::size_t> epochs = 1,
                   const Hooks& hooks = {}) {
    Model::partial_fit({{"X", x}, {"y", y}}, epochs, hooks);
  }
  /// A copy of a member, with its report.
  [[nodiscard]] MLP operator[](std::size_t index) const { return MLP(member(index)); }
  /// The same for members of any class: `MLPRegressor(population.member(k))`.
  [[nodiscard]] Model member(std::size_t index) const;
  /// (size, rows, units) for each hidden layer, if all members have the same.
  [[nodiscard]] std::vector<Array> hidden_activations(const View& x) const;
  /// For classifiers: (size, rows, classes).
  [[nodiscard]] Array predict_proba(const View& x) const { return apply("predict_proba", x); }
  [[nodiscard]] std::size_t size() const { return seeds().size(); }
  [[nodiscard]] Array seeds() const { return array("seeds"); }
  /// (size, parameters), if all members have equally many. Each row is as MLP::parameters.
  [[nodiscard]] Array parameters() const { return array("parameters"); }
  /// That shape, or one row for all members.
  void set_parameters(const View& values) { set_array("parameters", values); }
};

}  // namespace widrow
