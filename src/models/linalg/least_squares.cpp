#include "models/linalg/least_squares.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "models/linalg/cholesky.hpp"
#include "models/linalg/factorizations.hpp"
#include "support/errors.hpp"
#include "support/threads.hpp"

namespace widrow::detail {
namespace {

constexpr double precision = std::numeric_limits<double>::epsilon();
/// A step of refinement divides the error by about 1 / (precision times the Gram matrix's
/// condition number), so up to this one three steps reach the accuracy of QR.
constexpr double greatest_condition = 1e11;
constexpr double one_step_condition = 1e7;
/// Up to this one, a problem with a sizeable residual is as sensitive as its normal equations.
constexpr double unrefined_condition = 1e4;
constexpr double sizeable_residual = 1e-3;
/// Data is taken to carry this many roundings of its spread, and one of its mean.
constexpr double roundings = 16;
constexpr std::size_t qr_block = 1024;

int refinements(double condition) { return condition <= one_step_condition ? 1 : 3; }

double squared_norm(const double* x, std::size_t n) { return dense<double>().dot(x, x, n); }

/// The rows as they are solved: centred if there is a bias, and times the roots of their weights.
class Design : public LeastSquares {
 public:
  explicit Design(const LeastSquares& problem)
      : LeastSquares(problem),
        width(inputs + outputs),
        total(weights ? std::accumulate(weights, weights + rows, 0.0) : static_cast<double>(rows)),
        means(bias ? column_means() : Buffer<double>(width)) {}

  [[nodiscard]] double weight(std::size_t row) const { return weights ? weights[row] : 1; }

  void read(std::size_t first, std::size_t count, double* out, std::size_t stride) const {
    source(first, count, out, stride);
    for (std::size_t i = first; i < first + count; ++i, out += stride) {
      if (bias) dense<double>().add_scaled(out, -1, means.data(), width);
      if (weights == nullptr) continue;
      const double root = std::sqrt(weights[i]);
      for (std::size_t j = 0; j < width; ++j) out[j] *= root;
    }
  }

  /// Summing differences from one row keeps the mean of a constant column exact.
  [[nodiscard]] Buffer<double> column_means() const {
    Buffer<double> origin(width);
    std::size_t row = 0;
    while (weight(row) == 0) ++row;
    source(row, 1, origin.data(), width);
    const auto add = [&](std::size_t first, std::size_t count, Matrix<double>& sum) {
      Scratch scratch;
      double* block = scratch.take<double>(count * width);
      source(first, count, block, width);
      for (std::size_t i = first; i < first + count; ++i, block += width) {
        dense<double>().add_scaled(block, -1, origin.data(), width);
        dense<double>().add_scaled(sum.data(), weight(i) / total, block, width);
      }
    };
    const auto shift = sum_over_rows(rows, 32 * static_cast<double>(width), 1, width, add);
    dense<double>().add_scaled(origin.data(), 1, shift.data(), width);
    return origin;
  }

  /// How far rounding may have moved a column of this length about this mean.
  [[nodiscard]] double noise(double length, double mean) const {
    const double own = precision * (std::sqrt(static_cast<double>(std::max(rows, inputs))) +
                                    static_cast<double>(std::min(rows, inputs)));
    const double offset = std::abs(mean) * std::sqrt(total);
    const double spread =
        bias ? length : std::sqrt(std::abs(length - offset)) * std::sqrt(length + offset);
    return epsilon * (offset + roundings * spread) + own * length;
  }

  /// With E = B - A W': E'A (outputs, inputs) if `gradient`, then a row that starts with |E|^2.
  [[nodiscard]] Matrix<double> residuals(const Matrix<double>& w, bool gradient) const {
    const std::size_t last = gradient ? outputs : 0;
    const auto add = [&](std::size_t first, std::size_t count, Matrix<double>& sum) {
      Scratch scratch;
      double* a = scratch.take<double>(count * width);
      double* e = a + inputs;
      read(first, count, a, width);
      multiply_parallel<double>({count,
                                 outputs,
                                 inputs,
                                 {a, width},
                                 {w.data(), 1, w.stride()},
                                 e,
                                 width,
                                 e,
                                 width,
                                 true});
      for (std::size_t i = 0; i < count; ++i) *sum[last] += squared_norm(e + i * width, outputs);
      if (!gradient) return;
      multiply_parallel<double>({outputs,
                                 inputs,
                                 count,
                                 {e, 1, width},
                                 {a, width},
                                 sum.data(),
                                 sum.stride(),
                                 sum.data(),
                                 sum.stride()});
    };
    return sum_over_rows(rows, static_cast<double>(inputs * (2 * outputs + 32)), last + 1, inputs,
                         add);
  }

  [[nodiscard]] double root_mean(double squares) const {
    return std::sqrt(squares / total / static_cast<double>(outputs));
  }

  std::size_t width;
  double total;
  Buffer<double> means;
};

/// The Cholesky factor of a Gram matrix brought to a unit diagonal. Its zero rows are left out.
class Normal {
 public:
  /// Empty if the matrix is too ill-conditioned to be refined.
  static std::optional<Normal> of(Matrix<double> gram, double ridge) {
    const std::size_t n = gram.rows();
    Buffer<double> lengths(n);
    Buffer<double> inverses(n);
    for (std::size_t i = 0; i < n; ++i) {
      gram[i][i] += ridge;
      // Below this, the products that the element sums have lost digits to underflow.
      if (gram[i][i] != 0 && !(gram[i][i] > 1e-280 && gram[i][i] < 1e280)) return std::nullopt;
      lengths[i] = std::sqrt(gram[i][i]);
      inverses[i] = lengths[i] > 0 ? 1 / lengths[i] : 0;
    }
    for (std::size_t i = 0; i < n; ++i) {
      for (std::size_t j = i; j < n; ++j) {
        if (gram[i][j] != 0 && inverses[i] * inverses[j] == 0) return std::nullopt;  // underflow
        gram[i][j] = gram[i][j] * inverses[i] * inverses[j];
      }
      gram[i][i] = 1;
    }
    auto factor = Cholesky::of(std::move(gram));
    if (!factor || std::ranges::max(lengths) == 0) return std::nullopt;
    const Cholesky::Extremes extremes = factor->extremes();
    const double condition = extremes.greatest / extremes.least;
    if (!(condition <= greatest_condition)) return std::nullopt;
    return Normal{std::move(*factor), std::move(lengths), std::move(inverses), extremes.least,
                  condition};
  }

  void solve(Matrix<double>& b, std::size_t count) const {
    const auto rescale = [&] {
      for (std::size_t i = 0; i < count; ++i) {
        for (std::size_t j = 0; j < inverses.size(); ++j) b[i][j] *= inverses[j];
      }
    };
    rescale();
    factor.solve(b.data(), count, b.stride());
    rescale();
  }

  /// The rank and condition number of the data behind the Gram matrix.
  void describe(Solution& solution) const {
    const Cholesky::Extremes extremes = factor.extremes(lengths.data());
    solution.rank = lengths.size() - std::ranges::count(lengths, 0.0);
    solution.condition = std::max(1.0, std::sqrt(extremes.greatest) / std::sqrt(extremes.least));
  }

  Cholesky factor;
  Buffer<double> lengths;
  Buffer<double> inverses;
  double least;
  double condition;
};

/// W' = inverse(A'A + ridge) A'B
std::optional<Solution> by_gram_of_columns(const Design& d) {
  Buffer<double> squares(d.rows);
  const auto read = [&](std::size_t first, std::size_t count, double* out, std::size_t stride) {
    d.read(first, count, out, stride);
    for (std::size_t i = 0; i < count; ++i) {
      squares[first + i] = squared_norm(out + i * stride + d.inputs, d.outputs);
    }
  };
  Matrix<double> gram = gram_of(read, d.rows, d.width, d.inputs);
  Matrix<double> moments(d.outputs, d.inputs);
  dense<double>().transpose(gram.data() + d.inputs, gram.stride(), d.inputs, d.outputs,
                            moments.data(), moments.stride());
  const auto normal = Normal::of(std::move(gram), d.ridge);
  if (!normal) return std::nullopt;
  for (std::size_t j = 0; j < d.inputs; ++j) {
    const double length = normal->lengths[j];
    if (length > 0 && d.noise(length, d.means[j]) > length * std::sqrt(normal->least)) {
      return std::nullopt;
    }
  }
  Solution solution{.weights = moments, .means = {}, .bias = {}};
  Matrix<double>& w = solution.weights;
  normal->solve(w, d.outputs);
  normal->describe(solution);
  const double targets = std::accumulate(squares.begin(), squares.end(), 0.0);
  double left = targets - dense<double>().dot(w.data(), moments.data(), w.size()) -
                d.ridge * squared_norm(w.data(), w.size());
  if (normal->condition > unrefined_condition || !(left > sizeable_residual * targets)) {
    for (int steps = refinements(normal->condition); steps > 0; --steps) {
      Matrix<double> step = d.residuals(w, true);
      left = *step[d.outputs];
      for (std::size_t k = 0; k < d.outputs; ++k) {
        dense<double>().add_scaled(step[k], -d.ridge, w[k], d.inputs);
      }
      normal->solve(step, d.outputs);
      for (std::size_t k = 0; k < d.outputs; ++k) {
        dense<double>().add_scaled(w[k], 1, step[k], d.inputs);
      }
    }
  }
  solution.residual = d.root_mean(left);
  return solution;
}

/// The length of each of the first `count` columns, free of overflow and underflow.
Buffer<double> column_lengths(const Matrix<double>& a, std::size_t count) {
  Buffer<double> units(count, std::numeric_limits<double>::min());
  Buffer<double> lengths(count);
  for (std::size_t i = 0; i < a.rows(); ++i) {
    for (std::size_t j = 0; j < count; ++j) units[j] = std::max(units[j], std::abs(a[i][j]));
  }
  for (std::size_t i = 0; i < a.rows(); ++i) {
    for (std::size_t j = 0; j < count; ++j) lengths[j] += a[i][j] / units[j] * (a[i][j] / units[j]);
  }
  for (std::size_t j = 0; j < count; ++j) lengths[j] = std::sqrt(lengths[j]) * units[j];
  return lengths;
}

/// W' = A' inverse(AA' + ridge) B, for `rows` (rows, width) and `targets` (outputs, rows).
std::optional<Solution> by_gram_of_rows(const Design& d, const Matrix<double>& rows,
                                        const Matrix<double>& targets) {
  auto gram = Matrix<double>::aligned(d.rows, d.rows);
  add_gram({rows.data(), 1, rows.stride()}, d.inputs, gram);
  double trace = 0;
  for (std::size_t i = 0; i < d.rows; ++i) trace += gram[i][i];
  if (trace == 0) return std::nullopt;
  // Centring leaves one null vector, the roots of the weights. B has no part along it, so giving
  // it the mean eigenvalue changes no solution.
  const double lift = trace / static_cast<double>(d.rows) / d.total;
  for (std::size_t i = 0; d.bias && i < d.rows; ++i) {
    for (std::size_t j = i; j < d.rows; ++j) {
      gram[i][j] += lift * std::sqrt(d.weight(i) * d.weight(j));
    }
  }
  const auto normal = Normal::of(std::move(gram), d.ridge);
  // Rows that rounding alone tells apart do not count as independent.
  const double offsets = d.total * squared_norm(d.means.data(), d.inputs) / trace;
  if (!normal || d.epsilon * (roundings + std::sqrt(offsets)) > std::sqrt(normal->least)) {
    return std::nullopt;
  }
  Solution solution{.weights = {d.outputs, d.inputs}, .means = {}, .bias = {}};
  Matrix<double>& w = solution.weights;
  Matrix<double> step = targets;
  Matrix<double> goal = targets;  // less the ridge times the coefficients so far
  for (int steps = refinements(normal->condition);; --steps) {
    normal->solve(step, d.outputs);
    multiply_parallel<double>({d.outputs,
                               d.inputs,
                               d.rows,
                               {step.data(), d.rows},
                               {rows.data(), rows.stride()},
                               w.data(),
                               d.inputs,
                               w.data(),
                               d.inputs});
    if (steps == 0) break;
    dense<double>().add_scaled(goal.data(), -d.ridge, step.data(), goal.size());
    multiply_parallel<double>({d.outputs,
                               d.rows,
                               d.inputs,
                               {w.data(), d.inputs},
                               {rows.data(), 1, rows.stride()},
                               step.data(),
                               d.rows,
                               goal.data(),
                               d.rows,
                               true});
  }
  normal->describe(solution);
  solution.rank -= d.bias && d.ridge == 0 ? 1 : 0;
  solution.residual = d.root_mean(*d.residuals(w, false)[0]);
  return solution;
}

/// The shortest least-squares solutions of a w = b for each row b of `targets`. With the columns
/// of a in units D of their noise, a = U S V' D, and the singular values above 1 count.
Solution by_svd(const Design& d, Matrix<double> a, const Matrix<double>& targets) {
  const std::size_t n = a.columns();
  const Buffer<double> means = d.bias ? d.means : d.column_means();
  Buffer<double> units = column_lengths(a, n);
  if (!dense<double>().all_finite(units.data(), n)) refuse("X is too large to solve; rescale it");
  for (std::size_t j = 0; j < n; ++j) {
    if (units[j] > 0) units[j] = d.noise(units[j], j < d.inputs ? means[j] : 0);
  }
  for (std::size_t i = 0; i < a.rows(); ++i) {
    for (std::size_t j = 0; j < n; ++j) a[i][j] = units[j] > 0 ? a[i][j] / units[j] : 0;
  }
  const Svd svd = singular_values(std::move(a));
  Solution solution{.weights = {d.outputs, d.inputs}, .means = {}, .bias = {}};
  const std::size_t rank = std::ranges::count_if(svd.values, [](double s) { return s > 1; });
  solution.rank = rank;
  if (rank > 0) {
    // V'D w = inverse(S) U'b. QR keeps small columns accurate if the large ones come first.
    Buffer<std::size_t> order(n);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, std::greater{}, [&](std::size_t j) { return units[j]; });
    Matrix<double> constraints(rank, n);
    Matrix<double> values(d.outputs, rank);
    multiply_parallel<double>({d.outputs,
                               rank,
                               svd.left.rows(),
                               {targets.data(), targets.stride()},
                               {svd.left.data(), svd.left.stride()},
                               values.data(),
                               rank});
    for (std::size_t i = 0; i < rank; ++i) {
      for (std::size_t j = 0; j < n; ++j) {
        constraints[i][j] = svd.right[i][order[j]] * units[order[j]] * svd.values[i];
      }
    }
    const Shortest shortest = shortest_solutions(std::move(constraints), values);
    solution.condition = shortest.condition;
    for (std::size_t k = 0; k < d.outputs; ++k) {
      for (std::size_t j = 0; j < n; ++j) {
        if (order[j] < d.inputs) solution.weights[k][order[j]] = shortest.x[k][j];
      }
    }
  }
  solution.residual = d.root_mean(*d.residuals(solution.weights, false)[0]);
  return solution;
}

Solution solve_tall(const Design& d) {
  if (auto solution = by_gram_of_columns(d)) return std::move(*solution);
  StreamingQr qr(d.inputs, d.outputs);
  Matrix<double> block(std::min(d.rows, qr_block), d.width);
  for (std::size_t first = 0; first < d.rows; first += block.rows()) {
    const std::size_t count = std::min(block.rows(), d.rows - first);
    d.read(first, count, block.data(), block.stride());
    qr.add(block.data(), count, block.stride());
  }
  for (std::size_t first = 0; d.ridge > 0 && first < d.inputs; first += block.rows()) {
    const std::size_t count = std::min(block.rows(), d.inputs - first);
    std::fill_n(block.data(), block.size(), 0.0);
    for (std::size_t i = 0; i < count; ++i) block[i][first + i] = std::sqrt(d.ridge);
    qr.add(block.data(), count, block.stride());
  }
  return by_svd(d, qr.triangle(), qr.rotated());
}

Solution solve_wide(const Design& d) {
  Matrix<double> rows(d.rows, d.width);
  d.read(0, d.rows, rows.data(), rows.stride());
  Matrix<double> targets(d.outputs, d.rows);
  dense<double>().transpose(rows.data() + d.inputs, rows.stride(), d.rows, d.outputs,
                            targets.data(), targets.stride());
  if (auto solution = by_gram_of_rows(d, rows, targets)) return std::move(*solution);
  // The ridge solution starts the shortest solution of [A, sqrt(ridge) I] z = b.
  Matrix<double> a(d.rows, d.inputs + (d.ridge > 0 ? d.rows : 0));
  for (std::size_t i = 0; i < d.rows; ++i) {
    std::copy_n(rows[i], d.inputs, a[i]);
    if (d.ridge > 0) a[i][d.inputs + i] = std::sqrt(d.ridge);
  }
  rows = {};
  return by_svd(d, std::move(a), targets);
}

}  // namespace

Solution least_squares(const LeastSquares& problem) {
  const auto side = static_cast<double>(std::min(problem.rows, problem.inputs));
  const auto inputs = static_cast<double>(problem.inputs);
  const auto outputs = static_cast<double>(problem.outputs);
  require_memory(8 * (side * (side + inputs + 3 * outputs) + 3 * inputs * outputs),
                 "this least-squares solve", "use an iterative rule, or fewer columns");
  const Design d(problem);
  Solution solution = d.rows >= d.inputs + (d.bias ? 1 : 0) ? solve_tall(d) : solve_wide(d);
  solution.means = d.means;
  solution.bias.resize(d.outputs);
  for (std::size_t k = 0; k < d.outputs; ++k) {
    solution.bias[k] =
        d.means[d.inputs + k] - dense<double>().dot(solution.weights[k], d.means.data(), d.inputs);
  }
  return solution;
}

}  // namespace widrow::detail
