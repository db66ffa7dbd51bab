#include "models/boltzmann/arguments.hpp"

namespace widrow {
namespace {

std::uint64_t seed_of(const Results& results) {
  return results.at("seed").values<std::uint64_t>()[0];
}

Samples samples_of(Results results) {
  return {.states = results.take("states"),
          .energies = results.take("energies"),
          .magnetizations = results.take("magnetizations"),
          .overlaps = results.take("overlaps"),
          .final_states = results.take("final_states"),
          .swap_rates = results.take("swap_rates"),
          .checkpoint = results.take("checkpoint"),
          .seed = seed_of(results),
          .ess = results.take("ess"),
          .rhat = results.take("rhat"),
          .temperatures = results.take("temperatures"),
          .burn_in = results.take("burn_in"),
          .update = results.take("update"),
          .equilibrated = results.take("equilibrated")};
}

}  // namespace

BoltzmannMachine::BoltzmannMachine(const BoltzmannOptions& options)
    : Model(options, "BoltzmannMachine") {}

BoltzmannMachine::BoltzmannMachine(std::string_view name, const SquareMatrix& matrix,
                                   const Input& vector, std::optional<Pairs> pairs,
                                   const BoltzmannOptions& options)
    : BoltzmannMachine(options) {
  start_from({{name, matrix.values}, vector, {"rows", matrix.rows}, {"columns", matrix.columns}},
             detail::MatrixArguments{pairs, matrix.n_units});
}

BoltzmannMachine BoltzmannMachine::from_weights(const SquareMatrix& weights, const View& thresholds,
                                                const BoltzmannOptions& options) {
  return {"weights", weights, {"thresholds", thresholds}, {}, options};
}

BoltzmannMachine BoltzmannMachine::from_ising(const View& h, const SquareMatrix& j,
                                              std::optional<Pairs> pairs,
                                              const BoltzmannOptions& options) {
  return {"J", j, {"h", h}, pairs, options};
}

BoltzmannMachine BoltzmannMachine::from_qubo(const SquareMatrix& q,
                                             const BoltzmannOptions& options) {
  return {"Q", q, {}, {}, options};
}

Reads BoltzmannMachine::anneal(const AnnealOptions& options, const StartingStates& start,
                               const Hooks& hooks) const {
  Results results = invoke(
      "anneal", {{"initial_states", start.initial_states}, {"known", start.known}}, options, hooks);
  return {results.take("states"), results.take("energies"), seed_of(results)};
}

Solution BoltzmannMachine::solve(const SolveOptions& options, const StartingStates& start,
                                 const Hooks& hooks) const {
  Results results = invoke(
      "solve", {{"initial_states", start.initial_states}, {"known", start.known}}, options, hooks);
  return {.state = results.take("state"),
          .energy = results.at("energy").values<double>()[0],
          .rounds = results.at("rounds").values<std::uint64_t>()[0],
          .seed = seed_of(results),
          .history = results.take("history"),
          .stop = static_cast<SolveStop>(results.at("stop").values<std::uint8_t>()[0])};
}

Array BoltzmannMachine::temperatures(const AnnealOptions& options) const {
  return invoke("temperatures", {}, options).take("result");
}

Samples BoltzmannMachine::sample(std::size_t n_samples, const SampleOptions& options,
                                 const StartingStates& start, const View& checkpoint,
                                 const Hooks& hooks) const {
  return samples_of(invoke("sample",
                           {{"initial_states", start.initial_states},
                            {"known", start.known},
                            {"checkpoint", checkpoint}},
                           detail::SampleArguments{options, n_samples}, hooks));
}

Samples BoltzmannMachine::temper(std::size_t n_samples, const SampleOptions& options,
                                 const StartingStates& start, const View& checkpoint,
                                 const Hooks& hooks) const {
  return samples_of(invoke("temper",
                           {{"initial_states", start.initial_states},
                            {"known", start.known},
                            {"checkpoint", checkpoint}},
                           detail::SampleArguments{options, n_samples}, hooks));
}

LogPartition BoltzmannMachine::log_partition(double temperature, const EstimateOptions& options,
                                             const Hooks& hooks) const {
  const Results results =
      invoke("log_partition", {}, detail::LogPartitionArguments{options, temperature}, hooks);
  return {results.at("value").values<double>()[0], results.at("error").values<double>()[0]};
}

Array BoltzmannMachine::log_likelihood(const View& patterns, const EstimateOptions& options,
                                       const Hooks& hooks) const {
  return invoke("log_likelihood", {{"X", patterns}}, options, hooks).take("result");
}

Array BoltzmannMachine::complete(const View& patterns, const View& known,
                                 const CompletionOptions& options, const Hooks& hooks) const {
  return invoke("complete", {{"X", patterns}, {"known", known}}, options, hooks).take("result");
}

}  // namespace widrow
