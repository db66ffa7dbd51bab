#include "models/boltzmann/learning.hpp"

#include <cmath>

#include "models/boltzmann/enumeration.hpp"
#include "models/boltzmann/replicas.hpp"
#include "support/threads.hpp"

namespace widrow::detail {
namespace {

/// Up to here, enumerating takes no longer than sampling.
constexpr std::size_t exact_up_to = 14;

/// The reverse of weights_on_signs, rounded to the model's precision.
Couplings couplings_of(const Matrix<double>& weights, Coding coding, DType precision) {
  const auto stored = [&](double x) { return precision == DType::f32 ? static_cast<float>(x) : x; };
  const std::size_t n = weights.rows() - 1;
  const bool binary = coding == Coding::binary;
  Couplings couplings;
  couplings.coding = coding;
  couplings.neighbours.reserve(n * n);
  couplings.values.reserve(n * n);
  for (std::size_t i = 0; i < n; ++i) {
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

struct Contrast {
  Matrix<double> gradient;
  double error = 0;
  Buffer<std::int8_t> chains{};
};

Contrast exact_contrast(const Matrix<double>& weights, const Patterns& patterns) {
  Contrast result{Matrix<double>(weights.rows(), weights.rows())};
  const Enumeration enumeration(weights, patterns.visible);
  enumeration.contrast(patterns.shares, result.gradient);
  for (std::size_t pattern = 0; pattern < patterns.shares.size(); ++pattern) {
    const double share = patterns.shares[pattern];
    if (share > 0) result.error += share * (exact_log(share) - enumeration.log_probability(pattern));
  }
  result.error = std::abs(result.error);
  return result;
}

/// Runs `count` chains at T = 1 from `states` (count, units), and leaves their signs there.
void equilibrate(const Problem& problem, std::int8_t* states, std::size_t count,
                 const std::int8_t* known, std::size_t sweeps, std::uint64_t seed) {
  const std::size_t n = problem.units();
  const Plan plan(problem, count, 1, static_cast<double>(sweeps));
  plan.run([&](std::size_t begin, std::size_t end) {
    Scratch scratch;
    Replicas replicas(problem, plan, end - begin, FlipRule::gibbs, scratch);
    for (std::size_t k = begin; k < end; ++k) replicas.place(k - begin, Stream(seed, k), states + k * n, known);
    replicas.begin();
    for (std::size_t sweep = 0; sweep < sweeps; ++sweep) replicas.sweep();
    replicas.unpack(states + begin * n);
    to_signs(states + begin * n, (end - begin) * n, states + begin * n);
  });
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
    for (std::size_t r = 0; r < rows; ++r) *std::copy_n(&states[(first + r) * n], n, signs + r * size) = 1;
    multiply_parallel<float>({.m = size, .n = size, .k = rows, .a = {signs, 1, size}, .b = {signs, size},
                              .c = sums, .c_row = size});
    const double each = factor / static_cast<double>(count);
    for (std::size_t i = 0; i < size * size; ++i) out.data()[i] += each * sums[i];
    poll();
  }
}

/// Each row gets as many clamped chains as make up the number of free ones.
Contrast sampled_contrast(const Couplings& couplings, const Patterns& patterns,
                          const BoltzmannOptions& options, const Buffer<std::int8_t>& chains,
                          std::uint64_t seed) {
  const Problem problem(couplings);
  const std::size_t n = problem.units();
  const std::size_t visible = patterns.visible;
  Contrast result{Matrix<double>(n + 1, n + 1), 0, chains};
  const std::size_t count = n == visible ? patterns.rows : round_up(options.n_chains, patterns.rows);
  Buffer<std::int8_t> clamped(count * n);
  for (std::size_t k = 0; k < count; ++k) {
    std::copy_n(&patterns.signs[k % patterns.rows * visible], visible, &clamped[k * n]);
  }
  if (n > visible) {
    Buffer<std::int8_t> known(n);
    std::fill_n(known.begin(), visible, 1);
    equilibrate(problem, clamped.data(), count, known.data(), options.n_sweeps, derived_seed(seed, 0));
  }
  result.chains.resize(options.n_chains * n);
  equilibrate(problem, result.chains.data(), options.n_chains, nullptr, options.n_sweeps, derived_seed(seed, 1));
  add_cooccurrences(clamped, 1, result.gradient);
  add_cooccurrences(result.chains, -1, result.gradient);
  for (std::size_t i = 0; i <= n; ++i) result.gradient[i][i] = 0;
  const double* all = result.gradient.data();
  result.error = dense<double>().dot(all, all, result.gradient.size()) / static_cast<double>(n * (n + 1));
  return result;
}

Contrast contrast(const Couplings& couplings, const Matrix<double>& weights, const Patterns& patterns,
                  const BoltzmannOptions& options, const Buffer<std::int8_t>& chains,
                  const Report& report) {
  if (!patterns.shares.empty()) return exact_contrast(weights, patterns);
  return sampled_contrast(couplings, patterns, options, chains, derived_seed(report.seed, report.epochs + 1));
}

}  // namespace

// With v = (s + 1) / 2, J v_i v_j is J (s_i s_j + s_i + s_j) / 4 and a constant.
Matrix<double> weights_on_signs(const Couplings& couplings) {
  const std::size_t n = couplings.units();
  const bool binary = couplings.coding == Coding::binary;
  Matrix<double> weights(n + 1, n + 1);
  for (std::size_t i = 0; i < n; ++i) {
    double sum = 0;
    for (std::size_t e = couplings.starts[i]; e < couplings.starts[i + 1]; ++e) {
      sum += weights[i][couplings.neighbours[e]] = couplings.values[e] * (binary ? -0.25 : -1);
    }
    weights[i][n] = weights[n][i] = binary ? sum - couplings.linear[i] / 2 : -couplings.linear[i];
  }
  return weights;
}

void Learning::prepare(Patterns& patterns, const BoltzmannOptions& options) {
  const std::size_t units = patterns.visible + options.n_hidden;
  const auto n = static_cast<double>(units);
  require_memory(100 * n * n + 2 * n * static_cast<double>(patterns.rows + options.n_chains),
                 message("learning all the weights among ", units, " units"), "use an RBM");
  if (options.statistics == Statistics::sampled ||
      (options.statistics == Statistics::automatic && units > exact_up_to)) {
    return;
  }
  Enumeration::expect_small(units);
  patterns.shares.resize(std::size_t{1} << patterns.visible);
  for (std::size_t row = 0; row < patterns.rows; ++row) {
    ++patterns.shares[state_number(&patterns.signs[row * patterns.visible], patterns.visible)];
  }
  for (double& share : patterns.shares) share /= static_cast<double>(patterns.rows);
}

Couplings Learning::first_couplings(const Patterns& patterns, std::size_t hidden, Coding coding,
                                    std::uint64_t seed, DType precision) {
  const std::size_t n = patterns.visible + hidden;
  Matrix<double> weights(n + 1, n + 1);
  Buffer<std::uint32_t> on(patterns.visible);
  for (std::size_t row = 0; row < patterns.rows; ++row) {
    for (std::size_t i = 0; i < on.size(); ++i) on[i] += patterns.signs[row * on.size() + i] > 0 ? 1 : 0;
  }
  for (std::size_t i = 0; i < on.size(); ++i) {
    weights[i][n] = weights[n][i] = exact_log((on[i] + 0.5) / (static_cast<double>(patterns.rows - on[i]) + 0.5)) / 2;
  }
  // Near zero, hidden units that must carry a parity get almost no gradient.
  const double range = 1 / std::sqrt(static_cast<double>(n));
  Stream stream(seed, 0);
  for (std::size_t i = patterns.visible; i < n; ++i) {
    for (std::size_t j = 0; j <= i; ++j) {
      const std::size_t other = j == i ? n : j;
      weights[i][other] = weights[other][i] = range * (2 * stream.uniform() - 1);
    }
  }
  return couplings_of(weights, coding, precision);
}

double Learning::error(const Couplings& couplings, const Patterns& patterns,
                       const BoltzmannOptions& options, const Report& report) const {
  return contrast(couplings, weights_on_signs(couplings), patterns, options, chains_, report).error;
}

Epoch Learning::step(Couplings& couplings, const Patterns& patterns, const BoltzmannOptions& options,
                     const Report& report, DType precision) {
  Matrix<double> weights = weights_on_signs(couplings);
  Contrast found = contrast(couplings, weights, patterns, options, chains_, report);
  // All of a unit's weights may move one way, so a step shrinks with their number.
  const double automatic = std::min(0.1, 1.0 / static_cast<double>(couplings.units())) /
                           (1 + static_cast<double>(report.epochs) / 200);
  const double rate = rate_at(options.learning_rate, report.epochs, automatic);
  double* direction = found.gradient.data();
  if (std::holds_alternative<Auto>(options.learning_rate)) {
    // Kingma and Ba's Adam. Its steps are bounded, so it cannot diverge.
    if (means_.size() == 0) means_ = squares_ = Matrix<double>(weights.rows(), weights.rows());
    mean_weight_ += 0.2 * (1 - mean_weight_);
    square_weight_ += 0.01 * (1 - square_weight_);
    for (std::size_t i = 0; i < weights.size(); ++i) {
      const double mean = means_.data()[i] += 0.2 * (direction[i] - means_.data()[i]);
      const double square = squares_.data()[i] += 0.01 * (direction[i] * direction[i] - squares_.data()[i]);
      direction[i] = mean / (mean_weight_ * (std::sqrt(square / square_weight_) + 1e-4));
    }
  }
  dense<double>().add_scaled(weights.data(), rate, direction, weights.size());
  Couplings next = couplings_of(weights, couplings.coding, precision);
  if (!next.summable() || !std::isfinite(found.error)) return {std::nan(""), rate};
  couplings = std::move(next);
  if (!found.chains.empty()) chains_ = std::move(found.chains);
  return {found.error, rate};
}

void Learning::persist(Archive& archive, std::size_t units) {
  archive.nested("learning", [&] {
    archive("means", means_);
    archive("squares", squares_);
    archive("mean_weight", mean_weight_);
    archive("square_weight", square_weight_);
    archive("chains", chains_);
  });
  const Shape shape = means_.size() == 0 ? Shape{0, 0} : Shape{units + 1, units + 1};
  archive.require(means_.view().shape() == shape && squares_.view().shape() == shape &&
                      probability.holds(mean_weight_) && probability.holds(square_weight_),
                  "learning.means");
  bool symmetric = true;
  for (std::size_t i = 0; archive.loading() && i < means_.rows(); ++i) {
    for (std::size_t j = 0; j <= i; ++j) {
      symmetric &= means_[i][j] == means_[j][i] && squares_[i][j] == squares_[j][i] && squares_[i][j] >= 0;
    }
    symmetric &= means_[i][i] == 0;
  }
  archive.require(symmetric, "learning.squares");
  archive.require(chains_.size() % units == 0 &&
                      std::ranges::all_of(chains_, [](int sign) { return sign * sign == 1; }),
                  "learning.chains");
}

}  // namespace widrow::detail
