#include "models/boltzmann/gradient_rule.hpp"

#include <cmath>

#include "models/boltzmann/replicas.hpp"
#include "models/boltzmann/sampling.hpp"
#include "platform/pace.hpp"

namespace widrow::detail {
namespace {

/// As weights grow, chains at T = 1 alone stay in one valley, and learning then chases them from
/// valley to valley. So the free phase is tempered over these, and the clamped one cools through
/// them.
constexpr std::array<double, 8> learning_ladder{1, 1.2, 1.5, 1.9, 2.5, 3.4, 4.8, 7};

struct Contrast {
  Matrix<double> gradient;
  double error = 0;
  Buffer<std::int8_t> chains{};
};

Contrast exact_contrast(const Matrix<double>& weights, const TrainingPatterns& patterns) {
  Contrast result{Matrix<double>(weights.rows(), weights.rows())};
  const Enumeration enumeration(weights, patterns.visible);
  enumeration.contrast(patterns.shares, result.gradient);
  result.error = patterns.divergence(enumeration);
  return result;
}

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

}  // namespace

// With v = (s + 1) / 2, J v_i v_j is J (s_i s_j + s_i + s_j) / 4 and a constant.
Matrix<double> weights_on_signs(const Couplings& couplings) {
  const std::size_t n = couplings.units();
  const bool binary = couplings.coding == Coding::binary;
  Matrix<double> weights(n + 1, n + 1);
  couplings.for_units([&](std::size_t i) {
    double sum = 0;
    for (std::size_t e = couplings.starts[i]; e < couplings.starts[i + 1]; ++e) {
      sum += weights[i][couplings.neighbours[e]] = couplings.values[e] * (binary ? -0.25 : -1);
    }
    weights[i][n] = weights[n][i] = binary ? sum - couplings.linear[i] / 2 : -couplings.linear[i];
  });
  return weights;
}

Couplings couplings_of(const Matrix<double>& weights, Coding coding, DType precision) {
  const auto stored = [&](double x) { return precision == DType::f32 ? static_cast<float>(x) : x; };
  const std::size_t n = weights.rows() - 1;
  const bool binary = coding == Coding::binary;
  Couplings couplings;
  couplings.coding = coding;
  couplings.neighbours.reserve(n * n);
  couplings.values.reserve(n * n);
  Pace pace;
  for (std::size_t i = 0; i < n; ++i, pace(n)) {
    double sum = 0;
    for (std::size_t j = 0; j < n; ++j) {
      couplings.add(j, stored((binary ? -4 : -1) * weights[i][j]));
      sum += weights[i][j];
    }
    couplings.end_row();
    couplings.linear.push_back(stored(binary ? 2 * (sum - weights[i][n]) : -weights[i][n]));
  }
  return couplings;
}

void TrainingPatterns::count_shares() {
  shares = cleared<double>(std::size_t{1} << visible);
  paced(rows, 1, [&](std::size_t row) { ++shares[state_number(&signs[row * visible], visible)]; });
  for (double& share : shares) share /= static_cast<double>(rows);
}

double TrainingPatterns::divergence(const Enumeration& machine) const {
  double sum = 0;
  for (std::size_t pattern = 0; pattern < shares.size(); ++pattern) {
    const double share = shares[pattern];
    if (share > 0) sum += share * (exact_log(share) - machine.log_probability(pattern));
  }
  return std::abs(sum);
}

Couplings GradientRule::first_couplings(const TrainingPatterns& patterns, std::size_t hidden,
                                        Coding coding, std::uint64_t seed, DType precision) {
  const std::size_t n = patterns.visible + hidden;
  Matrix<double> weights(n + 1, n + 1);
  Buffer<std::uint32_t> on(patterns.visible);
  Pace pace;
  for (std::size_t row = 0; row < patterns.rows; ++row, pace(n)) {
    for (std::size_t i = 0; i < on.size(); ++i)
      on[i] += patterns.signs[row * on.size() + i] > 0 ? 1 : 0;
  }
  for (std::size_t i = 0; i < on.size(); ++i) {
    weights[i][n] = weights[n][i] =
        exact_log((on[i] + 0.5) / (static_cast<double>(patterns.rows - on[i]) + 0.5)) / 2;
  }
  // Near zero, hidden units that must carry a parity get almost no gradient.
  const double range = 1 / std::sqrt(static_cast<double>(n));
  Stream stream(seed, 0);
  for (std::size_t i = patterns.visible; i < n; ++i, pace(n)) {
    for (std::size_t j = 0; j <= i; ++j) {
      const std::size_t other = j == i ? n : j;
      weights[i][other] = weights[other][i] = range * (2 * stream.uniform() - 1);
    }
  }
  return couplings_of(weights, coding, precision);
}

double GradientRule::error(const Learner& machine, const TrainingPatterns& patterns,
                           const BoltzmannOptions& options, const Report& report) const {
  return patterns.shares.empty()
             ? sampled_contrast(machine.problem, patterns, options, chains_, report).error
             : exact_contrast(weights_on_signs(machine.couplings), patterns).error;
}

// Kingma and Ba's Adam. Its steps are bounded, so it cannot diverge.
GradientRule::Moments GradientRule::adam(Matrix<double>& gradient) const {
  const Moments& old = moments_;
  const std::size_t n = gradient.rows();
  Moments now{{n, n},
              {n, n},
              old.mean_weight + 0.2 * (1 - old.mean_weight),
              old.square_weight + 0.01 * (1 - old.square_weight)};
  const Moments& from = old.means.size() > 0 ? old : now;
  paced(gradient.size(), 1, [&, slopes = gradient.data()](std::size_t i) {
    double mean = from.means.data()[i];
    double square = from.squares.data()[i];
    now.means.data()[i] = mean += 0.2 * (slopes[i] - mean);
    now.squares.data()[i] = square += 0.01 * (slopes[i] * slopes[i] - square);
    slopes[i] = mean / (now.mean_weight * (std::sqrt(square / now.square_weight) + 1e-4));
  });
  return now;
}

Epoch GradientRule::step(const Learner& machine, const TrainingPatterns& patterns,
                         const BoltzmannOptions& options, const Report& report, DType precision,
                         FunctionRef<void(Couplings&&)> accept) {
  const Couplings& couplings = machine.couplings;
  Matrix<double> weights = weights_on_signs(couplings);
  Contrast found = patterns.shares.empty()
                       ? sampled_contrast(machine.problem, patterns, options, chains_, report)
                       : exact_contrast(weights, patterns);
  // A weight on signs is a quarter of that between 0/1 units.
  const double pull = 16 * options.penalty.value_or(0) / static_cast<double>(patterns.rows);
  paced(pull > 0 ? couplings.units() : 0, couplings.units(), [&](std::size_t i) {
    dense<double>().add_scaled(found.gradient[i], -pull, weights[i], couplings.units());
  });
  // All of a unit's weights may move one way, so a step shrinks with their number.
  const double age = static_cast<double>(report.epochs) / 250;
  const double automatic =
      std::min(0.1, 1.0 / static_cast<double>(couplings.units())) / (1 + age * age);
  const double rate = rate_at(options.learning_rate, report.epochs, automatic);
  std::optional<Moments> moments;
  if (std::holds_alternative<Auto>(options.learning_rate)) moments = adam(found.gradient);
  dense<double>().add_scaled(weights.data(), rate, found.gradient.data(), weights.size());
  found.gradient = {};
  Couplings next = couplings_of(weights, couplings.coding, precision);
  if (!next.summable() || !std::isfinite(found.error)) return {std::nan(""), rate};
  accept(std::move(next));
  if (moments) moments_ = std::move(*moments);
  if (!found.chains.empty()) chains_ = std::move(found.chains);
  return {found.error, rate};
}

void GradientRule::persist(Archive& archive, std::size_t units) {
  archive.nested("learning", [&] {
    archive("means", moments_.means);
    archive("squares", moments_.squares);
    archive("mean_weight", moments_.mean_weight);
    archive("square_weight", moments_.square_weight);
    archive("chains", chains_);
  });
  const Shape shape = moments_.means.size() == 0 ? Shape{0, 0} : Shape{units + 1, units + 1};
  archive.require(
      moments_.means.view().shape() == shape && moments_.squares.view().shape() == shape &&
          probability.holds(moments_.mean_weight) && probability.holds(moments_.square_weight),
      "learning.means");
  bool symmetric = true;
  Pace pace;
  for (std::size_t i = 0; archive.loading() && i < moments_.means.rows(); ++i, pace(i)) {
    for (std::size_t j = 0; j <= i; ++j) {
      symmetric &= moments_.means[i][j] == moments_.means[j][i] &&
                   moments_.squares[i][j] == moments_.squares[j][i] && moments_.squares[i][j] >= 0;
    }
    symmetric &= moments_.means[i][i] == 0;
  }
  archive.require(symmetric, "learning.squares");
  archive.require(chains_.size() % units == 0 &&
                      std::ranges::all_of(chains_, [](int sign) { return sign * sign == 1; }),
                  "learning.chains");
}

}  // namespace widrow::detail
