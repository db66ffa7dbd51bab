// How well a process predicts points that it is not shown. Holding out the points I misses them by
// inverse(B_II) w_I.
#include <algorithm>
#include <cmath>

#include "models/rbf/likelihood.hpp"
#include "models/rbf/tiling.hpp"

namespace widrow::detail::rbf {
namespace {

/// Places between the points at which the gaps are measured.
constexpr std::size_t probes = 128;
/// Bounds the cost of holding out a block, which is cubic.
constexpr std::size_t largest_gap = 96;
/// The share of the squared error that is given up for outputs that rounding leaves smooth.
constexpr double most_for_smoothness = 0.2;
// `python -m benchmarks.rbf_defaults lines` shows how the bands hold with these three.
/// A stretch of a line is easier to bridge than a gap across lines, since the slopes at its ends
/// point into it. One this much longer is about as hard.
constexpr double block_widening = 1.5;
/// Among scattered points, few probes find a block this large.
constexpr std::size_t wide_block = 12;
/// The gaps raise a variance by at most this factor. Beyond it, the field more likely is smoother
/// across them, as the stretches say.
constexpr double most_caution = 9;

// Leaving out one point tests only the distance to its neighbour, but a network is also asked about
// the places between survey lines. So for places between random pairs of points, the nearest point
// is predicted without those that lie closer to it than the place does.
std::vector<Gap> gaps_of(const Matrix<double>& z, double widening = 1) {
  const auto n = static_cast<std::uint32_t>(z.rows());
  const PackedPoints<double> all(z);
  Buffer<double> place(z.columns());
  Buffer<double> distances(all.width());
  std::vector<Gap> gaps;
  Stream stream(0, 0);
  paced(probes, z.size(), [&](std::size_t /*probe*/) {
    const double* a = z[stream.below(n)];
    const double* b = z[stream.below(n)];
    const double share = stream.uniform();
    for (std::size_t j = 0; j < z.columns(); ++j) place[j] = a[j] + share * (b[j] - a[j]);
    all.distances(place.data(), 1, distances.data());
    const std::size_t nearest = arithmetic<double>().least(distances.data(), n);
    const double radius = widening * widening * distances[nearest];
    all.distances(z[nearest], 1, distances.data());
    Buffer<std::uint32_t> block;
    for (std::uint32_t i = 0; i < n; ++i) {
      if (distances[i] < radius) block.push_back(i);
    }
    std::ranges::stable_sort(block, {}, [&](std::uint32_t i) { return distances[i]; });
    block.resize(std::min({block.size(), largest_gap, std::size_t{n} / 4}));
    if (block.size() > 1) gaps.push_back({place, std::move(block)});
  });
  return gaps;
}

/// By how much each output of the block's first point is missed; empty if the tail needs the block.
Buffer<double> misses_without(std::span<const std::uint32_t> block, const Matrix<double>& b,
                              const Matrix<double>& weights) {
  const std::size_t m = block.size();
  Matrix<double> part = Matrix<double>::aligned(m, m);
  for (std::size_t i = 0; i < m; ++i) {
    for (std::size_t k = i; k < m; ++k) part[i][k] = b[block[i]][block[k]];
  }
  const auto cholesky = Cholesky::of(std::move(part));
  if (!cholesky) return {};
  Buffer<double> first(m);
  first[0] = 1;
  cholesky->solve(first.data(), 1, m);
  Buffer<double> misses(weights.rows());
  for (std::size_t j = 0; j < misses.size(); ++j) {
    for (std::size_t i = 0; i < m; ++i) misses[j] += first[i] * weights[j][block[i]];
  }
  return misses;
}

}  // namespace

double Process::held_out_error() const {
  if (!evidence_) return HUGE_VAL;
  const Evidence& e = *evidence_;
  const std::size_t n = points_.size();
  const Matrix<double> b = e.inverse();
  const double slack = points_.typical_slack();
  Buffer<double> sums(e.energy.size());
  double total = 0;
  const auto count = [&](std::size_t point, double weight, bool known, const auto& miss) {
    // A noisy point counts less, but a precise one little more: its neighbours cannot match it.
    weight /= points_.slack[point] + slack;
    total += weight;
    for (std::size_t j = 0; j < sums.size(); ++j) {
      sums[j] += weight * (known ? std::abs(miss(j)) : 1);  // the targets' own spread
    }
  };
  for (std::size_t i = 0; i < n; ++i) {
    count(i, probes, b[i][i] > 0, [&](std::size_t j) { return e.weights[j][i] / b[i][i]; });
  }
  // In few inputs the gaps count as much as the points. In many, data fills a sliver of the space,
  // and so do the questions that are asked.
  const double asked = std::min(1.0, few_inputs / static_cast<double>(points_.z.columns()));
  for (const Gap& gap : gaps_of(points_.z)) {
    const Buffer<double> misses = misses_without(gap.block, b, e.weights);
    count(gap.block[0], asked * asked * static_cast<double>(n), !misses.empty(),
          [&](std::size_t j) { return misses[j]; });
  }
  // Errors below the rounding of the targets must not decide.
  const double rounding = 4 * system_.noise(e.weights) + points_.epsilon;
  const double jagged = system_.rounding_penalty(e.weights);
  double sum = 0;
  for (std::size_t j = 0; j < sums.size(); ++j) {
    if (std::ranges::all_of(numbers(n), [&](auto i) { return points_.y[i][j] == 0; })) continue;
    const double square = sums[j] * sums[j] / (total * total) + rounding * rounding;
    sum += exact_log(square + std::min(jagged, most_for_smoothness * square));
  }
  return std::isnan(sum) ? HUGE_VAL : sum;
}

std::vector<Gap> Sample::wide_gaps() const {
  if (points_.z.columns() > few_inputs) return {};  // widening makes any block large there
  std::vector<Gap> gaps = gaps_of(points_.z, block_widening);
  std::erase_if(gaps, [](const Gap& gap) { return gap.block.size() < wide_block; });
  if (gaps.size() < probes / 8) gaps.clear();
  return gaps;
}

// The likelihood is settled by neighbours, and knows little of what happens across a gap. So the
// variance at each gap's place is held to the squared miss in its block, on average. The gaps are
// measured without the stretches, which are just as unsure across them.
Buffer<double> Process::variances_for(const std::vector<Gap>& gaps) const {
  // A Gaussian bridges any block along a line, and so would learn nothing from it.
  Hypothesis rougher = hypothesis_;
  rougher.ridge /= amplitude_of(rougher.kernel, rougher.width);
  if (rougher.kernel == RBFKernel::gaussian) rougher.kernel = RBFKernel::matern52;
  const Process bridge(*sample_, std::move(rougher));
  if (!evidence_ || !bridge.evidence_) return {};
  const Evidence& e = *evidence_;
  Matrix<double> places(gaps.size(), points_.z.columns());
  for (std::size_t k = 0; k < gaps.size(); ++k) {
    std::ranges::transform(gaps[k].place, hypothesis_.stretch, places[k], std::divides{});
  }
  const double ridge = hypothesis_.ridge + system_.least_ridge(hypothesis_.order);
  const Buffer<double> unsure = system_.variances(ridge, places);
  const Matrix<double> b = bridge.evidence_->inverse();
  Buffer<double> squares(e.energy.size());
  double noise = 0;
  double process = 0;
  paced(gaps.size(), largest_gap * largest_gap, [&](std::size_t k) {
    const Buffer<double> misses = misses_without(gaps[k].block, b, bridge.evidence_->weights);
    if (misses.empty()) return;
    for (std::size_t j = 0; j < misses.size(); ++j) squares[j] += misses[j] * misses[j];
    noise += ridge * points_.slack[gaps[k].block[0]];
    process += unsure[k];
  });
  // Two standard errors of a mean of so many squares.
  const double chance = 1 + std::sqrt(8 / static_cast<double>(gaps.size()));
  Buffer<double> variances(squares.size());
  for (std::size_t j = 0; j < squares.size() && process > 0; ++j) {
    const double likeliest = e.energy[j] / e.freedom;
    if (squares[j] <= chance * likeliest * (process + noise)) continue;
    const double unit = sample_->units()[j];
    variances[j] = unit * unit *
                   std::min((squares[j] - likeliest * noise) / process, most_caution * likeliest);
  }
  return variances;
}

// Each point's product with its nearest neighbour is summed. For noise the sum has a mean of about
// 0, and since neighbours are often mutual, a variance of up to twice the sum of the squares.
bool Sample::alternates() const {
  const std::size_t n = points_.size();
  const std::size_t outputs = points_.y.columns();
  Buffer<double> mean(outputs);
  for (std::size_t i = 0; i < n; ++i) {
    dense<double>().add_scaled(mean.data(), 1 / static_cast<double>(n), points_.y[i], outputs);
  }
  const PackedPoints<double> all(points_.z);
  Buffer<double> distances(all.width());
  double sum = 0;
  double squares = 0;
  paced(n, points_.z.size(), [&](std::size_t i) {
    all.distances(points_.z[i], 1, distances.data());
    distances[i] = HUGE_VAL;
    const double* other = points_.y[arithmetic<double>().least(distances.data(), n)];
    double product = 0;
    for (std::size_t j = 0; j < outputs; ++j) {
      product += (points_.y[i][j] - mean[j]) * (other[j] - mean[j]);
    }
    sum += product;
    squares += product * product;
  });
  return sum < -3 * std::sqrt(2 * squares);
}

}  // namespace widrow::detail::rbf
