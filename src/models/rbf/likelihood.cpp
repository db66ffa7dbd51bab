#include "models/rbf/likelihood.hpp"

#include <algorithm>
#include <cmath>

namespace widrow::detail::rbf {
namespace {

/// The rows of the sketch that stands in for B in the gradient. The error that it leaves in a
/// parameter has this many times less variance than the data leave.
constexpr std::size_t sketch_rows = 24;

/// The derivative of the surprise is tr(W dA) / 2, for W = outputs B - sum(w w' freedom / energy).
/// Here W = left' right.
struct Sensitivity {
  explicit Sensitivity(const Evidence& e) {
    const std::size_t n = e.weights.columns();
    const std::size_t outputs = e.energy.size();
    const auto varying = static_cast<double>(outputs - std::ranges::count(e.energy, 0.0));
    const Matrix<double> sketch = e.sketch(sketch_rows);
    left = right = Matrix<double>::aligned(sketch_rows + outputs, n);
    for (std::size_t k = 0; k < sketch_rows; ++k) set(k, sketch[k], varying);
    for (std::size_t j = 0; j < outputs; ++j) {
      if (e.energy[j] > 0) set(sketch_rows + j, e.weights[j], -e.freedom / e.energy[j]);
    }
  }
  void set(std::size_t k, const double* row, double factor) {
    std::copy_n(row, right.columns(), right[k]);
    dense<double>().add_scaled(left[k], factor, row, left.columns());
  }

  Matrix<double> left;
  Matrix<double> right;
};

/// Sums over the pairs of points, of the kernel's pull times their squared difference: in each of
/// `axes` inputs, or with none in all inputs together.
class PairSums {
 public:
  PairSums(const HiddenLayer<double>& hidden, const Matrix<double>& z, std::size_t axes,
           const Sensitivity& sensitivity, const Buffer<double>& weights)
      : hidden_(&hidden),
        z_(&z),
        axes_(axes),
        powers_(z.rows(), round_up(2 * axes + 1, 4)),
        weighted_(powers_),
        traces_(powers_) {
    const std::size_t n = z.rows();
    for (std::size_t i = 0; i < n; ++i) {
      for (std::size_t j = 0; j < axes; ++j) {
        const double offset = powers_[i][j] = z[i][j] - z[n / 2][j];
        powers_[i][axes + j] = offset * offset;
      }
      powers_[i][2 * axes] = 1;
      dense<double>().add_scaled(weighted_[i], weights[i], powers_[i], powers_.columns());
    }
    // The bands are dealt to tasks whose number depends on the points alone.
    std::vector<Matrix<double>> parts(n / 160 + 1, traces_);
    parallel_for(parts.size(), hidden.row_work() * static_cast<double>(2 * n), [&](std::size_t k) {
      for (std::size_t first = k * height; first < n; first += parts.size() * height) {
        add_band(first, sensitivity, parts[k]);
        Pace::step();
      }
    });
    pushes_ = std::move(parts[0]);
    for (std::size_t k = 1; k < parts.size(); ++k) {
      dense<double>().add_scaled(pushes_.data(), 1, parts[k].data(), pushes_.size());
    }
  }

  /// Over the pairs of point i with later ones, each times its element of W.
  [[nodiscard]] double trace(std::size_t i, std::size_t axis) const {
    return square(traces_[i], i, axis);
  }
  /// Over all its pairs, each times the other point's weight.
  [[nodiscard]] double push(std::size_t i, std::size_t axis) const {
    return square(pushes_[i], i, axis);
  }

 private:
  static constexpr std::size_t height = 24;

  /// The square is expanded, so that one product with the columns (z, z^2, 1) serves all inputs.
  [[nodiscard]] double square(const double* sums, std::size_t i, std::size_t axis) const {
    if (axes_ == 0) return sums[0];
    const double own = powers_[i][axis];
    return own * (own * sums[2 * axes_] - 2 * sums[axis]) + sums[axes_ + axis];
  }

  void add_band(std::size_t first, const Sensitivity& w, Matrix<double>& pushes) {
    const auto later = hidden_->centers(first);
    const std::size_t wide = later.count;
    const std::size_t rest = z_->rows() - first;
    const std::size_t rows = std::min(height, rest);
    const std::size_t pitch = powers_.stride();
    Scratch scratch;
    auto* pulls = scratch.take<double>(2 * rows * wide);
    double* other = pulls + rows * wide;
    const auto times_other = [&] { std::transform(pulls, other, other, pulls, std::multiplies{}); };
    arithmetic<double>().distances(later, (*z_)[first], rows, pulls, wide);
    if (axes_ == 0) std::copy(pulls, other, other);
    arithmetic<double>().pulls(hidden_->radial(), hidden_->sharpness() + first, pulls, rows, wide);
    if (axes_ == 0) times_other();
    for (std::size_t r = 0; r < rows; ++r) std::fill_n(pulls + r * wide, r + 1, 0.0);
    double* own = pushes[first];
    const kernels::Strided<double> weighted{weighted_[first], pitch};
    multiply<double>({rows, pitch, rest, {pulls, wide}, weighted, own, pitch, own, pitch});
    multiply<double>({rest, pitch, rows, {pulls, 1, wide}, weighted, own, pitch, own, pitch});
    const kernels::Strided<double> left{w.left[0] + first, 1, w.left.stride()};
    const kernels::Strided<double> right{w.right[0] + first, w.right.stride()};
    multiply<double>({rows, wide, w.left.rows(), left, right, other, wide});
    times_other();
    multiply<double>(
        {rows, pitch, rest, {pulls, wide}, {powers_[first], pitch}, traces_[first], pitch});
  }

  const HiddenLayer<double>* hidden_;
  const Matrix<double>* z_;
  std::size_t axes_;
  Matrix<double> powers_;
  Matrix<double> weighted_;
  Matrix<double> traces_;
  Matrix<double> pushes_;
};

/// The median distance between random pairs.
double reach_of(const Matrix<double>& z) {
  constexpr std::size_t pairs = 128;
  const auto n = static_cast<std::uint32_t>(z.rows());
  Buffer<double> squares(pairs);
  Stream stream(0, 0);
  for (double& square : squares) {
    const double* one = z[stream.below(n)];
    square = dense<double>().squared_distance(one, z[stream.below(n)], z.columns());
  }
  return std::sqrt(median_of(std::move(squares)));
}

}  // namespace

Sample::Sample(Points points, bool constant) : points_(std::move(points)) {
  points_ = points_.sorted().without_twins();
  const std::size_t n = points_.size();
  for (std::size_t i = n; constant && i-- > 0;) {
    for (std::size_t j = 0; j < points_.y.columns(); ++j) points_.y[i][j] -= points_.y[0][j];
  }
  units_ = points_.even_out_targets();
  spacing_ = spacing_of(points_.z);
  if (spacing_ == 0) spacing_ = 1;
  reach_ = std::max(reach_of(points_.z), spacing_);
}

Sample Sample::of_outputs(std::span<const std::uint32_t> outputs) const {
  Sample part = *this;
  part.points_.y = Matrix<double>(points_.size(), outputs.size());
  part.units_.clear();
  for (const std::uint32_t j : outputs) part.units_.push_back(units_[j]);
  for (std::size_t i = 0; i < points_.size(); ++i) {
    for (std::size_t j = 0; j < outputs.size(); ++j)
      part.points_.y[i][j] = points_.y[i][outputs[j]];
  }
  return part;
}

Process::Process(const Sample& sample, Hypothesis hypothesis)
    : sample_(&sample),
      hypothesis_(std::move(hypothesis)),
      points_(sample.points().stretched(hypothesis_.stretch)),
      monomials_(points_.z.columns(), hypothesis_.degree),
      system_(points_, hypothesis_.kernel, monomials_) {
  system_.set_widths({&hypothesis_.width, 1});
  evidence_ = system_.evidence(hypothesis_.ridge + system_.least_ridge(hypothesis_.order));
}

Buffer<double> Process::surprises() const {
  if (!evidence_) return Buffer<double>(points_.y.columns(), HUGE_VAL);
  Buffer<double> each = evidence_->energy;
  // A constant output is no evidence for anything.
  for (double& value : each) {
    if (value != 0)
      value = (evidence_->freedom * exact_log(value) + evidence_->log_determinant) / 2;
  }
  return each;
}

Process::Blend Process::blend() const {
  const std::size_t n = points_.size();
  Blend one{Buffer<double>(n), Buffer<double>(n)};
  if (!evidence_) return one;
  Stream stream(0, 0);
  for (std::size_t j = 0; j < points_.y.columns(); ++j) {
    if (evidence_->energy[j] == 0) continue;
    const double sign = stream.below(2) == 0 ? -1 : 1;
    const double share = sign * (1 + stream.uniform()) / std::sqrt(evidence_->energy[j]);
    dense<double>().add_scaled(one.weights.data(), share, evidence_->weights[j], n);
    for (std::size_t i = 0; i < n; ++i) one.targets[i] += share * points_.y[i][j];
    ++one.outputs;
  }
  return one;
}

// The curvature is the average information of Gilmour, Thompson and Cullis: v'B v freedom /
// (2 energy) for v = dA w, less the part along y, which the likeliest multiple of A takes up. It
// needs no product of two matrices.
Quadratic Process::expand(bool stretches, bool ridge_given) const {
  const auto& d = dense<double>();
  const std::size_t n = points_.size();
  const std::size_t axes = stretches ? points_.z.columns() : 0;
  const std::size_t last = 1 + axes;
  Quadratic q(last + 1);
  if (!evidence_) return q;
  const Evidence& e = *evidence_;
  Matrix<double> v = Matrix<double>::aligned(last + 2, n);
  double* y = v[last + 1];
  const Blend one = blend();
  const Buffer<double>& w = one.weights;
  std::ranges::copy(one.targets, y);
  const Sensitivity sensitivity(e);
  const PairSums sums(system_.hidden(), points_.z, axes, sensitivity, w);
  const double pull = -system_.hidden().amplitude()[0];
  for (std::size_t i = 0; i < n; ++i) {
    for (std::size_t first = stretches ? 1 : 0, k = first; k < last; ++k) {
      q.gradient[k] += pull * sums.trace(i, k - first);
      v[k][i] = pull * sums.push(i, k - first);
    }
    const double ridge = hypothesis_.ridge * points_.slack[i];
    for (std::size_t k = 0; k < sensitivity.left.rows(); ++k) {
      q.gradient[last] += ridge * sensitivity.left[k][i] * sensitivity.right[k][i] / 2;
    }
    v[last][i] = ridge * w[i];
  }
  // The width stretches every input. The Gaussian's prefactor also makes a given ridge a larger
  // share of a wider unit.
  const bool prefactor = ridge_given && hypothesis_.kernel == RBFKernel::gaussian;
  for (std::size_t k = 1; k < last + (prefactor ? 1 : 0); ++k) {
    q.gradient[0] += q.gradient[k];
    d.add_scaled(v[0], 1, v[k], n);
  }
  e.whiten(v);
  const double energy = d.dot(y, y, n);
  if (!(energy > 0)) return q;
  for (std::size_t a = last + 1; a-- > 0;) {
    d.add_scaled(v[a], -d.dot(v[a], y, n) / energy, y, n);
    for (std::size_t b = a; b <= last; ++b) {
      q.curvature[a][b] = one.outputs * e.freedom / (2 * energy) * d.dot(v[a], v[b], n);
    }
  }
  return q;
}

}  // namespace widrow::detail::rbf
