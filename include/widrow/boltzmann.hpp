// The Boltzmann machine (Abdi 3.5-3.7; Ackley, Hinton and Sejnowski 1985).
//
// Its units are 0/1 or -1/+1, and a state s has the energy E = -s'Ws / 2 + thresholds's and, at
// temperature T, a probability in proportion to exp(-E / T). A sweep visits the units in order.
// A flip that would add d to the energy happens with the chance min(1, exp(-d / T)) (Metropolis)
// or 1 / (1 + exp(d / T)) (Gibbs). A tie, d = 0, has the chance 15/16 or 1/2 at any temperature.
//
// States come back as int8 in the machine's coding, and energies as float64. Read or chain k
// depends on the seed and on first_index + k alone.
#pragma once

#include <widrow/coding.hpp>
#include <widrow/log_partition.hpp>
#include <widrow/model.hpp>

namespace widrow {

/// How learning finds the units' co-occurrences. `automatic` enumerates up to 20 units for inverse
/// Ising, and up to 14 for the gradient rule.
enum class Statistics : std::uint8_t { automatic, exact, sampled };

struct BoltzmannOptions {
  std::size_t n_hidden = 0;
  /// A number gives the plain rule. "auto" solves the inverse Ising problem, or with hidden units
  /// scales each step by its gradient's usual size.
  LearningRate learning_rate = Auto::automatic;
  std::size_t max_epochs = 1000;
  /// The error is the divergence of the machine from the data, in nats, for exact statistics;
  /// otherwise the mean squared difference between clamped and free co-occurrences.
  std::optional<double> tol{};
  std::optional<std::size_t> patience{};
  Statistics statistics = Statistics::automatic;
  /// For sampled statistics: the tempered free-running chains, and the sweeps of each phase an
  /// epoch. Inverse Ising chooses its own sweeps, within bounds that grow with their product.
  std::size_t n_chains = 32;
  std::size_t n_sweeps = 10;
  /// The coding of the patterns, where they do not show it.
  std::optional<Coding> coding{};
  std::optional<std::uint64_t> random_state{};
  std::optional<std::size_t> n_threads{};
  /// The likelihood of all the rows loses penalty / 2 times the sum of the squared weights, as they
  /// are between 0/1 units. By default min(0.1, rows / 1000) for inverse Ising, and otherwise 0.
  std::optional<double> penalty{};
  /// The error of the visible means and pair moments to reach, in the data's standard errors. By
  /// default well under 1. The report's `residual` gives it.
  std::optional<double> moment_tol{};
};

/// A square matrix: dense, or the entries (rows[k], columns[k]) = values[k], where repeats add up.
struct SquareMatrix {
  View values;
  View rows{};
  View columns{};
  /// For entries: the number of units, if the vector beside the matrix does not give it.
  std::optional<std::size_t> n_units{};
};

/// What it means when J holds both (i, j) and (j, i).
enum class Pairs : std::uint8_t {
  once,  ///< J is symmetric, and the pair's coupling is J_ij.
  sum,   ///< The pair's coupling is J_ij + J_ji.
};

enum class FlipRule : std::uint8_t { metropolis, gibbs };
enum class Cooling : std::uint8_t { geometric, linear };

/// Where reads or chains begin; random states if left out.
struct StartingStates {
  /// (units) for all, or (reads, units).
  View initial_states{};
  /// A mask of either shape. These units stay as `initial_states` has them; the rest start at
  /// random.
  View known{};
};

struct AnnealOptions {
  /// By default the rows of the starting states, or 32.
  std::optional<std::size_t> n_reads{};
  /// By default the length of a listed schedule, or 1000.
  std::optional<std::size_t> n_sweeps{};
  /// The first and the last temperature. By default they come from the couplings.
  std::optional<std::vector<double>> temperature_range{};
  /// Or one temperature a sweep.
  std::variant<Cooling, std::vector<double>> schedule = Cooling::geometric;
  FlipRule update = FlipRule::metropolis;
  /// By default the model's own option, or a fresh seed.
  std::optional<std::uint64_t> random_state{};
  std::uint64_t first_index = 0;
};

struct Reads {
  Array states;    ///< (reads, units)
  Array energies;  ///< (reads)
  std::uint64_t seed = 0;
};

/// The first limit to be met ends the run. With none, it takes a fixed amount of work: about a
/// second for a thousand units. With a target alone, at most ten times that.
struct SolveOptions {
  std::optional<double> time_limit{};  ///< In seconds.
  std::optional<double> target{};      ///< An energy that is low enough.
  std::optional<std::size_t> max_rounds{};
  std::optional<std::uint64_t> random_state{};
};

enum class SolveStop : std::uint8_t {
  goal,      ///< The target was reached.
  time,      ///< The time ran out.
  budget,    ///< The rounds or the work ran out.
  callback,  ///< One of the hooks ended the run.
};

/// `seed` as random_state and `rounds` as max_rounds repeat the run.
struct Solution {
  Array state;  ///< (units)
  double energy = 0;
  std::size_t rounds = 0;
  std::uint64_t seed = 0;
  Array history;  ///< (improvements, 2): the round and the energy of each, from round 0
  SolveStop stop = SolveStop::budget;
};

/// How a chain moves. `cluster` is Swendsen and Wang's update, and `jump` is Gibbs's with jumps
/// between valleys. `automatic` takes those where pilot chains mix faster with them.
enum class ChainUpdate : std::uint8_t { automatic, gibbs, cluster, jump };

/// Options that are left out come from the checkpoint of a resumed run.
struct SampleOptions {
  /// For `sample`: one for all chains (by default 1), or one a chain. For `temper`: the ladder.
  /// Infinity is a temperature too.
  std::optional<std::vector<double>> temperature{};
  /// By default as many as there are temperatures (for `sample`) or starting states, or 1.
  std::optional<std::size_t> n_chains{};
  /// The sweeps from a chain's beginning that give no sample. By default, as many as pilot chains
  /// from different starts need to agree.
  std::optional<std::size_t> burn_in{};
  /// The sweeps from one sample to the next; by default 1.
  std::optional<std::size_t> thin{};
  bool keep_states = true;
  /// Runs an independent twin beside each chain, and records their overlap.
  std::optional<bool> overlaps{};
  std::optional<std::uint64_t> random_state{};
  std::optional<std::uint64_t> first_index{};
  ChainUpdate update = ChainUpdate::automatic;
  /// For `temper`, in place of `temperature`: the two ends of a ladder that it chooses.
  std::optional<std::vector<double>> temperature_range{};
};

/// After `temper`, the first five have an axis of temperatures after that of the chains.
struct Samples {
  Array states;          ///< (chains, samples, units), with keep_states
  Array energies;        ///< (chains, samples)
  Array magnetizations;  ///< (chains, samples): the mean of the units' values
  Array overlaps;        ///< (chains, samples): agreeing less differing units, as a share
  Array final_states;    ///< (chains, units)
  Array swap_rates;      ///< (chains, temperatures - 1), after `temper`
  Array checkpoint;      ///< A row of bytes for each chain, from which it can go on
  std::uint64_t seed = 0;
  /// The bulk effective sample size and the rank-normalised split R-hat, of the energy and of the
  /// magnetisation, over all chains that sample the same distribution: (2), or (temperatures, 2)
  /// after `temper`. An axis of chains comes first if their temperatures or clamped units differ.
  /// Empty with fewer than 4 samples a chain.
  Array ess;
  Array rhat;
  Array temperatures;  ///< (chains), or after `temper` (chains, temperatures)
  Array burn_in;       ///< (chains), uint64
  Array update;        ///< (chains), uint8: the ChainUpdate that it moves by
  /// (chains), bool, unless `burn_in` was given or the run resumed. Where it is false, the pilot
  /// chains never agreed, and the samples may be far from equilibrium.
  Array equilibrated;
};

struct CompletionOptions {
  std::size_t n_reads = 16;
  std::size_t n_sweeps = 100;
  std::optional<std::uint64_t> random_state{};
  std::uint64_t first_index = 0;
};

class WIDROW_API BoltzmannMachine : public Model {
 public:
  explicit BoltzmannMachine(const BoltzmannOptions& options = {});
  /// For a loaded model: `BoltzmannMachine(Model::load(path))`.
  explicit BoltzmannMachine(Model model) : Model(std::move(model), "BoltzmannMachine") {}

  /// 0/1 units and a symmetric W. The last `options.n_hidden` units are the hidden ones.
  static BoltzmannMachine from_weights(const SquareMatrix& weights, const View& thresholds = {},
                                       const BoltzmannOptions& options = {});
  /// -1/+1 units, E = h's + s'Js. J has a zero diagonal, and without `pairs` names no pair twice.
  static BoltzmannMachine from_ising(const View& h, const SquareMatrix& j,
                                     std::optional<Pairs> pairs = {},
                                     const BoltzmannOptions& options = {});
  /// 0/1 units, E = s'Qs.
  static BoltzmannMachine from_qubo(const SquareMatrix& q, const BoltzmannOptions& options = {});

  /// `patterns` is (rows, visible units). An epoch is one change of all the weights.
  void fit(const View& patterns, const Hooks& hooks = {}) { Model::fit({{"X", patterns}}, hooks); }
  void partial_fit(const View& patterns, std::optional<std::size_t> epochs = 1,
                   const Hooks& hooks = {}) {
    Model::partial_fit({{"X", patterns}}, epochs, hooks);
  }

  [[nodiscard]] Reads anneal(const AnnealOptions& options = {}, const StartingStates& start = {},
                             const Hooks& hooks = {}) const;
  /// The best state that a search by several methods finds. `hooks.on_epoch` gets the rounds done
  /// and the best energy. Either hook may end the run, and the best state so far still comes back.
  [[nodiscard]] Solution solve(const SolveOptions& options = {}, const StartingStates& start = {},
                               const Hooks& hooks = {}) const;
  /// The temperature of each sweep that `anneal` would make.
  [[nodiscard]] Array temperatures(const AnnealOptions& options = {}) const;
  /// Markov chains. A `checkpoint` goes on with earlier chains as if they had never stopped.
  [[nodiscard]] Samples sample(std::size_t n_samples, const SampleOptions& options = {},
                               const StartingStates& start = {}, const View& checkpoint = {},
                               const Hooks& hooks = {}) const;
  /// Parallel tempering: a chain is a ladder of replicas, and after each sweep every other pair of
  /// neighbours may swap states.
  [[nodiscard]] Samples temper(std::size_t n_samples, const SampleOptions& options,
                               const StartingStates& start = {}, const View& checkpoint = {},
                               const Hooks& hooks = {}) const;
  /// `patterns` (rows, visible units) with the units outside `known` filled in by annealing.
  [[nodiscard]] Array complete(const View& patterns, const View& known,
                               const CompletionOptions& options = {},
                               const Hooks& hooks = {}) const;

  /// `states` is (rows, units) or (units).
  [[nodiscard]] Array energy(const View& states) const { return apply("energy", states); }
  /// Exact for at most 24 units.
  [[nodiscard]] LogPartition log_partition(double temperature = 1,
                                           const EstimateOptions& options = {},
                                           const Hooks& hooks = {}) const;
  /// ln P of each visible pattern at T = 1, with the error of `log_partition`. Without any
  /// `random_state` its seed is 0.
  [[nodiscard]] Array log_likelihood(const View& patterns, const EstimateOptions& options = {},
                                     const Hooks& hooks = {}) const;
  /// (units, units), the visible ones first.
  [[nodiscard]] Array weights() const { return array("weights"); }
  [[nodiscard]] Array thresholds() const { return array("thresholds"); }

 private:
  /// From the matrix called `name`, and the vector that goes with it.
  BoltzmannMachine(std::string_view name, const SquareMatrix& matrix, const Input& vector,
                   std::optional<Pairs> pairs, const BoltzmannOptions& options);
};

}  // namespace widrow
