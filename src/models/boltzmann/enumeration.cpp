#include "models/boltzmann/enumeration.hpp"

#include <algorithm>
#include <array>
#include <numeric>

#include "support/errors.hpp"
#include "support/threads.hpp"

namespace widrow::detail {
namespace {

constexpr std::size_t block = 4096;

template <class Body>
void for_each_polling(std::size_t n, const Body& body) {
  for (std::size_t first = 0; first < n; first += block) {
    if (first > 0) poll();
    for (std::size_t i = first, end = std::min(n, first + block); i < end; ++i) body(i);
  }
}

/// The Walsh-Hadamard transform, x_s <- sum_m x_m (-1)^|m & s|. It turns the coefficients of
/// products of signs into values at every state, and probabilities into the means of the products.
void transform(double* x, std::size_t size) {
  if (size < 2) return;
  if (size == 2) {
    x[1] = std::exchange(x[0], x[0] + x[1]) - x[1];
    return;
  }
  const std::size_t quarter = size / 4;
  for (std::size_t k = 0; quarter > 1 && k < 4; ++k) transform(x + k * quarter, quarter);
  const auto butterfly = [=](std::size_t i) {
    const double a = x[i] + x[i + quarter];
    const double b = x[i] - x[i + quarter];
    const double c = x[i + 2 * quarter] + x[i + 3 * quarter];
    const double d = x[i + 2 * quarter] - x[i + 3 * quarter];
    x[i] = a + c;
    x[i + quarter] = b + d;
    x[i + 2 * quarter] = a - c;
    x[i + 3 * quarter] = b - d;
  };
  for_each_polling(quarter, butterfly);
}

/// Touching fresh memory is slow enough to need polls of its own.
Buffer<double> zeros(std::size_t size) {
  Buffer<double> values;
  values.reserve(size);
  while (values.size() < size) {
    if (!values.empty()) poll();
    values.resize(std::min(size, values.size() + 16 * block));
  }
  return values;
}

/// Calls `body(i, j, m)` for i < j, where m numbers the product s_i s_j.
template <class Body>
void for_pairs(std::size_t units, const Body& body) {
  const auto bit = [&](std::size_t unit) { return std::size_t{1} << units >> (unit + 1); };
  for (std::size_t i = 0; i < units; ++i) {
    for (std::size_t j = i + 1; j <= units; ++j) body(i, j, bit(i) | bit(j));
  }
}

}  // namespace

double log_sum_exp(const double* x, std::size_t n) {
  const double most = *std::max_element(x, x + n);
  double sum = 0;
  std::array<double, block> terms;
  for (std::size_t first = 0; first < n; first += block) {
    const std::size_t count = std::min(block, n - first);
    for (std::size_t i = 0; i < count; ++i) terms[i] = x[first + i] - most;
    dense<double>().exp(terms.data(), terms.data(), count);
    sum += std::accumulate(terms.data(), terms.data() + count, 0.0);
    if (first > 0) poll();
  }
  return most + exact_log(sum);
}

void Enumeration::expect_small(std::size_t units) {
  if (units <= most_enumerated) return;
  refuse("enumeration visits all 2^units states, so it takes at most ", most_enumerated,
         " units; this machine has ", units);
}

Enumeration::Enumeration(const Matrix<double>& weights, std::size_t visible)
    : units_(weights.rows() - 1),
      hidden_(units_ - visible),
      conditionals_(zeros(std::size_t{1} << units_)),
      log_marginals_(zeros(std::size_t{1} << visible)) {
  for_pairs(units_,
            [&](std::size_t i, std::size_t j, std::size_t m) { conditionals_[m] = weights[i][j]; });
  transform(conditionals_.data(), conditionals_.size());
  // Each pattern's terms are taken relative to its own largest, so a rare one does not underflow.
  const std::size_t each = std::size_t{1} << hidden_;
  const std::size_t patterns =
      std::min(log_marginals_.size(), std::max<std::size_t>(1, block / each));
  std::array<double, block> sums;
  for (std::size_t first = 0; first < log_marginals_.size(); first += patterns) {
    double* terms = &conditionals_[first * each];
    for (std::size_t p = 0; p < patterns; ++p) {
      double* own = terms + p * each;
      const double most = log_marginals_[first + p] = *std::max_element(own, own + each);
      for (std::size_t h = 0; h < each; ++h) own[h] -= most;
    }
    dense<double>().exp(terms, terms, patterns * each);
    for (std::size_t p = 0; p < patterns; ++p) {
      double* own = terms + p * each;
      sums[p] = std::accumulate(own, own + each, 0.0);
      const double factor = 1 / sums[p];
      for (std::size_t h = 0; h < each; ++h) own[h] *= factor;
    }
    dense<double>().log(sums.data(), sums.data(), patterns);
    for (std::size_t p = 0; p < patterns; ++p) log_marginals_[first + p] += sums[p];
    if (first > 0) poll();
  }
  const double log_partition = log_sum_exp(log_marginals_.data(), log_marginals_.size());
  for (double& value : log_marginals_) value -= log_partition;
}

void Enumeration::contrast(const Buffer<double>& shares, Matrix<double>& out) const {
  Scratch scratch;
  auto* marginals = scratch.take<double>(shares.size());
  auto* differences = scratch.take<double>(conditionals_.size());
  for_each_polling(shares.size(),
                   [&](std::size_t pattern) { marginals[pattern] = log_marginals_[pattern]; });
  dense<double>().exp(marginals, marginals, shares.size());
  for_each_polling(conditionals_.size(), [&](std::size_t state) {
    const std::size_t pattern = state >> hidden_;
    differences[state] = (shares[pattern] - marginals[pattern]) * conditionals_[state];
  });
  transform(differences, conditionals_.size());
  for_pairs(units_, [&](std::size_t i, std::size_t j, std::size_t m) {
    out[i][j] = out[j][i] = differences[m];
  });
}

}  // namespace widrow::detail
