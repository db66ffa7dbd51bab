#include "models/solver/solve.hpp"

#include <cmath>

#include "models/boltzmann/start.hpp"
#include "models/solver/reduction.hpp"
#include "models/solver/search.hpp"
#include "runtime/hooks.hpp"

namespace widrow::detail {
namespace {

/// The starting states, the best first. Units that were not given are off.
Candidates given_states(const Problem& problem, const Start& start) {
  const std::size_t n = problem.units();
  Candidates states;
  paced(start.count(), n, [&](std::size_t k) {
    Signs signs(n, -1);
    if (start.signs(k) != nullptr) to_signs(start.signs(k), n, signs.data());
    // Units that are not known have the sign 0, so this compares the masks too.
    if (start.known(k) != nullptr &&
        !std::equal(start.signs(k), start.signs(k) + n, start.signs(0)))
      refuse("solve seeks one state, so every row must have the same known units and values");
    states.push_back(with_energy(problem, std::move(signs)));
  });
  keep_best(states, states.size());
  return states;
}

/// Each unit by itself, apart from the known ones, which keep their `signs`.
Clusters free_units(const Signs& signs, const std::int8_t* known) {
  Clusters clusters{Signs(signs.size(), 1), Buffer<std::uint32_t>(signs.size(), Clusters::fixed)};
  for (std::size_t i = 0; i < signs.size(); ++i) {
    if (known != nullptr && known[i] != 0) {
      clusters.orientation[i] = signs[i];
    } else {
      clusters.of[i] = static_cast<std::uint32_t>(clusters.count++);
    }
  }
  return clusters;
}

/// Two greedy sweeps.
Signs descended(const Couplings& c, Signs signs, const std::int8_t* known) {
  const int off = off_value(c.coding);
  const auto value = [&](std::size_t j) { return std::max<int>(signs[j], off); };
  for (int sweep = 0; sweep < 2; ++sweep) {
    c.for_units([&](std::size_t i) {
      if (known == nullptr || known[i] == 0) signs[i] = c.field(i, value) < 0 ? 1 : -1;
    });
  }
  return signs;
}

/// A millisecond a unit up to a thousand, and from there with the square root. A target alone may
/// be out of reach, so it has a budget too, ten times as large.
double work_budget(const SolveOptions& options, std::size_t units) {
  if (options.time_limit || options.max_rounds) return std::numeric_limits<double>::infinity();
  const double thousands = static_cast<double>(units) / 1000;
  return (options.target ? 1e10 : 1e9) * std::min(thousands, std::sqrt(thousands));
}

/// Ending a run takes about two nanoseconds for each element, which a time limit must allow for.
std::optional<double> search_time(const SolveOptions& options, const Couplings& couplings) {
  if (!options.time_limit) return std::nullopt;
  return *options.time_limit - std::min(*options.time_limit / 10, 2e-9 * elements_in(couplings));
}

/// Two rounds on the problem as it stands, since preparing a large one takes a while: a descent,
/// and annealing for about a third of that while.
void run_opening(const Problem& problem, const Start& start, FunctionRef<FlipLandscape()> landscape,
                 Rounds& rounds) {
  rounds.run(1, 0, [&](std::size_t /*k*/, Task& /*task*/) {
    Signs signs = descended(problem.couplings, rounds.best().signs, start.known(0));
    return Candidates{with_energy(problem, std::move(signs))};
  });
  const Annealer annealer(problem, landscape(), start.known(0));
  const auto sweeps = static_cast<std::size_t>(
      std::max(8.0, 20 * elements_in(problem.couplings) / annealer.sweep_work()));
  Candidate clamped;
  if (start.known(0) != nullptr)
    clamped.signs.assign(start.signs(0), start.signs(0) + problem.units());
  const std::vector<const Candidate*> starts(clamped.signs.empty() ? 0 : annealer.reads(),
                                             &clamped);
  rounds.run(1, 0, [&](std::size_t /*k*/, Task& task) {
    Candidates reads = annealer.cool(starts, annealer.temperatures(sweeps), 0, sweeps, task);
    return Candidates{annealer.measured(std::move(reads.front().signs))};
  });
}

[[noreturn]] void run_search(const Problem& problem, const Candidates& given,
                             const std::int8_t* known, Rounds& rounds, Stream stream,
                             const Deadline& deadline) {
  const Reduction reduction(problem.couplings, free_units(rounds.best().signs, known));
  const Problem reduced(reduction.remainder());
  const Annealer annealer(reduced);
  rounds.search_through(
      [&](const Signs& signs) { return with_energy(problem, reduction.expand(signs)); });
  Candidates elite;
  paced(given.size(), problem.units(), [&](std::size_t k) {
    elite.push_back(annealer.measured(reduction.project(given[k].signs)));
  });
  search(annealer, std::move(elite), rounds, stream, deadline);
}

}  // namespace

Results solve(const Problem& problem, const Inputs& arrays, const SolveOptions& options,
              std::uint64_t seed, FunctionRef<FlipLandscape()> landscape) {
  const Deadline deadline(search_time(options, problem.couplings));
  const Hooks& hooks = operation_hooks();
  const Start start(problem.couplings, arrays, std::nullopt, "rows", 1);
  Candidates given = given_states(problem, start);
  Rounds rounds(options, seed, work_budget(options, problem.units()), deadline, hooks, given[0]);
  if (start.signs(0) == nullptr || start.known(0) != nullptr) given.clear();

  // Through this, every long pass below hears the clock as it hears Ctrl-C.
  const std::function<bool()> listen = [&] {
    deadline.check();
    if (hooks.should_stop && hooks.should_stop()) throw Rounds::Over(SolveStop::callback);
    return false;
  };
  SolveStop stop = SolveStop::time;
  try {
    const CallScope scope(thread_count(), listen);
    rounds.check();
    run_opening(problem, start, landscape, rounds);
    run_search(problem, given, start.known(0), rounds, Stream(derived_seed(seed, 0), 0), deadline);
  } catch (const Rounds::Over& over) {
    stop = over.stop;
  } catch (const Deadline::Passed&) {  // NOLINT(bugprone-empty-catch): `stop` says so already
  }

  const std::size_t n = problem.units();
  Array state = Array::of<std::int8_t>({n});
  to_values(rounds.best().signs.data(), n, problem.couplings.coding,
            state.values<std::int8_t>().data());
  Results results("state", std::move(state));
  results.add("energy", Array::scalar(rounds.best().energy));
  results.add("rounds", Array::scalar(std::uint64_t{rounds.done()}));
  results.add("seed", Array::scalar(seed));
  results.add("history", Array(View(rounds.history(), {rounds.history().size() / 2, 2})));
  results.add("stop", Array::scalar(static_cast<std::uint8_t>(stop)));
  return results;
}

}  // namespace widrow::detail
