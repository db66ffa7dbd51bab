#include "data/split_chains.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <numeric>

#include "linalg/autocovariance.hpp"
#include "linalg/matrix.hpp"

namespace widrow::detail {
namespace {

template <std::size_t terms>
double horner(const std::array<double, terms>& from_highest, double x) {
  double sum = 0;
  for (const double coefficient : from_highest) sum = sum * x + coefficient;
  return sum;
}

/// Acklam's rational approximation, which is within 1.2e-9.
double normal_quantile(double p) {
  if (const double tail = std::min(p, 1 - p); tail < 0.02425) {
    constexpr std::array above{7.784894002430293e-03,  3.223964580411365e-01,
                               2.400758277161838e+00,  2.549732539343734e+00,
                               -4.374664141464968e+00, -2.938163982698783e+00};
    constexpr std::array below{7.784695709041462e-03, 3.224671290700398e-01, 2.445134137142996e+00,
                               3.754408661907416e+00, 1.0};
    const double q = std::sqrt(-2 * exact_log(tail));
    return std::copysign(horner(above, q) / horner(below, q), p - 0.5);
  }
  constexpr std::array above{-3.969683028665376e+01, 2.209460984245205e+02,  -2.759285104469687e+02,
                             1.383577518672690e+02,  -3.066479806614716e+01, 2.506628277459239e+00};
  constexpr std::array below{-5.447609879822406e+01, 1.615858368580409e+02,  -1.556989798598866e+02,
                             6.680131188771972e+01,  -1.328068155288572e+01, 1.0};
  const double q = p - 0.5;
  return q * horner(above, q * q) / horner(below, q * q);
}

/// One of the distinct values. Energies and magnetisations mostly have few, so only these are
/// sorted.
struct Level {
  double value;
  std::size_t count;
  std::size_t number;
};

/// Numbers values in the order in which they first appear.
class Numbering {
 public:
  std::size_t operator()(double value) {
    std::size_t& slot = slot_of(value + 0.0);
    if (slot == 0) {
      levels.push_back({value + 0.0, 0, levels.size()});
      slot = levels.size();
    }
    const std::size_t number = slot - 1;
    ++levels[number].count;
    if (2 * levels.size() > slots_.size()) grow();
    return number;
  }

  Buffer<Level> levels;

 private:
  std::size_t& slot_of(double value) {
    const auto bits = std::bit_cast<std::uint64_t>(value);
    std::size_t at =
        (bits ^ bits >> 32) * 0x9E3779B97F4A7C15 >> (std::countl_zero(slots_.size()) + 1);
    while (slots_[at] != 0 && levels[slots_[at] - 1].value != value) {
      at = (at + 1) & (slots_.size() - 1);
    }
    return slots_[at];
  }
  void grow() {
    slots_ = cleared<std::size_t>(4 * slots_.size());
    paced(levels.size(), 1, [&](std::size_t k) { slot_of(levels[k].value) = k + 1; });
  }

  /// A level's number plus one, or 0.
  Buffer<std::size_t> slots_ = cleared<std::size_t>(1024);
};

/// Blom's normal scores by number, from rising levels. Equal values share their mean rank.
Buffer<double> normal_scores(const Buffer<Level>& levels, std::size_t total) {
  Buffer<double> scores = cleared<double>(levels.size());
  Pace pace;
  for (std::size_t first = 0, end = 0, below = 0; first < levels.size(); pace()) {
    std::size_t count = 0;
    while (end < levels.size() && levels[end].value == levels[first].value) {
      count += levels[end++].count;
    }
    const double rank = static_cast<double>(2 * below + count + 1) / 2;
    const double score = normal_quantile((rank - 0.375) / (static_cast<double>(total) + 0.25));
    while (first < end) scores[levels[first++].number] = score;
    below += count;
  }
  return scores;
}

/// Turns rising levels, of an even number of samples, into rising distances from their median.
void fold_at_median(Buffer<Level>& levels, std::size_t total) {
  auto upper = levels.begin();
  std::size_t below = 0;
  while (2 * below < total) below += upper++->count;
  const double median =
      2 * below > total ? upper[-1].value : upper[-1].value / 2 + upper->value / 2;
  for (Level& level : levels) level.value = std::abs(level.value - median);
  std::reverse(levels.begin(), upper);
  std::inplace_merge(levels.begin(), upper, levels.end(),
                     [](const Level& a, const Level& b) { return a.value < b.value; });
}

}  // namespace

SplitChains::SplitChains(std::span<const double* const> chains, std::size_t samples)
    : length_(samples / 2) {
  const std::size_t total = 2 * chains.size() * length_;
  Numbering numbering;
  Buffer<std::size_t> numbers;
  numbers.reserve(total);
  Pace pace;
  for (const double* chain : chains) {
    for (const double* half : {chain, chain + samples - length_}) {
      for (std::size_t i = 0; i < length_; ++i, pace()) numbers.push_back(numbering(half[i]));
    }
  }
  Buffer<Level>& levels = numbering.levels;
  std::ranges::sort(levels, [&](const Level& a, const Level& b) {
    pace();
    return a.value < b.value;
  });
  const Buffer<double> scores = normal_scores(levels, total);
  fold_at_median(levels, total);
  centered_ = cleared<double>(total);
  tails_ = center(numbers, normal_scores(levels, total));
  bulk_ = center(numbers, scores);
}

SplitChains::Variances SplitChains::center(const Buffer<std::size_t>& levels,
                                           const Buffer<double>& scores) {
  const std::size_t count = centered_.size() / length_;
  const auto halves = static_cast<double>(count);
  const auto n = static_cast<double>(length_);
  Buffer<double> means = cleared<double>(count);
  double within = 0;
  paced(count, length_, [&](std::size_t half) {
    const std::size_t* own = &levels[half * length_];
    double* x = &centered_[half * length_];
    // From the first sample, so that a constant half has no variance at all.
    const double origin = scores[own[0]];
    double sum = 0;
    for (std::size_t i = 0; i < length_; ++i) sum += x[i] = scores[own[i]] - origin;
    const double mean = sum / n;
    for (std::size_t i = 0; i < length_; ++i) x[i] -= mean;
    means[half] = origin + mean;
    within += dense<double>().dot(x, x, length_) / (n - 1) / halves;
  });
  const double mean = std::accumulate(means.begin(), means.end(), 0.0) / halves;
  double between = 0;
  for (const double own : means) between += (own - mean) * (own - mean) / (halves - 1);
  return {.total = within * (n - 1) / n + between, .within = within};
}

double SplitChains::rhat() const {
  if (bulk_.total == 0) return 1;
  const auto ratio = [](const Variances& of) {
    if (of.within > 0) return of.total / of.within;
    return of.total > 0 ? std::numeric_limits<double>::infinity() : 0;
  };
  return std::sqrt(std::max(ratio(bulk_), ratio(tails_)));
}

// Geyer's initial monotone sequence: the sums of pairs of autocorrelations count while they are
// positive, and none for more than the one before it.
double SplitChains::ess() const {
  const auto total = static_cast<double>(centered_.size());
  if (bulk_.total == 0) return total;
  LaggedProducts products(centered_.data(), centered_.size() / length_, length_);
  const auto correlation = [&](std::size_t lag) {
    return 1 - (bulk_.within - products(lag) / total) / bulk_.total;
  };
  double time = -1;
  double even = 1;
  double pair = even + correlation(1);
  double least = pair;
  for (std::size_t lag = 2; lag + 2 < length_ && pair > 0; lag += 2) {
    least = std::min(least, pair);
    time += 2 * least;
    even = correlation(lag);
    pair = even + correlation(lag + 1);
  }
  if (even > 0 || pair >= 0) time += even;
  return total / std::max(time, exact_log(10) / exact_log(total));
}

}  // namespace widrow::detail
