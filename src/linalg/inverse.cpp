#include "linalg/inverse.hpp"

#include <algorithm>

#include "platform/random.hpp"

namespace widrow::detail {
namespace {

/// Replaces `rows` (m, width) by inverse(D) rows, for the m by m block D of u at (first, first).
void back_substitute(const Matrix<double>& u, std::size_t first, std::size_t m, double* rows,
                     std::size_t stride, std::size_t width) {
  Scratch scratch;
  auto* factors = scratch.take<double>(m);
  auto* solved = scratch.take<double>(width);
  double* work = product_workspace<double>(scratch);
  for (std::size_t i = m; i-- > 0;) {
    const double* own = u[first + i] + first + i;
    factors[0] = 1 / own[0];
    for (std::size_t j = 1; j < m - i; ++j) factors[j] = -own[j] * factors[0];
    double* row = rows + i * stride;
    dense<double>().multiply({1, width, m - i, {factors, 0}, {row, stride}, solved, 0}, work);
    std::copy_n(solved, width, row);
  }
}

}  // namespace

// From the last block of rows upwards. With D the block of U on the diagonal, R what lies beside
// it and S the inverse so far, T = inverse(D) R gives the new rows inverse(D'D) + T S T' and -T S.
Matrix<double> inverse_of(const Cholesky& cholesky) {
  constexpr std::size_t block = 48;
  const auto& d = dense<double>();
  const Matrix<double>& u = cholesky.factor();
  const std::size_t n = u.rows();
  Matrix<double> s = Matrix<double>::aligned(n, n);
  Matrix<double> t = Matrix<double>::aligned(block, block + n);
  const std::size_t pitch = s.stride();
  for (std::size_t end = n, k = 0; end > 0; end = k) {
    k = (end - 1) / block * block;
    const std::size_t m = end - k;
    const std::size_t rest = n - end;
    for (std::size_t i = 0; i < m; ++i) {
      std::fill_n(t[i], m, 0.0);
      t[i][i] = 1;
      std::copy_n(u[k + i] + end, rest, t[i] + m);
    }
    back_substitute(u, k, m, t[0], t.stride(), m + rest);  // t = inverse(D) [I R]
    double* corner = s[k] + k;
    multiply<double>({m, m, m, {t[0], t.stride()}, {t[0], 1, t.stride()}, corner, pitch});
    if (rest == 0) continue;
    multiply_parallel<double>({m,
                               rest,
                               rest,
                               {t[0] + m, t.stride()},
                               {s[end] + end, pitch},
                               corner + m,
                               pitch,
                               corner + m,
                               pitch,
                               true});
    multiply<double>({m,
                      m,
                      rest,
                      {corner + m, pitch},
                      {t[0] + m, 1, t.stride()},
                      corner,
                      pitch,
                      corner,
                      pitch,
                      true});
    for (std::size_t i = 0; i < m; ++i) {
      for (std::size_t j = 0; j < i; ++j) corner[i * pitch + j] = corner[j * pitch + i];
    }
    d.transpose(corner + m, pitch, m, rest, s[end] + k, pitch);
  }
  return s;
}

// X' = inverse(U) E, where each row of E holds one random sign, so that E E' is I on average.
Matrix<double> sketch_of_inverse(const Cholesky& cholesky, std::size_t count) {
  constexpr std::size_t block = 12;
  const Matrix<double>& u = cholesky.factor();
  const std::size_t n = u.rows();
  Matrix<double> x(n, count);
  Matrix<double> known(block, count);
  Stream stream(0, 0);
  for (std::size_t i = 0; i < n; ++i) x[i][i % count] = stream.below(2) == 0 ? -1 : 1;
  Pace pace;
  for (std::size_t end = n, k = 0; end > 0; end = k, pace(n * count)) {
    k = (end - 1) / block * block;
    if (end < n) {
      multiply<double>(
          {end - k, count, n - end, {u[k] + end, u.stride()}, {x[end], count}, known[0], count});
      dense<double>().add_scaled(x[k], -1, known[0], (end - k) * count);
    }
    back_substitute(u, k, end - k, x[k], count, count);
  }
  Matrix<double> sketch(count, n);
  dense<double>().transpose(x.data(), count, n, count, sketch.data(), n);
  return sketch;
}

}  // namespace widrow::detail
