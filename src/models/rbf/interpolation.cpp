// With U an orthonormal basis of the tail at the points, and Q = I - U'U, the weights solve
// (Q A Q + c U'U) w = Q y for A = H + ridge slack. That matrix is positive definite for every
// kernel whose tail has its least degree, so one Cholesky factorisation serves them all.
#include "models/rbf/interpolation.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "linalg/factorizations.hpp"
#include "linalg/inverse.hpp"
#include "linalg/lanczos.hpp"
#include "platform/threads.hpp"

namespace widrow::detail::rbf {
namespace {

constexpr std::size_t band = 48;
/// Whole cache lines of a row, and whole tiles of a product.
constexpr std::size_t tile_side = 24;

/// The largest absolute sum among a few rows of a symmetric matrix. Kernel matrices have rows much
/// alike, so it is near the largest eigenvalue.
double rough_norm(const Matrix<double>& upper) {
  const std::size_t n = upper.rows();
  double norm = 0;
  for (std::size_t i = 0; i < n; i += n / 16 + 1) {
    double sum = 0;
    for (std::size_t j = 0; j < n; ++j) sum += std::abs(upper[std::min(i, j)][std::max(i, j)]);
    norm = std::max(norm, sum);
  }
  return norm;
}

/// A close estimate reads the factor some twenty times, which for all but a small system would be
/// a good part of the fit. This one is good to a factor of about 2.
double condition_of(const Cholesky& cholesky, double norm) {
  const std::size_t n = cholesky.order();
  if (n <= 16) return std::max(1.0, cholesky.condition());
  return norm * largest_eigenvalue(n, 0.5, [&](double* v) { cholesky.solve(v, 1, n); });
}

std::optional<Lu> lu_of(const Matrix<double>& upper) {
  Matrix<double> whole = converted<double>(upper);
  for (std::size_t i = 0; i < whole.rows(); ++i) {
    for (std::size_t j = 0; j < i; ++j) whole[i][j] = whole[j][i];
  }
  return Lu::of(std::move(whole));
}

/// Replaces each row y by inverse(A) y, and returns the products y' inverse(A) y.
Buffer<double> solve_in_place(const Cholesky& cholesky, Matrix<double>& rows) {
  const Matrix<double> given = rows;
  cholesky.solve(rows.data(), rows.rows(), rows.stride());
  Buffer<double> products(rows.rows());
  for (std::size_t j = 0; j < rows.rows(); ++j) {
    products[j] = std::max(0.0, dense<double>().dot(given[j], rows[j], rows.columns()));
  }
  return products;
}

Cholesky factor_again(Matrix<double> matrix) {
  auto cholesky = Cholesky::of(std::move(matrix));
  if (!cholesky) refuse("this network's system is singular; fit it again with a larger ridge");
  return std::move(*cholesky);
}

void scale_columns(Matrix<double>& rows, const Buffer<double>& scale) {
  paced(rows.rows(), scale.size(), [&](std::size_t j) {
    std::transform(scale.begin(), scale.end(), rows[j], rows[j], std::multiplies{});
  });
}

}  // namespace

Matrix<double> Evidence::inverse() const {
  const std::size_t n = scale.size();
  const bool even = std::ranges::count(scale, 1.0) == std::ssize(scale);
  Matrix<double> b = inverse_of(cholesky);
  paced(n, n * (basis->rank() + 1), [&](std::size_t i) {
    for (std::size_t k = 0; k < basis->rank(); ++k) {
      const double* u = basis->vectors()[k];
      dense<double>().add_scaled(b[i], -u[i] / filler, u, n);
    }
    for (std::size_t j = 0; !even && j < n; ++j) b[i][j] *= scale[i] * scale[j];
  });
  return b;
}

Matrix<double> Evidence::sketch(std::size_t count) const {
  Matrix<double> x = sketch_of_inverse(cholesky, count);
  basis->remove_from(x);
  scale_columns(x, scale);
  return x;
}

void Evidence::whiten(Matrix<double>& rows) const {
  scale_columns(rows, scale);
  basis->remove_from(rows);
  cholesky.whiten(rows.data(), rows.rows(), rows.stride());
}

/// The projected system for one ridge. Each point is scaled so that no ridge, however uneven,
/// makes one diagonal element dwarf the others, whose digits the projection would then lose.
struct Interpolation::Projected {
  Buffer<double> scale;
  std::shared_ptr<const TailBasis> basis;
  Matrix<double> matrix;       ///< Its upper triangle.
  Matrix<double> coupling;     ///< A U'
  Matrix<double> weights;      ///< Q y, and then the solution.
  Matrix<double> coordinates;  ///< (U y)'
  double filler = 1;           ///< c
};

Interpolation::Interpolation(const Points& points, RBFKernel kernel, const Monomials& monomials)
    : System(points, points.z, kernel, monomials),
      definite_(monomials.degree() >= least_degree(kernel)) {
  const auto [least, most] = std::ranges::minmax(points.slack);
  if (least != most) return;
  const Buffer<double> ones(points.size(), 1);
  even_basis_ = std::make_shared<TailBasis>(points, monomials, ones.data());
}

double Interpolation::ridge_unit() const { return largest_ / points_->typical_slack(); }

// A weight is its point's residual over the ridge, and sqrt(n) roundings of such weights should
// stay below the residuals.
double Interpolation::least_ridge(std::size_t order) const {
  const auto n = static_cast<double>(order);
  const double stable = (4 + n / 16) * std::numeric_limits<double>::epsilon();
  const double smooth = points_->epsilon * std::sqrt(n);
  return 2 * std::max(stable, smooth) * ridge_unit();
}

std::optional<Coefficients> Interpolation::solve(double ridge) const {
  Projected p = project(ridge);
  Matrix<double>& w = p.weights;
  Coefficients result;
  if (definite_) {
    const double norm = rough_norm(p.matrix);
    const auto cholesky = Cholesky::of(std::move(p.matrix));
    if (!cholesky) return std::nullopt;
    result.variance = solve_in_place(*cholesky, w);
    const auto freedom = static_cast<double>(points_->size() - p.basis->rank());
    // Two less, since the multiple is itself uncertain, which makes the errors Student's.
    for (double& each : result.variance) each /= std::max(freedom - 2, 1.0);
    result.condition = condition_of(*cholesky, norm);
  } else {
    const auto lu = lu_of(p.matrix);
    if (!lu) return std::nullopt;
    lu->solve(w.data(), w.rows(), w.stride());
    result.condition = lu->condition();
  }
  p.basis->remove_from(w);
  if (const std::size_t rank = p.basis->rank(); rank > 0) {
    double* u_y = p.coordinates.data();
    multiply<double>({w.rows(),
                      rank,
                      w.columns(),
                      {w.data(), w.stride()},
                      {p.coupling.data(), p.coupling.stride()},
                      u_y,
                      rank,
                      u_y,
                      rank,
                      true});
  }
  scale_columns(w, p.scale);
  result.tail = p.basis->tail(p.coordinates);
  result.weights = std::move(w);
  result.rank = points_->size();
  return result;
}

std::optional<Evidence> Interpolation::evidence(double ridge) const {
  const std::size_t n = points_->size();
  Projected p = project(ridge);
  const std::size_t rank = p.basis->rank();
  auto cholesky = Cholesky::of(std::move(p.matrix));
  if (!cholesky || rank == n) return std::nullopt;
  Buffer<double> energy = solve_in_place(*cholesky, p.weights);
  scale_columns(p.weights, p.scale);
  Buffer<double> logs(n);
  for (std::size_t i = 0; i < n; ++i) logs[i] = cholesky->factor()[i][i] / p.scale[i];
  dense<double>().log(logs.data(), logs.data(), n);
  double log_determinant = 2 * std::accumulate(logs.begin(), logs.end(), 0.0) -
                           static_cast<double>(rank) * exact_log(p.filler);
  if (!even_basis_) {  // uneven scales change the volume of the tail, which is no evidence
    const Buffer<double> ones(n, 1);
    log_determinant +=
        2 * (p.basis->log_volume() - TailBasis(*points_, *monomials_, ones.data()).log_volume());
  }
  return Evidence{.energy = std::move(energy),
                  .freedom = static_cast<double>(n - rank),
                  .log_determinant = log_determinant,
                  .weights = std::move(p.weights),
                  .cholesky = std::move(*cholesky),
                  .scale = std::move(p.scale),
                  .basis = std::move(p.basis),
                  .filler = p.filler};
}

Buffer<double> Interpolation::inverse_diagonal(double ridge) const {
  Projected p = project(ridge);
  Buffer<double> diagonal = factor_again(std::move(p.matrix)).inverse_diagonal();
  for (std::size_t i = 0; i < diagonal.size(); ++i) {
    double b = diagonal[i];
    for (std::size_t k = 0; k < p.basis->rank(); ++k) {
      b -= p.basis->vectors()[k][i] * p.basis->vectors()[k][i] / p.filler;
    }
    diagonal[i] = b > 1e-9 * diagonal[i] ? b * p.scale[i] * p.scale[i] : 0;
  }
  return diagonal;
}

// The weights a = U'u on the points reproduce the tail at z, and miss by k(0) - 2 a'k + a'A a. The
// best weights gain r'B r on them, for r = k - A a.
Buffer<double> Interpolation::variances(double ridge, const Matrix<double>& z) const {
  const auto& d = dense<double>();
  const std::size_t n = points_->size();
  Projected p = project(ridge);
  const std::size_t rank = p.basis->rank();
  const std::size_t terms = monomials_->size();
  const Cholesky cholesky = factor_again(std::move(p.matrix));
  Matrix<double> coupling(rank, n);
  d.transpose(p.coupling.data(), p.coupling.stride(), n, rank, coupling.data(), n);
  const Matrix<double> core = p.basis->remove_from(coupling);
  Buffer<double> own(hidden_.width());
  hidden_.activations(points_->z[0], 1, own.data(), 0);
  Buffer<double> result(z.rows(), own[0]);
  const double work = static_cast<double>(n * n) * static_cast<double>(z.rows());
  parallel_ranges(z.rows(), 96, work, [&](std::size_t first, std::size_t last) {
    // Never so few rows that Cholesky would sum in another order.
    Matrix<double> r = Matrix<double>::aligned(std::max<std::size_t>(last - first, 8), n);
    Buffer<double> monomials(terms);
    Buffer<double> u(rank);
    Buffer<double> along(rank);
    hidden_.activations(z[first], last - first, r.data(), r.stride(), lift());
    for (std::size_t i = first; i < last; ++i) {
      double* row = r[i - first];
      for (std::size_t l = 0; l < n; ++l) row[l] *= p.scale[l];
      p.basis->remove_from(row, along.data());
      monomials_->values(z[i], 1, monomials.data(), 0);
      for (std::size_t k = 0; k < rank; ++k)
        u[k] = d.dot(p.basis->recipes()[k], monomials.data(), terms);
      for (std::size_t k = 0; k < rank; ++k) {
        result[i] += u[k] * (d.dot(core[k], u.data(), rank) - 2 * along[k]);
        d.add_scaled(row, -u[k], coupling[k], n);
      }
    }
    cholesky.whiten(r.data(), r.rows(), r.stride());
    for (std::size_t i = first; i < last; ++i) {
      result[i] = std::max(result[i] - d.dot(r[i - first], r[i - first], n), 0.0);
    }
  });
  return result;
}

Interpolation::Projected Interpolation::project(double ridge) const {
  const std::size_t n = points_->size();
  Projected p;
  p.scale.assign(n, 1);
  p.basis = even_basis_;
  if (!even_basis_) {
    for (std::size_t i = 0; i < n; ++i) {
      p.scale[i] = 1 / std::sqrt(1 + ridge * points_->slack[i] / largest_);
    }
    p.basis = std::make_shared<TailBasis>(*points_, *monomials_, p.scale.data());
  }
  p.weights = scaled_targets(*points_, p.scale.data());
  p.coordinates = p.basis->remove_from(p.weights);
  p.matrix = Matrix<double>::aligned(n, n);
  fill(p, ridge);
  if (p.basis->rank() == 0) return p;
  couple(p);
  remove_tail(p);
  return p;
}

/// The upper triangle of A, with whole squares along the diagonal.
void Interpolation::fill(Projected& p, double ridge) const {
  const std::size_t n = points_->size();
  Matrix<double>& a = p.matrix;
  const double work = hidden_.row_work() * static_cast<double>(n);
  parallel_ranges(
      n, points_->z.columns() < 16 ? 12 : band, work, [&](std::size_t first, std::size_t last) {
        const std::size_t from = first - first % tile_side;
        hidden_.activations(points_->z[first], last - first, a[first], a.stride(), lift(), from);
        for (std::size_t i = first; i < last; ++i) {
          a[i][i] += ridge * points_->slack[i];
          for (std::size_t j = from; !even_basis_ && j < n; ++j) a[i][j] *= p.scale[i] * p.scale[j];
        }
      });
}

/// A U'. What a band of A lacks to the left of the diagonal stands above it.
void Interpolation::couple(Projected& p) const {
  const std::size_t n = points_->size();
  const std::size_t rank = p.basis->rank();
  const Matrix<double>& u = p.basis->vectors();
  const Matrix<double>& a = p.matrix;
  Matrix<double> columns = Matrix<double>::aligned(n, rank);
  const std::size_t pitch = columns.stride();
  dense<double>().transpose(u.data(), u.stride(), rank, n, columns.data(), pitch);
  p.coupling = Matrix<double>::aligned(n, rank);
  const auto work = static_cast<double>(n * n * (rank + 4));
  parallel_ranges(n, tile_side, work, [&](std::size_t first, std::size_t last) {
    const std::size_t m = last - first;
    const std::size_t width = round_up(rank, 4);
    double* c = p.coupling[first];
    multiply<double>(
        {m, width, first, {a[0] + first, 1, a.stride()}, {columns[0], pitch}, c, pitch});
    multiply<double>({m,
                      width,
                      n - first,
                      {a[first] + first, a.stride()},
                      {columns[first], pitch},
                      c,
                      pitch,
                      c,
                      pitch});
  });
}

/// Q A Q + c U'U = A - U'E - E'U, with E = U A - (U A U' + c I) U / 2.
void Interpolation::remove_tail(Projected& p) const {
  const std::size_t n = points_->size();
  const std::size_t rank = p.basis->rank();
  const Matrix<double>& u = p.basis->vectors();
  const std::size_t stride = u.stride();
  Matrix<double>& a = p.matrix;
  Matrix<double> core(rank, rank);
  multiply_parallel<double>({rank,
                             rank,
                             n,
                             {u.data(), stride},
                             {p.coupling.data(), p.coupling.stride()},
                             core.data(),
                             rank});
  // The mean of the other eigenvalues leaves the condition number as it is.
  double trace = 0;
  for (std::size_t i = 0; i < n; ++i) trace += a[i][i] - (i < rank ? core[i][i] : 0);
  p.filler = std::max(std::abs(trace) / static_cast<double>(n), 1e-6 * largest_);
  for (std::size_t k = 0; k < rank; ++k) core[k][k] += p.filler;
  for (double& value : std::span(core.data(), core.size())) value /= -2;

  // U, E, U: the first two stand against the last two.
  Matrix<double> stack = Matrix<double>::aligned(3 * rank, n);
  std::copy_n(u.data(), rank * stride, stack[0]);
  std::copy_n(u.data(), rank * stride, stack[2 * rank]);
  dense<double>().transpose(p.coupling.data(), p.coupling.stride(), n, rank, stack[rank], stride);
  multiply_parallel<double>({rank,
                             n,
                             rank,
                             {core.data(), rank},
                             {u.data(), stride},
                             stack[rank],
                             stride,
                             stack[rank],
                             stride});
  Matrix<double> negated(n, 2 * rank);
  dense<double>().transpose(stack.data(), stride, 2 * rank, n, negated.data(), 2 * rank);
  for (double& value : std::span(negated.data(), negated.size())) value = -value;
  const auto work = static_cast<double>(n * n * (rank + 4));
  parallel_ranges(n, rank < 16 ? 6 : band, work, [&](std::size_t first, std::size_t last) {
    double* corner = a[first] + first;
    multiply<double>({last - first,
                      n - first,
                      2 * rank,
                      {negated[first], 2 * rank},
                      {stack[rank] + first, stride},
                      corner,
                      a.stride(),
                      corner,
                      a.stride()});
  });
}

}  // namespace widrow::detail::rbf
