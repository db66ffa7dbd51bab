#include <algorithm>
#include <cmath>
#include <numeric>

#include "kernels/linear.hpp"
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

/// A squared length that subtraction has brought down to this share is computed afresh.
constexpr double stale = 1e-10;

/// What is left of each candidate's column, and of the targets, beside the columns chosen so far.
/// A step only reads the columns: it subtracts from their squared lengths and from their overlaps
/// with the targets.
class Remainders {
 public:
  Remainders(const Greedy& greedy, const Points& points, std::size_t candidates)
      : columns_(Matrix<double>::aligned(candidates, points.size())),
        overlaps_(candidates, points.y.columns()),
        candidates_(candidates),
        probe_(padded<double>(columns_.stride() + 1)) {
    const Buffer<double> roots = roots_of(points.weights);
    HiddenLayer<double> hidden(points.z, greedy.kernel);
    hidden.set_widths({&greedy.sigma, 1});
    const double rounding = std::max(1e-9, 100 * points.epsilon);
    for_candidates([&](std::size_t l, double* column) {
      hidden.activations(points.z[l], 1, column, 0, 1e-40 * hidden.amplitude()[0]);
      for (std::size_t i = 0; i < roots.size(); ++i) column[i] *= roots[i];
      candidates_[l].floor = rounding * rounding * dot(column, column);
    });
    residuals_ = scaled_targets(points, roots.data());
    const TailBasis basis(points, *greedy.monomials, roots.data());
    basis.remove_from(residuals_);
    basis.remove_from(columns_);
    for_candidates([&](std::size_t l, double* /*column*/) { refresh(l); });
  }

  [[nodiscard]] double squared_error() const {
    return dense<double>().dot(residuals_.data(), residuals_.data(), residuals_.size());
  }

  /// Takes the candidate that lowers the error most, if any does.
  std::optional<std::size_t> take_best() {
    const std::size_t best =
        std::ranges::max_element(candidates_, {}, &Candidate::gain) - candidates_.begin();
    if (!(candidates_[best].gain > 0)) return std::nullopt;
    refresh(best);
    refresh(best);  // twice is enough for orthogonality to rounding
    candidates_[best].gain = spent;
    double* direction = columns_[best];
    const double length = std::sqrt(candidates_[best].squares);
    for (double& value : std::span(direction, columns_.columns())) value /= length;
    directions_.push_back(direction);
    Buffer<double> shares(residuals_.rows());
    for (std::size_t j = 0; j < shares.size(); ++j) shares[j] = remove(direction, residuals_[j]);

    take_off_all(direction, shares);
    return best;
  }

 private:
  static constexpr double spent = -1;

  struct Candidate {
    double squares;
    double fresh;  ///< `squares` when it was last computed in full.
    double floor;  ///< Less than this is rounding.
    double gain;
  };

  [[nodiscard]] double dot(const double* a, const double* b) const {
    return dense<double>().dot(a, b, columns_.columns());
  }

  /// Takes the part along a unit direction off `vector`, and returns its size.
  double remove(const double* direction, double* vector) const {
    const double along = dot(vector, direction);
    dense<double>().add_scaled(vector, -along, direction, columns_.columns());
    return along;
  }

  void for_candidates(FunctionRef<void(std::size_t, double*)> body) {
    parallel_ranges(columns_.rows(), 16, 8 * static_cast<double>(columns_.size()),
                    [&](std::size_t first, std::size_t last) {
                      for (std::size_t l = first; l < last; ++l) body(l, columns_[l]);
                    });
  }

  /// Tells each candidate of a new direction, of which the targets had these `shares`.
  void take_off_all(const double* direction, const Buffer<double>& shares) {
    constexpr std::size_t group = 32;
    const std::size_t pitch = columns_.stride();
    std::copy_n(direction, columns_.columns(), probe_.data());
    const std::size_t groups = (candidates_.size() + group - 1) / group;
    parallel_for(groups, 8 * static_cast<double>(columns_.size()), [&](std::size_t task) {
      // Each step starts from the end that the last one left in the cache.
      const std::size_t first = (directions_.size() % 2 == 0 ? task : groups - 1 - task) * group;
      const std::size_t count = std::min(group, candidates_.size() - first);
      std::array<double, group> alongs{};
      kernels::use<kernels::Linear<double>>().sums({probe_.data(), pitch, 1, probe_.size()},
                                                   {columns_[first], count}, alongs.data(),
                                                   nullptr);
      for (std::size_t l = first; l < first + count; ++l) take_off(l, alongs[l - first], shares);
    });
  }

  void take_off(std::size_t l, double along, const Buffer<double>& shares) {
    Candidate& candidate = candidates_[l];
    if (candidate.gain == spent) return;
    candidate.squares -= along * along;
    if (candidate.squares < stale * candidate.fresh) return refresh(l);
    for (std::size_t j = 0; j < shares.size(); ++j) overlaps_[l][j] -= along * shares[j];
    rate(l);
  }

  void refresh(std::size_t l) {
    double* column = columns_[l];
    for (const double* direction : directions_) remove(direction, column);
    candidates_[l].squares = candidates_[l].fresh = dot(column, column);
    for (std::size_t j = 0; j < residuals_.rows(); ++j)
      overlaps_[l][j] = dot(column, residuals_[j]);
    rate(l);
  }

  void rate(std::size_t l) {
    Candidate& candidate = candidates_[l];
    const double* overlaps = overlaps_[l];
    const double explained =
        std::inner_product(overlaps, overlaps + overlaps_.columns(), overlaps, 0.0);
    candidate.gain = candidate.squares > candidate.floor ? explained / candidate.squares : spent;
  }

  Matrix<double> columns_;
  Matrix<double> residuals_;
  Matrix<double> overlaps_;
  Buffer<Candidate> candidates_;
  Buffer<double> probe_;                   ///< The newest direction, as a linear unit.
  std::vector<const double*> directions_;  ///< The chosen columns, made orthonormal in place.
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
