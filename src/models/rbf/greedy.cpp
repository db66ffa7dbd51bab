#include <algorithm>
#include <cmath>
#include <numeric>

#include "models/rbf/centers.hpp"
#include "support/threads.hpp"

namespace widrow::detail::rbf {
namespace {

/// Each candidate's activations at each point are held, so both are sampled from large data.
constexpr std::size_t most_points = 32768;
constexpr std::size_t most_elements = std::size_t{1} << 25;
constexpr std::size_t most_candidates = 4096;
/// Steps without a better information criterion, before selection gives up.
constexpr std::size_t patience = 32;

/// The candidates' columns and the targets, each kept orthogonal to the columns chosen so far.
class Remainders {
 public:
  Remainders(const Greedy& greedy, const Points& points, std::size_t candidates)
      : columns_(Matrix<double>::aligned(candidates, points.size())),
        floors_(candidates),
        gains_(candidates) {
    const Buffer<double> roots = roots_of(points.weights);
    HiddenLayer<double> hidden(points.z, greedy.kernel);
    hidden.set_widths({&greedy.sigma, 1});
    // What is left of a column below this share of its length is rounding.
    const double rounding = std::max(1e-9, 100 * points.epsilon);
    for_candidates([&](std::size_t l, double* column) {
      hidden.activations(points.z[l], 1, column, 0, 1e-40 * hidden.amplitude()[0]);
      for (std::size_t i = 0; i < roots.size(); ++i) column[i] *= roots[i];
      floors_[l] = rounding * rounding * dot(column, column);
    });
    residuals_ = scaled_targets(points, roots.data());
    const TailBasis basis(points, *greedy.monomials, roots.data());
    basis.remove_from(residuals_);
    basis.remove_from(columns_);
    for_candidates([&](std::size_t l, const double* column) { rate(l, column); });
  }

  [[nodiscard]] double squared_error() const {
    return dense<double>().dot(residuals_.data(), residuals_.data(), residuals_.size());
  }

  /// Takes the candidate that lowers the error most, if any does.
  std::optional<std::size_t> take_best() {
    const std::size_t best = std::ranges::max_element(gains_) - gains_.begin();
    if (!(gains_[best] > 0)) return std::nullopt;
    const Buffer<double> chosen(columns_[best], columns_[best] + columns_.columns());
    const double squares = dot(chosen.data(), chosen.data());
    const auto remove_from = [&](double* vector) {
      const double share = dot(vector, chosen.data()) / squares;
      dense<double>().add_scaled(vector, -share, chosen.data(), chosen.size());
    };
    for (std::size_t j = 0; j < residuals_.rows(); ++j) remove_from(residuals_[j]);
    for_candidates([&](std::size_t l, double* column) {
      if (gains_[l] < 0) return;
      remove_from(column);
      rate(l, column);
    });
    gains_[best] = spent;
    return best;
  }

 private:
  static constexpr double spent = -1;

  [[nodiscard]] double dot(const double* a, const double* b) const {
    return dense<double>().dot(a, b, columns_.columns());
  }

  void for_candidates(FunctionRef<void(std::size_t, double*)> body) {
    parallel_ranges(columns_.rows(), 32, 32 * static_cast<double>(columns_.size()),
                    [&](std::size_t first, std::size_t last) {
                      for (std::size_t l = first; l < last; ++l) body(l, columns_[l]);
                    });
  }

  void rate(std::size_t l, const double* column) {
    const double squares = dot(column, column);
    double explained = 0;
    for (std::size_t j = 0; j < residuals_.rows(); ++j) {
      const double overlap = dot(column, residuals_[j]);
      explained += overlap * overlap;
    }
    gains_[l] = squares > floors_[l] ? explained / squares : spent;
  }

  Matrix<double> columns_;
  Matrix<double> residuals_;
  Buffer<double> floors_;
  Buffer<double> gains_;
};

}  // namespace

Buffer<std::uint32_t> Greedy::select(const Points& points) const {
  const Points sample = points.sample(most_points);
  const std::size_t candidates =
      std::min({sample.size(), most_candidates, most_elements / sample.size()});
  require_memory(8 * static_cast<double>(candidates * sample.size()), "greedy selection",
                 "give centers a count, for k-means");
  Remainders remainders(*this, sample, candidates);
  const auto n = static_cast<double>(sample.size());
  const double total = std::accumulate(sample.weights.begin(), sample.weights.end(), 0.0) *
                       static_cast<double>(sample.y.columns());
  // The error on points outside the sample is larger than that inside: by (n + k) / (n - k) for
  // noise and k centres, and by more where the data has detail.
  const bool whole = sample.size() == points.size();
  Buffer<std::uint32_t> rows;
  std::size_t best_count = 0;
  double best_criterion = HUGE_VAL;
  while (rows.size() < most.value_or(candidates)) {
    poll();
    const auto chosen = remainders.take_best();
    if (!chosen) break;
    rows.push_back(sample.row[*chosen]);
    const auto k = static_cast<double>(rows.size());
    const double error = remainders.squared_error() / total;
    if (goal) {
      if (error * (whole ? 1 : (n + 4 * k) / (n - k)) <= *goal) break;
      continue;
    }
    // The divisor keeps an exact fit of noise, as k nears n, from looking best.
    const double criterion = exact_log(error) + k * exact_log(n) / std::max(n - k - 1, 0.5);
    if (criterion < best_criterion) {
      best_criterion = criterion;
      best_count = rows.size();
    }
    if (rows.size() >= best_count + patience) break;
  }
  if (!goal) rows.resize(best_count);
  if (rows.empty()) rows.push_back(sample.row[0]);
  return rows;
}

}  // namespace widrow::detail::rbf
