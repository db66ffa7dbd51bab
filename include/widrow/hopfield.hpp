// The Hopfield network (Abdi 3.1-3.4).
//
// States s are -1/+1 inside, whatever the caller's coding. W is symmetric with a zero diagonal.
// Unit i takes the sign of its field, sum_j w_ij s_j - threshold_i, and a tie keeps its state.
// The energy is E = -s'Ws / 2 + thresholds's.
//
// With `literal`, as printed: states are 0/1, the diagonal is kept, and a tie switches a unit on.
#pragma once

#include <widrow/coding.hpp>
#include <widrow/model.hpp>
#include <widrow/recall.hpp>

namespace widrow {

enum class HopfieldRule : std::uint8_t {
  hebb,        ///< W = sum of p p' over the patterns p: whole numbers.
  centered,    ///< The same on p less the mean activity, with thresholds: for biased patterns.
  pinv,        ///< The projector onto the span of the patterns.
  storkey,     ///< Hebb, corrected by the fields that each new pattern already meets.
  perceptron,  ///< Hebbian steps wherever a unit of a pattern is short of `margin`.
};

struct HopfieldOptions {
  HopfieldRule rule = HopfieldRule::hebb;
  /// Taken from the first patterns if not set.
  std::optional<Coding> coding{};
  bool literal = false;
  /// The perceptron rule trains until s_i field_i > margin * units throughout the patterns.
  double margin = 1;
  std::size_t max_epochs = 1000;
  /// The seed of the calls that are given none.
  std::optional<std::uint64_t> random_state{};
  std::optional<std::size_t> n_threads{};
};

enum class Timing : std::uint8_t { async, sync };
enum class VisitOrder : std::uint8_t { random, sequential };

struct HopfieldRecallOptions {
  /// If not set: async, or sync for the literal form.
  std::optional<Timing> update{};
  VisitOrder order = VisitOrder::random;
  /// In the units of the energy. Above 0, a unit turns on with probability
  /// 1 / (1 + exp(-2 field / temperature)), and exactly `max_sweeps` are run.
  double temperature = 0;
  std::size_t max_sweeps = 1000;
  bool trace = false;
  /// Cue c draws from the stream (seed, first_index + c).
  std::optional<std::uint64_t> random_state{};
  std::uint64_t first_index = 0;
};

/// The values are those of the array "kind", so they never change.
enum class StateKind : std::uint8_t { pattern, inverse, mixture, other };

/// One entry for each state.
struct Diagnosis {
  Array kinds;    ///< uint8; `kind` reads it.
  Array pattern;  ///< int64: the stored pattern with the largest absolute overlap.
  Array overlap;  ///< float64: that overlap, from -1 to 1.

  [[nodiscard]] StateKind kind(std::size_t state) const {
    return static_cast<StateKind>(kinds.values<std::uint8_t>()[state]);
  }
};

struct CapacityOptions {
  std::size_t n_units = 200;
  std::size_t n_networks = 10;
  /// Each network recalls its first `n_cues` patterns.
  std::size_t n_cues = 50;
  /// The share of a cue's units that are flipped.
  double noise = 0;
  /// The probability that a unit of a pattern is on.
  double activity = 0.5;
  /// A cue is retrieved if it ends with an overlap above this, or of 1.
  double min_overlap = 0.9;
  std::optional<std::uint64_t> random_state{};
};

struct BasinOptions {
  std::size_t n_cues = 200;
  double min_overlap = 0.9;
  std::optional<std::uint64_t> random_state{};
};

/// One entry for each load or level of noise. The errors are standard errors of the means.
struct RetrievalScan {
  std::vector<double> levels;
  std::vector<double> retrieved;
  std::vector<double> retrieved_error;
  std::vector<double> overlap;
  std::vector<double> overlap_error;
  std::uint64_t seed = 0;
};

class WIDROW_API Hopfield : public Model {
 public:
  explicit Hopfield(const HopfieldOptions& options = {});
  /// For a loaded model: `Hopfield(Model::load(path))`.
  explicit Hopfield(Model model) : Model(std::move(model), "Hopfield") {}
  /// `weights` is (units, units) and `thresholds` (units). The coding, bipolar if not set, is
  /// that of cues and results only.
  static Hopfield from_weights(const View& weights, const View& thresholds = {},
                               const HopfieldOptions& options = {});

  /// `patterns` is (patterns, units).
  void fit(const View& patterns, const Hooks& hooks = {}) { Model::fit({{"X", patterns}}, hooks); }
  /// Adds patterns. Only the perceptron rule has epochs.
  void partial_fit(const View& patterns, std::optional<std::size_t> epochs = std::nullopt,
                   const Hooks& hooks = {}) {
    Model::partial_fit({{"X", patterns}}, epochs, hooks);
  }

  /// `cues` is (cues, units) or (units), and the states come back in its type. The units that
  /// the mask `known` marks stay clamped; the others are ignored and filled in.
  [[nodiscard]] Recall recall(const View& cues, const HopfieldRecallOptions& options = {},
                              const View& known = {}, const Hooks& hooks = {}) const;
  [[nodiscard]] Array energy(const View& states) const { return apply("energy", states); }
  /// (states, stored patterns): the mean of s_i p_i.
  [[nodiscard]] Array overlaps(const View& states) const { return apply("overlaps", states); }
  /// A state counts as a pattern, an inverse or a mixture if its overlap with it is at least
  /// `min_overlap`.
  [[nodiscard]] Diagnosis diagnose(const View& states, double min_overlap = 1) const;
  /// Retrieval of the stored patterns from cues with each share `noise` of units flipped.
  [[nodiscard]] RetrievalScan scan_basins(const View& noise, const BasinOptions& options = {},
                                          const Hooks& hooks = {}) const;
  /// Retrieval of random patterns in fresh networks with this one's rule, at each of `loads`
  /// patterns a unit. This network need not be fitted.
  [[nodiscard]] RetrievalScan scan_capacity(const View& loads, const CapacityOptions& options = {},
                                            const Hooks& hooks = {}) const;

  [[nodiscard]] Array weights() const { return array("weights"); }
  [[nodiscard]] Array thresholds() const { return array("thresholds"); }
  [[nodiscard]] Array patterns() const { return array("patterns"); }
  /// The indices, as int64, of the stored patterns that are not fixed points.
  [[nodiscard]] Array unstable() const { return array("unstable"); }
  [[nodiscard]] Coding coding() const {
    return static_cast<Coding>(array("coding").values<std::uint8_t>()[0]);
  }
};

}  // namespace widrow
