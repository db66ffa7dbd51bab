#include "models/boltzmann/learning.hpp"

#include <cmath>

#include "models/inverse_ising/pseudolikelihood.hpp"

namespace widrow::detail {
namespace {

using inverse_ising::Counts;
using inverse_ising::Finding;
using inverse_ising::Refinement;

std::string hidden_units_hint() { return "More hidden units may fit the patterns better"; }

std::uint64_t epoch_seed(const Report& report) {
  return derived_seed(report.seed, report.epochs + 1);
}

/// It changes with the counts, and not with the order of the rows.
std::uint64_t hash_of(const Counts& counts) {
  auto hash = static_cast<std::uint64_t>(counts.rows);
  paced(counts.together.size(), 4, [&](std::size_t k) {
    hash = derived_seed(hash, static_cast<std::uint64_t>(counts.together[k]));
  });
  return hash;
}

/// Reports how the weights stand, and warns of a miss unless the caller chose to stop there.
void report_moments(Report& report, const Finding& finding, const inverse_ising::Task& task,
                    std::string_view advice) {
  report.residual = finding.residual;
  const bool chosen = report.stop == Stop::goal || report.stop == Stop::callback;
  if (chosen || report.epochs == 0 || finding.within(task.limit())) return;
  report.warnings.push_back(message("the machine's means and pair moments miss the data's by ",
                                    std::round(100 * finding.residual) / 100,
                                    " standard errors, where ", task.limit(), " would do. ",
                                    advice));
}

}  // namespace

void Learning::train(const Pupil& machine, TrainingPatterns& patterns,
                     const TrainingCall& request) {
  const BoltzmannOptions& options = machine.options;
  const std::size_t units = patterns.visible + options.n_hidden;
  const auto n = static_cast<double>(units);
  require_memory(200 * n * n + n * (2 * static_cast<double>(patterns.rows) +
                                    10 * static_cast<double>(options.n_chains * options.n_sweeps)),
                 message("learning all the weights among ", units, " units"), "use an RBM");
  const bool inverse =
      refinement_ && options.n_hidden == 0 && std::holds_alternative<Auto>(options.learning_rate);
  const std::size_t small = inverse ? inverse_ising::exact_up_to : GradientRule::exact_up_to;
  if (options.statistics == Statistics::exact ||
      (options.statistics == Statistics::automatic && units <= small)) {
    Enumeration::expect_small(units);
    patterns.count_shares();
  }
  machine.report.residual.reset();
  if (inverse) return invert(machine, patterns, request);
  follow_gradient(machine, patterns, request);
  if (!request.epochs && machine.report.stop != Stop::callback) finish(machine, patterns);
}

void Learning::invert(const Pupil& machine, const TrainingPatterns& patterns,
                      const TrainingCall& request) {
  const BoltzmannOptions& options = machine.options;
  Report& report = machine.report;
  // The same rows again are more epochs, and other rows are more data.
  Counts counts(patterns.signs, patterns.visible);
  if (!machine.problem) counts_ = {};
  if (const std::uint64_t hash = hash_of(counts); counts_.rows == 0 || hash != latest_rows_) {
    if (counts_.rows > 0) inverse_ising::add_scaled(counts.together, 1, counts_.together);
    counts.rows += counts_.rows;
    counts_ = std::move(counts);
    latest_rows_ = hash;
    refinement_.emplace();
  }
  const inverse_ising::Task task(
      counts_, patterns.visible, options,
      request.epochs ? static_cast<double>(patterns.rows) : counts_.rows);
  if (!machine.problem) {
    const inverse_ising::States data(patterns.signs, task.target.active);
    Matrix<double> weights(patterns.visible + 1, patterns.visible + 1);
    task.target.apply(pseudolikelihood(data, task.target, task.ridge), weights);
    machine.take(weights);
  }

  const auto check = [&] { return inverse_ising::check(machine.weights(), task, ~report.seed); };
  const auto divergence = [&] {
    return patterns.divergence(Enumeration(machine.weights(), patterns.visible));
  };
  Refinement::Outcome latest{};
  const auto epoch = [&] {
    Matrix<double> weights = machine.weights();
    Refinement next = refinement_.value_or(Refinement());
    latest = next.epoch(weights, task, epoch_seed(report));
    const double error = task.exact ? divergence() : latest.finding.squared_error;
    if (latest.moved) machine.take(weights);
    refinement_ = next;
    return Epoch{.error = error, .watched = latest.finding.distance};
  };
  const auto error = [&] { return task.exact ? divergence() : check().squared_error; };
  const auto hint = [] { return hidden_units_hint(); };
  bool called_off = false;
  const auto on_epoch = [&](const Progress& progress) {
    called_off = request.on_epoch(progress);
    return called_off || (latest.stop && !request.epochs);
  };
  epochs_.run(report, {request.epochs, on_epoch, request.watched}, StoppingRule::of(options),
              {.state = {}, .epoch = epoch, .error = error, .hint = hint});
  if (report.stop == Stop::callback && !called_off) {
    report.stop = options.tol ? Stop::plateau : latest.stop.value_or(Stop::plateau);
    if (options.tol) {
      report.warnings.push_back(message("tol=", *options.tol, " was not reached; the error is ",
                                        report.errors.back(), ". ", hidden_units_hint()));
    }
  }
  if (request.epochs || report.stop == Stop::callback) {
    if (latest.stop) report.residual = latest.finding.residual;
    return;
  }
  report_moments(report, latest.stop ? latest.finding : check(), task,
                 report.stop == Stop::budget
                     ? "Raise max_epochs"
                     : "Raise n_sweeps for longer chains, or penalty for a machine that mixes");
}

void Learning::follow_gradient(const Pupil& machine, const TrainingPatterns& patterns,
                               const TrainingCall& request) {
  const BoltzmannOptions& options = machine.options;
  Report& report = machine.report;
  if (!machine.problem) {
    machine.adopt(GradientRule::first_couplings(patterns, options.n_hidden, machine.coding,
                                                report.seed, machine.precision));
  }
  // Exact steps move only the couplings, and what derives from them waits until someone can
  // look. Such a machine is too small for that to be interrupted.
  std::optional<Couplings> ahead;
  const auto accept = [&](Couplings&& next) {
    if (request.watched || patterns.shares.empty()) return machine.adopt(std::move(next));
    ahead = std::move(next);
  };
  const auto learner = [&] {
    return Learner{ahead ? *ahead : machine.problem->couplings, *machine.problem};
  };
  const auto epoch = [&] {
    return rule_.step(learner(), patterns, options, report, machine.precision, accept);
  };
  const auto error = [&] { return rule_.error(learner(), patterns, options, report); };
  const auto hint = [] { return hidden_units_hint(); };
  try {
    // A step replaces the couplings whole or not at all, so there is no state to put back.
    epochs_.run(report, request, StoppingRule::of(options),
                {.state = {}, .epoch = epoch, .error = error, .hint = hint});
  } catch (...) {
    if (ahead) machine.adopt(std::move(*ahead));
    throw;
  }
  if (ahead) machine.adopt(std::move(*ahead));
}

void Learning::finish(const Pupil& machine, const TrainingPatterns& patterns) const {
  const BoltzmannOptions& options = machine.options;
  Report& report = machine.report;
  const inverse_ising::Task task(Counts(patterns.signs, patterns.visible), patterns.visible,
                                 options, static_cast<double>(patterns.rows));
  Matrix<double> weights = machine.weights();
  Finding finding = inverse_ising::check(weights, task, ~report.seed);
  // A shorter run is left as it is, so that more epochs can be added to it.
  const bool run_its_course = refinement_ && std::holds_alternative<Auto>(options.learning_rate) &&
                              report.epochs >= BoltzmannOptions().max_epochs;
  if (run_its_course && !finding.within(task.limit())) {
    Refinement refinement;
    Refinement::Outcome latest{};
    for (std::uint64_t k = 0; !latest.stop; ++k)
      latest = refinement.epoch(weights, task, derived_seed(epoch_seed(report), k));
    if (latest.finding.residual < finding.residual) {
      machine.take(weights);
      finding = latest.finding;
    }
  }
  report_moments(report, finding, task,
                 run_its_course ? "Raise n_sweeps for longer chains"
                                : "Raise max_epochs, or leave it and learning_rate out");
}

void Learning::persist(Archive& archive, std::size_t units) {
  rule_.persist(archive, units);
  epochs_.persist(archive);
  if (archive.loading() && !archive.has("inverse.rows")) refinement_.reset();
  archive.nested("inverse", [&] {
    if (!refinement_) return;
    archive("rows", counts_.rows);
    archive("together", counts_.together);
    archive("latest_rows", latest_rows_);
    refinement_->persist(archive, units);
    archive.require(counts_.possible(units), "together");
  });
}

}  // namespace widrow::detail
