#include "models/boltzmann/sampling.hpp"

#include "data/checks.hpp"
#include "data/split_chains.hpp"
#include "models/boltzmann/chains.hpp"
#include "models/boltzmann/ladder.hpp"
#include "models/boltzmann/pilots.hpp"

namespace widrow::detail {
namespace {

/// (chains), then the rungs of a ladder, then `tail`.
Shape by_series(const Checkpoint& chains, const Shape& tail) {
  Shape shape{chains.chains()};
  if (chains.header(0).tempered == 1) shape.append(chains.header(0).rungs);
  for (const std::size_t extent : tail) shape.append(extent);
  return shape;
}

template <class T>
T* add_array(Results& results, std::string name, const Shape& shape) {
  Array array = Array::of<T>(shape);
  T* data = array.values<T>().data();
  results.add(std::move(name), std::move(array));
  return data;
}

Records add_records(Results& results, const Checkpoint& chains, std::size_t samples,
                    bool keep_states) {
  const ChainHeader header = chains.header(0);
  const std::size_t n = header.units;
  // Ranking a series takes more memory than keeping it does.
  require_memory(static_cast<double>(chains.chains() * header.rungs) *
                     static_cast<double>(samples) * static_cast<double>(64 + (keep_states ? n : 0)),
                 "keeping these samples",
                 "pass keep_states=False, or fewer samples with a larger thin");
  const Shape series = by_series(chains, {samples});
  const Shape gaps{chains.chains(), header.rungs - 1};
  return {.samples = samples,
          .states = keep_states
                        ? add_array<std::int8_t>(results, "states", by_series(chains, {samples, n}))
                        : nullptr,
          .energies = add_array<double>(results, "energies", series),
          .magnetizations = add_array<double>(results, "magnetizations", series),
          .overlaps = header.copies == 2 ? add_array<double>(results, "overlaps", series) : nullptr,
          .swap_rates =
              header.tempered == 1 ? add_array<double>(results, "swap_rates", gaps) : nullptr};
}

/// Where the chains stand, and how they ran.
void add_standing(Results& results, Checkpoint& chains, Coding coding) {
  const std::size_t n = chains.header(0).units;
  const std::size_t rungs = chains.header(0).rungs;
  auto* states = add_array<std::int8_t>(results, "final_states", by_series(chains, {n}));
  auto* temperatures = add_array<double>(results, "temperatures", by_series(chains, {}));
  auto* burn_in = add_array<std::uint64_t>(results, "burn_in", {chains.chains()});
  auto* update = add_array<std::uint8_t>(results, "update", {chains.chains()});
  paced(chains.chains(), rungs * n, [&](std::size_t k) {
    to_values(chains.signs(k, 0), rungs * n, coding, states + k * rungs * n);
    for (std::size_t r = 0; r < rungs; ++r) temperatures[k * rungs + r] = chains.temperature(k, r);
    burn_in[k] = chains.header(k).burn_in;
    update[k] = static_cast<std::uint8_t>(chains.header(k).update());
  });
}

/// `observables` are the energies and the magnetisations.
void add_diagnostics(Results& results, Checkpoint& chains,
                     const std::array<const double*, 2>& observables, std::size_t samples) {
  if (samples < SplitChains::least_samples) return;
  const std::size_t rungs = chains.header(0).rungs;
  const auto groups = group_chains(chains, [&](std::size_t k) { return Conditions(chains, k); });
  const bool by_chain = groups.size() > 1;
  const Shape shape = by_chain ? by_series(chains, {2}) : rungs > 1 ? Shape{rungs, 2} : Shape{2};
  auto* ess = add_array<double>(results, "ess", shape);
  auto* rhat = add_array<double>(results, "rhat", shape);
  const double work = 1000 * static_cast<double>(chains.chains() * rungs * samples);
  parallel_for(groups.size() * rungs * 2, work, [&](std::size_t task) {
    const std::span members(groups[task / (rungs * 2)]);
    const std::size_t rung = task / 2 % rungs;
    const std::size_t observable = task % 2;
    std::vector<const double*> series;
    for (const std::size_t k : members) {
      series.push_back(observables[observable] + (k * rungs + rung) * samples);
    }
    const SplitChains split(series, samples);
    const std::array found{split.ess(), split.rhat()};
    for (const std::size_t k : by_chain ? members : members.first(1)) {
      ess[(k * rungs + rung) * 2 + observable] = found[0];
      rhat[(k * rungs + rung) * 2 + observable] = found[1];
    }
  });
}

}  // namespace

Results sample(const Problem& problem, const Inputs& arrays, const SampleArguments& given,
               std::uint64_t seed, bool tempered) {
  const Sampler sampler(problem);
  const bool resumed = static_cast<bool>(arrays.find("checkpoint"));
  const auto begun = [&](const std::vector<double>& temperatures) {
    return new_chains(problem.couplings, arrays, given, temperatures, seed, tempered);
  };
  Checkpoint chains = resumed ? resumed_chains(problem.units(), arrays, given, tempered)
                              : begun(temperatures_of(given, tempered));
  if (!resumed && given.temperature_range) {
    chains = begun(choose_ladder(sampler, *given.temperature_range, given.update, seed));
  }
  Results results;
  const Records records =
      add_records(results, chains, given.n_samples.value_or(0), given.keep_states);
  if (!resumed) {
    Array equilibrated = follow_pilots(sampler, chains, given);
    if (!given.burn_in) results.add("equilibrated", std::move(equilibrated));
  }
  sampler.advance(chains, records);
  add_standing(results, chains, problem.couplings.coding);
  add_diagnostics(results, chains, {records.energies, records.magnetizations}, records.samples);
  results.add("seed", Array::scalar(chains.header(0).seed));
  results.add("checkpoint", chains.release());
  return results;
}

Results sample(const Problem& problem, Checkpoint chains, std::size_t samples, bool keep_states) {
  Results results;
  Sampler(problem).advance(chains, add_records(results, chains, samples, keep_states));
  add_standing(results, chains, problem.couplings.coding);
  return results;
}

std::size_t count_chains(const Problem& problem, const Inputs& arrays, const SampleArguments& given,
                         bool tempered) {
  if (arrays.find("checkpoint")) {
    return resumed_chains(problem.units(), arrays, given, tempered).chains();
  }
  const std::vector<double> temperatures = temperatures_of(given, tempered);
  return new_chains(problem.couplings, arrays, given, temperatures, 0, tempered).chains();
}

Results diagnose(const Problem& problem, const Inputs& arrays) {
  Checkpoint chains(arrays.at("checkpoint"), problem.units());
  const std::size_t samples = arrays.at("energies").shape()[1 + chains.header(0).tempered];
  const auto series = [&](std::string_view name) {
    const View& given = arrays.at(name);
    expect_shape(given, name, by_series(chains, {samples}));
    const Array packed(given);
    const View flat(packed.data(), packed.dtype(), {packed.size()});
    return samples > 0 ? buffer_of<double>(flat, name) : Buffer<double>();
  };
  const std::array observables{series("energies"), series("magnetizations")};
  Results results;
  add_diagnostics(results, chains, {observables[0].data(), observables[1].data()}, samples);
  return results;
}

}  // namespace widrow::detail
