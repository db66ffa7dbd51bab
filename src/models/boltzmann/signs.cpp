#include "models/boltzmann/signs.hpp"

#include <cmath>

#include "platform/pace.hpp"

namespace widrow::detail {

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

}  // namespace widrow::detail
