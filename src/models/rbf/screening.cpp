#include "models/rbf/screening.hpp"

#include <algorithm>
#include <cmath>

#include "models/rbf/points.hpp"

namespace widrow::detail::rbf {
namespace {

/// The points of a cell, on average: the fewer, the finer the detail that shows.
constexpr std::size_t cell_points = 4;

/// The sum of the products of residuals that share a cell, over its deviation for noise.
template <class CellOf>
double agreement(const Buffer<double>& residuals, std::size_t cells, const CellOf& cell_of) {
  struct Cell {
    double sum = 0, squares = 0;
  };
  Scratch scratch;
  Cell* table = scratch.take<Cell>(cells);
  std::fill_n(table, cells, Cell{});
  double products = 0;
  double variance = 0;
  for (std::size_t i = 0; i < residuals.size(); ++i) {
    const double r = residuals[i];
    Cell& cell = table[cell_of(i)];
    products += r * cell.sum;
    variance += r * r * cell.squares;
    cell = {cell.sum + r, cell.squares + r * r};
  }
  return variance > 0 ? products / std::sqrt(variance) : 0;
}

}  // namespace

// Each input is cut into slices of as many points, and each pair of inputs into a grid of such.
Buffer<double> hidden_detail(const Matrix<double>& z, const Buffer<double>& residuals) {
  const std::size_t n = z.rows();
  const std::size_t inputs = z.columns();
  const std::size_t slices = n / cell_points + 1;
  const auto side = static_cast<std::size_t>(std::sqrt(slices));
  Matrix<std::uint32_t> fine(inputs, n);
  Matrix<std::uint32_t> coarse(inputs, n);
  Buffer<double> extents(inputs);
  paced(inputs, 16 * n, [&](std::size_t j) {
    Buffer<std::uint32_t> order = numbers(n);
    std::ranges::stable_sort(order, {}, [&](std::uint32_t i) { return z[i][j]; });
    for (std::size_t k = 0; k < n; ++k) {
      fine[j][order[k]] = static_cast<std::uint32_t>(k * slices / n);
      coarse[j][order[k]] = static_cast<std::uint32_t>(k * side / n);
    }
    extents[j] = 2 * (z[order[3 * n / 4]][j] - z[order[n / 4]][j]);
  });
  // Normal scores pass sqrt(2 log(tests)) by chance, and these have a longer tail.
  double most = 1.5 + std::sqrt(4 * exact_log(static_cast<double>(inputs)));
  Buffer<double> lengths;
  const auto consider = [&](double score, std::size_t j, std::size_t k, std::size_t cuts) {
    if (!(score > most) || extents[j] == 0 || extents[k] == 0) return;
    most = score;
    lengths.assign(inputs, 0);
    for (const std::size_t input : {j, k})
      lengths[input] = 2 * extents[input] / static_cast<double>(cuts);
  };
  for (std::size_t j = 0; j < inputs; ++j) {
    consider(agreement(residuals, slices, [&](auto i) { return fine[j][i]; }), j, j, slices);
  }
  // What shows along one input shows in its pairs too, but blurred.
  paced(lengths.empty() ? inputs : 0, n * inputs, [&](std::size_t j) {
    for (std::size_t k = 0; k < j; ++k) {
      const auto cell_of = [&](std::size_t i) { return coarse[j][i] * side + coarse[k][i]; };
      consider(agreement(residuals, side * side, cell_of), j, k, side);
    }
  });
  return lengths;
}

}  // namespace widrow::detail::rbf
