// The step for a machine that has run away to valleys that mean fields do not find.
#include <cmath>

#include "models/inverse_ising/shares.hpp"
#include "models/inverse_ising/step.hpp"

namespace widrow::detail::inverse_ising {

Triangle calming_step(const Loss& loss, const Survey& survey) {
  const Target& target = loss.target;
  const std::size_t n = target.units();
  // Scaling keeps the couplings' pattern. To lower them all alike would leave its variations to
  // dig valleys of their own.
  Triangle step = cleared<double>(target.moments.size());
  for_pairs(n, [&](std::size_t i, std::size_t j, std::size_t place) {
    step[place] = loss.theta[place];
    step[diagonal(i)] -= step[place] * target.mean(j);
    step[diagonal(j)] -= step[place] * target.mean(i);
  });
  // The latest few rows of each level tell the slope of its share.
  States some = survey.states.without_rows();
  Buffer<double> counts(n + 1);
  Pace pace;
  for (std::size_t row = survey.states.rows(); row-- > 0; pace(4)) {
    double& count = counts[survey.states.level(row)];
    if (count * static_cast<double>(n) > 4096) continue;
    ++count;
    some.append(survey.states, row);
  }
  const Buffer<double> gains = some.log_weights(step);
  std::vector<Share> shares(n + 1);
  for (std::size_t row = 0; row < some.rows(); ++row)
    shares[some.level(row)].slope += gains[row] / counts[some.level(row)];
  for (std::size_t k = 0; k <= n; ++k) shares[k].log = survey.log_shares[k];
  const double scaling = std::min(0.0, best_length(shares, -dot(step, target.moments), 0, 1));
  for (double& value : step) value *= scaling;

  // Under a heavy load there are many valleys, and some lie deeper than any that a chain found.
  const double margin = target.load() / (1 + target.load()) / 2;
  const Line alike(Buffer<double>(n, 1), target);
  for (std::size_t k = 0; k <= n; ++k) {
    const auto level = static_cast<double>(k);
    const double beyond = std::max(0.0, level - target.far_level());
    shares[k] = {shares[k].log_at(scaling) + margin * beyond, alike.square(level)};
  }
  alike.add_square(best_length(shares, -alike.mean_square(target.moments), 1 / target.rows, 1),
                   step);
  return step;
}

}  // namespace widrow::detail::inverse_ising
