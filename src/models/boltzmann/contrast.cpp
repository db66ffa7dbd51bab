#include "models/boltzmann/contrast.hpp"

#include <array>

#include "models/boltzmann/replicas.hpp"
#include "models/boltzmann/sampling.hpp"
#include "platform/pace.hpp"

namespace widrow::detail {
namespace {

/// As weights grow, chains at T = 1 alone stay in one valley, and learning then chases them from
/// valley to valley. So the free phase is tempered over these, and the clamped one cools through
/// them.
constexpr std::array<double, 8> learning_ladder{1, 1.2, 1.5, 1.9, 2.5, 3.4, 4.8, 7};

/// The patterns with hidden states drawn for them, repeated to at least `least` rows.
Buffer<std::int8_t> clamped_phase(const Problem& problem, const TrainingPatterns& patterns,
                                  std::size_t least, std::size_t sweeps, std::uint64_t seed) {
  const std::size_t n = problem.units();
  const std::size_t visible = patterns.visible;
  const std::size_t count = round_up(least, patterns.rows);
  Buffer<std::int8_t> states = cleared<std::int8_t>(count * n);
  Buffer<std::int8_t> known(n);
  std::fill_n(known.begin(), visible, 1);
  const Plan plan(problem, count, 1, static_cast<double>(sweeps));
  plan.run([&](std::size_t begin, std::size_t end) {
    Scratch scratch;
    Replicas replicas(problem, plan, end - begin, FlipRule::gibbs, scratch);
    for (std::size_t k = begin; k < end; ++k) {
      std::copy_n(&patterns.signs[k % patterns.rows * visible], visible, &states[k * n]);
      replicas.place(k - begin, Stream(seed, k), &states[k * n], known.data());
    }
    replicas.begin();
    for (std::size_t left = sweeps; left-- > 0;) {
      replicas.set_temperature(learning_ladder.at(
          left > sweeps / 2 ? std::min(left - sweeps / 2, learning_ladder.size() - 1) : 0));
      replicas.sweep();
    }
    replicas.unpack(&states[begin * n]);
    to_signs(&states[begin * n], (end - begin) * n, &states[begin * n]);
  });
  return states;
}

/// The states at T = 1 after each sweep of each chain. The chains' signs (chains, rungs, units)
/// go from `before` to `signs`.
Buffer<std::int8_t> free_phase(const Problem& problem, const Buffer<std::int8_t>& before,
                               Buffer<std::int8_t>& signs, std::size_t count, std::size_t sweeps,
                               std::size_t epoch, std::uint64_t seed) {
  const std::size_t n = problem.units();
  const std::size_t each = learning_ladder.size() * n;
  const bool settled = before.size() >= count * each;
  signs = before;
  signs.resize(count * each);
  Pace pace;
  const ChainHeader header{.units = n,
                           .tempered = 1,
                           .rungs = learning_ladder.size(),
                           .burn_in = (epoch + (settled ? 0 : 2)) * sweeps,
                           .sweeps = epoch * sweeps};
  Checkpoint chains(header, count);
  for (std::size_t k = 0; k < count; ++k, pace(each)) {
    chains.set_header(k, header);
    for (std::size_t r = 0; r < learning_ladder.size(); ++r) {
      chains.set_replica_state(
          k, r, {learning_ladder.at(r), Stream(seed, k * learning_ladder.size() + r)});
    }
    std::fill_n(chains.known(k), n, 0);
    std::copy_n(&signs[k * each], each, chains.signs(k, 0));
  }
  const Results run = sample(problem, std::move(chains), sweeps, true);
  to_signs(run.at("final_states").values<std::int8_t>().data(), signs.size(), signs.data());
  Buffer<std::int8_t> states = cleared<std::int8_t>(count * sweeps * n);
  for (std::size_t k = 0; k < count; ++k, pace(sweeps * n)) {
    to_signs(&run.at("states").values<std::int8_t>()[k * sweeps * each], sweeps * n,
             &states[k * sweeps * n]);
  }
  return states;
}

/// Adds `factor` times the mean of s_i s_j. The sums are whole numbers, exact in float32.
void add_cooccurrences(const Buffer<std::int8_t>& states, double factor, Matrix<double>& out) {
  const std::size_t size = out.rows();
  const std::size_t n = size - 1;
  const std::size_t count = states.size() / n;
  const std::size_t block = std::min<std::size_t>(count, 1024);
  Scratch scratch;
  auto* signs = scratch.take<float>(block * size);
  auto* sums = scratch.take<float>(size * size);
  for (std::size_t first = 0; first < count; first += block) {
    const std::size_t rows = std::min(block, count - first);
    for (std::size_t r = 0; r < rows; ++r)
      *std::copy_n(&states[(first + r) * n], n, signs + r * size) = 1;
    multiply_parallel<float>({.m = size,
                              .n = size,
                              .k = rows,
                              .a = {signs, 1, size},
                              .b = {signs, size},
                              .c = sums,
                              .c_row = size});
    const double each = factor / static_cast<double>(count);
    paced(size * size, 1, [=, to = out.data()](std::size_t i) { to[i] += each * sums[i]; });
  }
}

}  // namespace

Contrast exact_contrast(const Matrix<double>& weights, const TrainingPatterns& patterns) {
  Contrast result{Matrix<double>(weights.rows(), weights.rows())};
  const Enumeration enumeration(weights, patterns.visible);
  enumeration.contrast(patterns.shares, result.gradient);
  result.error = patterns.divergence(enumeration);
  return result;
}

Contrast sampled_contrast(const Problem& problem, const TrainingPatterns& patterns,
                          const BoltzmannOptions& options, const Buffer<std::int8_t>& chains,
                          const Report& report) {
  const std::size_t n = problem.units();
  const std::size_t sweeps = options.n_sweeps;
  const std::uint64_t seed = derived_seed(report.seed, report.epochs + 1);
  Contrast result{Matrix<double>(n + 1, n + 1)};
  if (n == patterns.visible) {
    add_cooccurrences(patterns.signs, 1, result.gradient);
  } else {
    add_cooccurrences(clamped_phase(problem, patterns, options.n_chains * learning_ladder.size(),
                                    sweeps, derived_seed(seed, 0)),
                      1, result.gradient);
  }
  add_cooccurrences(free_phase(problem, chains, result.chains, options.n_chains, sweeps,
                               report.epochs, derived_seed(seed, 1)),
                    -1, result.gradient);
  for (std::size_t i = 0; i <= n; ++i) result.gradient[i][i] = 0;
  const double* all = result.gradient.data();
  result.error =
      dense<double>().dot(all, all, result.gradient.size()) / static_cast<double>(n * (n + 1));
  return result;
}

}  // namespace widrow::detail
