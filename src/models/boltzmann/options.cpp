#include "models/boltzmann/options.hpp"

namespace widrow {

using namespace detail;

void describe(Fields& fields, BoltzmannOptions& options) {
  fields("n_hidden", options.n_hidden, {.high = array_extent.high});
  describe_shared(fields, options);
  fields("statistics", options.statistics);
  fields("n_chains", options.n_chains, array_extent);
  fields("n_sweeps", options.n_sweeps, array_extent);
  fields("coding", options.coding);
  fields("penalty", options.penalty, non_negative);
  fields("moment_tol", options.moment_tol, positive);
}

void describe(Fields& fields, AnnealOptions& options) {
  fields("n_reads", options.n_reads, array_extent);
  fields("n_sweeps", options.n_sweeps);
  fields("temperature_range", options.temperature_range, non_negative);
  fields("schedule", options.schedule, non_negative);
  fields("update", options.update);
  fields("random_state", options.random_state);
  fields("first_index", options.first_index);
}

void describe(Fields& fields, SolveOptions& options) {
  fields("time_limit", options.time_limit, non_negative);
  fields("target", options.target);
  fields("max_rounds", options.max_rounds);
  fields("random_state", options.random_state);
}

void describe(Fields& fields, CompletionOptions& options) {
  fields("n_reads", options.n_reads, array_extent);
  fields("n_sweeps", options.n_sweeps, positive);
  fields("random_state", options.random_state);
  fields("first_index", options.first_index);
}

void detail::describe(Fields& fields, MatrixArguments& arguments) {
  fields("pairs", arguments.pairs);
  fields("n_units", arguments.n_units, array_extent);
}

}  // namespace widrow
