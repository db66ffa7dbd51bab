// BoltzmannMachine: its state, and its operations by name.
#include "data/checks.hpp"
#include "models/boltzmann/annealing.hpp"
#include "models/boltzmann/learning.hpp"
#include "models/boltzmann/likelihood.hpp"
#include "models/boltzmann/partition.hpp"
#include "models/boltzmann/sampling.hpp"
#include "models/kinds.hpp"
#include "models/solver/solve.hpp"
#include "platform/pace.hpp"
#include "runtime/recalled.hpp"

namespace widrow::detail {
namespace {

/// Couplings are kept in float64 whatever T is. T is the type of `weights`, and learning rounds
/// to it.
template <class T>
class Machine : public Impl {
 public:
  static void declare(Table<Machine> table) {
    const Parameters of_reads{"initial_states", "known", "schedule"};
    const Parameters of_chains{"initial_states", "known", "checkpoint"};
    table.fit({"X"});
    table.from_weights({"weights", "thresholds", "J", "h", "Q", "rows", "columns"},
                       arguments<MatrixArguments>, &Machine::from_weights);
    table.operation("anneal", of_reads, arguments<AnnealOptions>, &Machine::annealed);
    table.operation("solve", {"initial_states", "known"}, arguments<SolveOptions>,
                    &Machine::solved);
    table.operation("sample", of_chains, arguments<SampleArguments>, &Machine::sampled<false>);
    table.operation("temper", of_chains, arguments<SampleArguments>, &Machine::sampled<true>);
    // These only check a job and count its items, so that a caller can share them out.
    table.operation("count_anneal", of_reads, arguments<AnnealOptions>, &Machine::n_reads);
    table.operation("count_sample", of_chains, arguments<SampleArguments>,
                    &Machine::n_chains<false>);
    table.operation("count_temper", of_chains, arguments<SampleArguments>,
                    &Machine::n_chains<true>);
    // For chains that ran apart, and whose results have been joined.
    table.operation("diagnose", {"energies", "magnetizations", "checkpoint"}, &Machine::diagnosed);
    table.operation("temperatures", {"schedule"}, arguments<AnnealOptions>, &Machine::temperatures);
    table.operation("complete", {"X", "known"}, arguments<CompletionOptions>, &Machine::completed);
    table.operation("energy", {states_array}, &Machine::energies);
    table.operation("log_partition", {}, arguments<LogPartitionArguments>, &Machine::partition);
    table.operation("log_likelihood", {"X"}, arguments<EstimateOptions>, &Machine::likelihoods);
    table.array("weights", &Machine::weights);
    table.array("thresholds", [](const Machine& machine) {
      return buffer_of<T>(machine.problem_->couplings.linear, "thresholds");
    });
    table.array("unit_values", [](const Machine& machine) {
      const auto off = static_cast<std::int8_t>(off_value(machine.problem_->couplings.coding));
      return std::array<std::int8_t, 2>{off, 1};
    });
  }

  void configure(const BoltzmannOptions& options) { options_ = options; }

  void from_weights(const Inputs& arrays, const MatrixArguments& given) {
    Couplings couplings = read_couplings(arrays, given);
    if (options_.n_hidden >= couplings.units()) {
      refuse("n_hidden is ", options_.n_hidden, ", which leaves none of the ", couplings.units(),
             " units visible");
    }
    if (options_.coding.value_or(couplings.coding) != couplings.coding) {
      refuse(
          "an Ising model's coding is \"bipolar\", and that of weights or a QUBO is \"binary\"; "
          "leave coding out");
    }
    adopt_given(std::move(couplings));
  }

  void train(const Inputs& data, const TrainingCall& request) override {
    const View& x = this->patterns(data);
    std::optional<Coding> coding = fitted ? problem_->couplings.coding : options_.coding;
    if (!coding) coding = detect_coding(x, "X");
    if (!coding)
      refuse("X is all ones, which shows no coding; pass coding=\"binary\" or \"bipolar\"");
    TrainingPatterns patterns{signs_of(x, "X", *coding), x.rows(), x.columns()};
    const auto take = [this](Couplings&& next) { adopt(std::move(next)); };
    learning_.train({problem_, take, report, options_, *coding, dtype_of<T>()}, patterns, request);
  }

  [[nodiscard]] Results annealed(const Inputs& arrays, const AnnealOptions& given) const {
    return anneal(*problem_, arrays, with_schedule(given, arrays), seed(given.random_state),
                  [this] { return landscape(); });
  }

  [[nodiscard]] Results solved(const Inputs& arrays, const SolveOptions& given) const {
    return solve(*problem_, arrays, given, seed(given.random_state),
                 [this] { return landscape(); });
  }

  [[nodiscard]] Array n_reads(const Inputs& arrays, const AnnealOptions& given) const {
    return Array::scalar(count_reads(*problem_, arrays, with_schedule(given, arrays)));
  }

  [[nodiscard]] Array temperatures(const Inputs& arrays, const AnnealOptions& given) const {
    return Temperatures(with_schedule(given, arrays), [this] { return landscape(); }).all();
  }

  template <bool tempered>
  [[nodiscard]] Results sampled(const Inputs& arrays, const SampleArguments& given) const {
    return sample(*problem_, arrays, given, seed(given.random_state), tempered);
  }

  template <bool tempered>
  [[nodiscard]] Array n_chains(const Inputs& arrays, const SampleArguments& given) const {
    return Array::scalar(count_chains(*problem_, arrays, given, tempered));
  }

  [[nodiscard]] Results diagnosed(const Inputs& arrays) const {
    return diagnose(*problem_, arrays);
  }

  [[nodiscard]] Array completed(const Inputs& arrays, const CompletionOptions& given) const {
    return complete(*problem_, inputs, arrays, given, seed(given.random_state),
                    [this] { return landscape(); });
  }

  [[nodiscard]] Array weights() const {
    const Couplings& c = problem_->couplings;
    const std::size_t n = c.units();
    require_memory(sizeof(T) * static_cast<double>(n) * static_cast<double>(n),
                   message("the full matrix of weights among ", n, " units"),
                   "the machine itself keeps only the pairs that are coupled, and runs without it");
    Array square = Array::of<T>({n, n});
    paced(n, n, [&](std::size_t i) {
      T* row = &square.values<T>()[i * n];
      std::fill_n(row, n, 0);
      for (std::size_t e = c.starts[i]; e < c.starts[i + 1]; ++e)
        row[c.neighbours[e]] = static_cast<T>(-c.values[e]);
    });
    return square;
  }

  void persist(Archive& archive) override {
    if (archive.loading()) {
      Couplings couplings = Couplings::load(archive);
      archive.require(options_.n_hidden < couplings.units(), "linear");
      adopt_given(std::move(couplings));
    } else {
      problem_->couplings.save(archive);
    }
    learning_.persist(archive, problem_->units());
  }

 private:
  void adopt(Couplings couplings, std::optional<FlipLandscape> measured = {}) {
    problem_ = std::make_shared<const Problem>(std::move(couplings));
    landscape_ = measured;
    inputs = problem_->units() - options_.n_hidden;
    fitted = true;
  }

  void adopt_given(Couplings couplings) {
    const FlipLandscape measured(couplings);
    adopt(std::move(couplings), measured);
  }

  [[nodiscard]] std::uint64_t seed(std::optional<std::uint64_t> given) const {
    return seed_or_fresh(given ? given : options_.random_state);
  }

  [[nodiscard]] FlipLandscape landscape() const {
    return landscape_ ? *landscape_ : FlipLandscape(problem_->couplings);
  }

  [[nodiscard]] Array energies(const Inputs& arrays) const {
    const std::size_t n = problem_->units();
    const View states = as_rows(arrays.at("states"));
    expect_width(states, "states", n, kind);
    Array result = Array::of<double>(per_state(arrays.at("states")));
    const Coding coding = problem_->couplings.coding;
    const double work = problem_->energy_work();
    const auto most = static_cast<std::size_t>(std::clamp<double>(
        0x1p22 / static_cast<double>(n), 16, std::max<double>(1e6 / work, Problem::energy_rows)));
    parallel_batches(states.rows(), most, work, [&](std::size_t first, std::size_t count) {
      Scratch scratch;
      auto* values = scratch.take<std::int8_t>(count * n);
      read_signs(states, "states", coding, first, count, values, n);
      if (coding == Coding::binary) to_values(values, count * n, coding, values);
      problem_->energies(values, count, &result.values<double>()[first]);
    });
    return result;
  }

  [[nodiscard]] Results partition(const Inputs& /*arrays*/,
                                  const LogPartitionArguments& given) const {
    const LogPartition found = log_partition(problem_->couplings, given.temperature,
                                             Effort::of(given.tol), seed(given.random_state));
    Results results("value", Array::scalar(found.value));
    results.add("error", Array::scalar(found.error));
    return results;
  }

  [[nodiscard]] Results likelihoods(const Inputs& arrays, const EstimateOptions& given) const {
    const View patterns = as_rows(arrays.at("X"));
    expect_width(patterns, "X", inputs, kind);
    // A pattern's result must not depend on which call it is in, so no seed is drawn.
    return log_likelihoods(*problem_, patterns, per_state(arrays.at("X")), given.tol,
                           given.random_state.value_or(options_.random_state.value_or(0)));
  }

  BoltzmannOptions options_;
  /// Copies of a model share it, since it never changes.
  std::shared_ptr<const Problem> problem_;
  /// Left to each call once the machine has learned, so that a step of learning does not pay for
  /// it.
  std::optional<FlipLandscape> landscape_;
  Learning learning_;
};

}  // namespace

Kind boltzmann_machine_kind() {
  return kind_of<BoltzmannOptions, Machine>(
      "BoltzmannMachine", {"statistics", "n_chains", "n_sweeps", "penalty", "moment_tol"});
}

}  // namespace widrow::detail
