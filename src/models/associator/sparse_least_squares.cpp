#include "models/associator/sparse_least_squares.hpp"

#include <cmath>
#include <numeric>

#include "platform/pace.hpp"

namespace widrow::detail {
namespace {

/// The outputs that are solved side by side, as two cache lines.
constexpr std::size_t side_by_side = 16;
using PerOutput = std::array<double, side_by_side>;

struct SparseProblem {
  WeightedRows<double> x;
  WeightedRows<double> y;
  double total;              ///< Of the rows' weights.
  Buffer<double> curvature;  ///< The diagonal of the normal equations.
  double ridge;
  bool bias;
  double tolerance;
};

/// Some outputs' solutions. Each array has a row of them for each input, or for each row of data.
/// A bias is left out by centring whatever is multiplied, so x stays sparse.
class Conjugate {
 public:
  Conjugate(const SparseProblem& problem, std::size_t first, std::size_t count)
      : p_(&problem),
        first_(first),
        n_(count),
        pitch_(count == 1 ? 1 : padded<double>(count)),
        w_(problem.x.columns, pitch_),
        direction_(w_),
        descent_(w_),
        residual_(problem.x.rows, pitch_),
        change_(residual_) {}

  /// False if it runs out of steps.
  bool run() {
    subtract_from_targets();
    const PerOutput targets = squares(residual_);
    PerOutput slope{};
    std::array<bool, side_by_side> done{};
    // Exact arithmetic would end within the rank. Rounding delays that.
    for (std::size_t left = 100 + 10 * std::min(p_->x.rows, p_->x.columns); left > 0; --left) {
      const PerOutput earlier = slope;
      PerOutput steepness{};
      find_descent(slope, steepness);
      const PerOutput missed = squares(residual_);
      PerOutput share{};
      for (std::size_t j = 0; j < n_; ++j) {
        const double least = p_->tolerance * p_->tolerance;
        done[j] |= !(steepness[j] > least * missed[j] && missed[j] > least * targets[j]);
        share[j] = done[j] || earlier[j] == 0 ? 0 : slope[j] / earlier[j];
      }
      if (std::all_of(done.begin(), done.begin() + n_, std::identity{})) return true;
      PerOutput length{};
      each(p_->x.columns, [&](std::size_t i, std::size_t j) {
        direction_[i][j] = descent_[i][j] + share[j] * direction_[i][j];
        length[j] += direction_[i][j] * direction_[i][j];
      });
      multiply(direction_, change_);
      centre(change_);
      const PerOutput rise = squares(change_);
      for (std::size_t j = 0; j < n_; ++j)
        share[j] = done[j] ? 0 : slope[j] / (rise[j] + p_->ridge * length[j]);
      each(p_->x.columns,
           [&](std::size_t i, std::size_t j) { w_[i][j] += share[j] * direction_[i][j]; });
      each(p_->x.rows,
           [&](std::size_t r, std::size_t j) { residual_[r][j] -= share[j] * change_[r][j]; });
    }
    return false;
  }

  /// Writes its rows of [W, bias], and returns their weighted sum of squared errors.
  double finish(Matrix<double>& solution) {
    const PerOutput biases = subtract_from_targets();
    each(p_->x.columns, [&](std::size_t i, std::size_t j) { solution[first_ + j][i] = w_[i][j]; });
    for (std::size_t j = 0; j < n_; ++j) solution[first_ + j][p_->x.columns] = biases[j];
    const PerOutput missed = squares(residual_);
    return std::accumulate(missed.begin(), missed.end(), 0.0);
  }

 private:
  template <class Body>
  void each(std::size_t rows, const Body& body) const {
    for (std::size_t i = 0; i < rows; ++i) {
      for (std::size_t j = 0; j < n_; ++j) body(i, j);
    }
  }
  [[nodiscard]] kernels::Weights<double> as_weights(Matrix<double>& matrix) const {
    return {matrix.data(), n_, pitch_, n_ == 1};
  }
  void multiply(Matrix<double>& weights, Matrix<double>& sums) const {
    std::fill_n(sums.data(), sums.size(), 0.0);
    paced(p_->x.rows, p_->x.width(), [&](std::size_t r) {
      sparse_kernels<double>().add_sums(as_weights(weights), p_->x.sparse[r], sums[r]);
    });
    Pace::step();
  }
  /// Returns the means that it takes off.
  PerOutput centre(Matrix<double>& rows) const {
    PerOutput means{};
    if (!p_->bias) return means;
    each(rows.rows(),
         [&](std::size_t r, std::size_t j) { means[j] += p_->x.weight(r) * rows[r][j]; });
    for (double& mean : means) mean /= p_->total;
    each(rows.rows(), [&](std::size_t r, std::size_t j) { rows[r][j] -= means[j]; });
    return means;
  }
  [[nodiscard]] PerOutput squares(const Matrix<double>& rows) const {
    PerOutput sums{};
    each(rows.rows(), [&](std::size_t r, std::size_t j) {
      sums[j] += p_->x.weight(r) * rows[r][j] * rows[r][j];
    });
    return sums;
  }
  /// Finds the residuals of the weights as they stand, and returns the biases.
  PerOutput subtract_from_targets() {
    multiply(w_, residual_);
    each(p_->x.rows, [&](std::size_t r, std::size_t j) {
      residual_[r][j] = p_->y.at(r, first_ + j) - residual_[r][j];
    });
    return centre(residual_);
  }
  /// `slope` gets its product with the negative gradient, and `steepness` the squared length of
  /// that gradient, with each column in its own units. Only a ridge allows a descent in those
  /// units: without one, they would decide which of several solutions is found.
  void find_descent(PerOutput& slope, PerOutput& steepness) {
    each(p_->x.columns,
         [&](std::size_t i, std::size_t j) { descent_[i][j] = -p_->ridge * w_[i][j]; });
    centre(residual_);
    paced(p_->x.rows, p_->x.width(), [&](std::size_t r) {
      PerOutput steps{};
      for (std::size_t j = 0; j < n_; ++j) steps[j] = p_->x.weight(r) * residual_[r][j];
      sparse_kernels<double>().add_steps(as_weights(descent_), p_->x.sparse[r], steps.data());
    });
    slope = {};
    each(p_->x.columns, [&](std::size_t i, std::size_t j) {
      const double gradient = descent_[i][j];
      const double scaled = p_->curvature[i] > 0 ? gradient / p_->curvature[i] : 0;
      if (p_->ridge > 0) descent_[i][j] = scaled;
      slope[j] += gradient * descent_[i][j];
      steepness[j] += gradient * scaled;
    });
  }

  const SparseProblem* p_;
  std::size_t first_;
  std::size_t n_;
  std::size_t pitch_;
  Matrix<double> w_;
  Matrix<double> direction_;
  Matrix<double> descent_;
  Matrix<double> residual_;
  Matrix<double> change_;
};

}  // namespace

template <class T>
bool SparseLeastSquares::suits(const Examples<T>& data) {
  if (!data.sparse_x) return false;
  // A factorisation is the surer way, so it gets a second's work anyhow. Some 200 steps make two
  // passes each, at a tenth of its speed.
  const auto inputs = static_cast<double>(data.inputs);
  const auto outputs = static_cast<double>(data.outputs);
  const double factoring =
      std::max(static_cast<double>(data.rows), inputs) * inputs * (inputs + outputs);
  return factoring > 1e10 + 4000 * static_cast<double>(data.sparse_x.starts[data.rows]) * outputs;
}

template <class T>
void SparseLeastSquares::add(const Examples<T>& data) {
  if (!*this) {
    x_ = {data.inputs, true};
    y_ = {data.outputs, true};
  }
  paced(data.rows, data.x_rows().width(), [&](std::size_t row) {
    if (data.x_rows().weight(row) == 0) return;
    x_.add(data.x_rows(), row);
    y_.add(data.y_rows(), row);
    weights_.push_back(data.x_rows().weight(row));
  });
}

template <class T>
auto SparseLeastSquares::solve(LinearMap<T>& map, double ridge, bool bias) const -> Outcome {
  const std::size_t inputs = map.inputs();
  const std::size_t outputs = map.outputs();
  SparseProblem problem{.x = x_.table(weights_.data()),
                        .y = y_.table(),
                        .total = std::accumulate(weights_.begin(), weights_.end(), 0.0),
                        .curvature = Buffer<double>(inputs, ridge),
                        .ridge = ridge,
                        .bias = bias,
                        .tolerance = sizeof(T) == 4 ? 1e-8 : 1e-12};
  const std::size_t size = problem.x.sparse.starts[problem.x.rows];
  Buffer<double> scaled(map.scaler ? size : 0);
  for (std::size_t k = 0; k < scaled.size(); ++k)
    scaled[k] = problem.x.sparse.values[k] * map.scaler.factor[problem.x.sparse.indices[k]];
  if (map.scaler) problem.x.sparse.values = scaled.data();
  for (std::size_t r = 0; r < problem.x.rows; ++r) {
    problem.x.for_nonzeros(
        r, [&](std::size_t i, double x) { problem.curvature[i] += weights_[r] * x * x; });
  }
  if (!dense<double>().all_finite(problem.curvature.data(), inputs))
    refuse("X or sample_weight is too large for its sums to be held; rescale it");

  Matrix<double> solution(outputs, inputs + 1);
  const std::size_t together = outputs < 4 ? 1 : side_by_side;
  Buffer<double> squares((outputs + together - 1) / together);
  std::atomic<bool> converged = true;
  parallel_ranges(outputs, together, 4000 * static_cast<double>(size * outputs),
                  [&](std::size_t first, std::size_t end) {
                    Conjugate some(problem, first, end - first);
                    if (!some.run()) converged = false;
                    squares[first / together] = some.finish(solution);
                  });
  for (std::size_t j = 0; map.scaler && j < outputs; ++j) {
    for (std::size_t i = 0; i < inputs; ++i)
      solution[j][inputs] += solution[j][i] * map.scaler.offset[i] * map.scaler.factor[i];
  }
  map.write(solution.data(), solution.stride(), inputs + 1, true);
  const double sum = std::accumulate(squares.begin(), squares.end(), 0.0);
  if (!std::isfinite(sum)) refuse("y is too large for its sums to be held; rescale it");
  return {std::sqrt(sum / problem.total / static_cast<double>(outputs)), converged};
}

void SparseLeastSquares::persist(Archive& archive, std::size_t inputs, std::size_t outputs) {
  archive.nested("rows", [&] {
    if (archive.loading() ? !archive.has("weights") : !*this) return;
    archive("weights", weights_);
    x_.persist(archive, "x", inputs);
    y_.persist(archive, "y", outputs);
    archive.require(x_.table().rows == weights_.size() && y_.table().rows == weights_.size() &&
                        std::ranges::min(weights_) > 0,
                    "weights");
  });
}

#define WIDROW_INSTANTIATE(T)                                  \
  template bool SparseLeastSquares::suits(const Examples<T>&); \
  template void SparseLeastSquares::add(const Examples<T>&);   \
  template auto SparseLeastSquares::solve(LinearMap<T>&, double, bool) const -> Outcome;
WIDROW_INSTANTIATE(float)
WIDROW_INSTANTIATE(double)
#undef WIDROW_INSTANTIATE

}  // namespace widrow::detail
