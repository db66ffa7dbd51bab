#include "models/boltzmann/gradient_rule.hpp"

#include <cmath>

#include "platform/pace.hpp"

namespace widrow::detail {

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
