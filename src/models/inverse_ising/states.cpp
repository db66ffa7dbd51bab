#include "models/inverse_ising/states.hpp"

#include <numeric>

#include "models/inverse_ising/kernels/walk.hpp"
#include "models/rbm/kernels/rbm.hpp"

namespace widrow::detail::inverse_ising {
namespace {

constexpr std::size_t block_rows = 128;
/// So many rows are summed in float32, which then errs by far less than their sampling does.
constexpr std::size_t part_rows = 32 * block_rows;

const kernels::Rbm<float>& sparse_kernels() { return kernels::use<kernels::Rbm<float>>(); }

}  // namespace

States::States(std::size_t rows, std::size_t units)
    : units_(units), words_(units / 32 + 1), bits_(cleared<std::uint32_t>(rows * words_)) {}

States::States(std::span<const std::int8_t> signs, std::span<const std::int8_t> active)
    : States(signs.size() / active.size(), active.size()) {
  paced(rows(), units_, [&](std::size_t row) {
    for (std::size_t first = 0; first < units_; first += 32) {
      std::uint32_t word = 0;
      for (std::size_t i = std::min(units_, first + 32); i-- > first;)
        word = 2 * word + (signs[row * units_ + i] == active[i] ? 1 : 0);
      (*this)[row][first / 32] = word;
    }
  });
}

std::size_t States::level(std::size_t row) const {
  return std::accumulate(
      (*this)[row], (*this)[row] + words_, std::size_t{0},
      [](std::size_t sum, std::uint32_t word) { return sum + std::popcount(word); });
}

void States::keep(FunctionRef<bool(std::size_t)> wanted) {
  std::size_t kept = 0;
  paced(rows(), words_, [&](std::size_t row) {
    if (wanted(row) && kept++ < row) std::copy_n((*this)[row], words_, (*this)[kept - 1]);
  });
  resize(kept);
}

template <class Body>
void States::for_terms(std::size_t row, std::size_t* list, const Body& body) const {
  std::size_t count = 0;
  for (std::size_t w = 0; w < words_; ++w) {
    for (std::uint32_t word = (*this)[row][w]; word != 0; word &= word - 1)
      list[count++] = 32 * w + std::countr_zero(word);
  }
  for (std::size_t a = 0; a < count; ++a) {
    for (std::size_t b = 0; b <= a; ++b) body(triangle_size(list[a]) + list[b]);
  }
}

void States::for_blocks(Rows chosen, std::size_t begin, std::size_t end,
                        FunctionRef<void(const Block&)> body) const {
  const auto unpack = kernels::use<kernels::Walking>().unpack;
  Scratch scratch;
  auto* values = scratch.take<float>(block_rows * pitch());
  auto* out = scratch.take<float>(block_rows * pitch());
  Pace pace;
  for (std::size_t first = begin; first < end; first += block_rows, pace(block_rows * units_)) {
    const std::size_t count = std::min(block_rows, end - first);
    for (std::size_t r = 0; r < count; ++r) {
      const std::size_t row = chosen.empty() ? first + r : chosen[first + r];
      unpack((*this)[row], 1, values + r * pitch(), padded<float>(units_ + 1));
      values[r * pitch() + units_] = 1;
    }
    body({first, count, values, out});
  }
}

Matrix<float> States::square(const Triangle& theta, double bias_factor) const {
  Matrix<float> weights(units_ + 1, pitch());
  for_pairs(units_, [&](std::size_t i, std::size_t j, std::size_t place) {
    weights[i][j] = weights[j][i] = static_cast<float>(theta[place]);
  });
  for (std::size_t i = 0; i < units_; ++i)
    weights[units_][i] = static_cast<float>(bias_factor * theta[diagonal(i)]);
  return weights;
}

void States::find_fields(const Block& block, const Matrix<float>& weights) const {
  sparse_kernels().sparse_multiply({.m = block.rows,
                                    .n = units_,
                                    .k = units_,
                                    .a = {block.values, pitch()},
                                    .b = {weights.data(), pitch()},
                                    .c = block.out,
                                    .c_row = pitch(),
                                    .start = weights[units_]});
}

Matrix<double> States::sum_products(Rows chosen, FunctionRef<void(const Block&)> fill) const {
  const std::size_t count = chosen.empty() ? rows() : chosen.size();
  const std::size_t parts = (count + part_rows - 1) / part_rows;
  Matrix<double> total(units_ + 1, pitch());
  std::vector<Matrix<float>> sums(std::min(parts, 4 * thread_count()));
  for (std::size_t done = 0; done < parts; done += sums.size()) {
    sums.resize(std::min(sums.size(), parts - done));
    const auto work = static_cast<double>(sums.size() * part_rows * total.size());
    parallel_for(sums.size(), work, [&](std::size_t k) {
      Matrix<float>& sum = sums[k] = Matrix<float>(units_ + 1, pitch());
      const std::size_t begin = (done + k) * part_rows;
      for_blocks(chosen, begin, std::min(count, begin + part_rows), [&](const Block& block) {
        fill(block);
        sparse_kernels().sparse_multiply({.m = units_ + 1,
                                          .n = units_,
                                          .k = block.rows,
                                          .a = {block.values, 1, pitch()},
                                          .b = {block.out, pitch()},
                                          .c = sum.data(),
                                          .c_row = pitch(),
                                          .start = sum.data(),
                                          .start_row = pitch()});
      });
    });
    for (const Matrix<float>& sum : sums)
      paced(total.size(), 1, [&](std::size_t i) { total.data()[i] += sum.data()[i]; });
  }
  return total;
}

Triangle States::moments(std::span<const double> weights) const {
  Triangle result = cleared<double>(triangle_size(units_));
  Buffer<std::size_t> chosen;
  Buffer<std::size_t> list(units_);
  paced(rows(), units_, [&](std::size_t row) {
    // Rows that cannot matter are the fullest, and would bring slow subnormal numbers too.
    const double weight = weights[row];
    if (std::abs(weight) < 1e-16) return;
    if (!sparse(row)) return chosen.push_back(row);
    for_terms(row, list.data(), [&](std::size_t place) { result[place] += weight; });
  });
  if (chosen.empty()) return result;
  const auto unpack = kernels::use<kernels::Walking>().unpack;
  const Matrix<double> sums = sum_products(chosen, [&](const Block& block) {
    for (std::size_t r = 0; r < block.rows; ++r) {
      const std::size_t row = chosen[block.first + r];
      unpack((*this)[row], static_cast<float>(weights[row]), block.out + r * pitch(),
             padded<float>(units_));
    }
  });
  for (std::size_t i = 0; i < units_; ++i)
    dense<double>().add_scaled(&result[triangle_size(i)], 1, sums[i], i + 1);
  return result;
}

Buffer<double> States::log_weights(const Triangle& theta) const {
  const Matrix<float> weights = square(theta, 2);
  Buffer<double> result(rows());
  const auto work = static_cast<double>(rows() * weights.size());
  parallel_ranges(rows(), 8 * block_rows, work, [&](std::size_t begin, std::size_t end) {
    Buffer<std::size_t> chosen;
    Buffer<std::size_t> list(units_);
    for (std::size_t row = begin; row < end; ++row) {
      double sum = 0;
      sparse(row) ? for_terms(row, list.data(), [&](std::size_t place) { sum += theta[place]; })
                  : chosen.push_back(row);
      result[row] = sum;
    }
    for_blocks(chosen, 0, chosen.size(), [&](const Block& block) {
      find_fields(block, weights);
      for (std::size_t r = 0; r < block.rows; ++r) {
        result[chosen[block.first + r]] =
            dense<float>().dot(block.values + r * pitch(), block.out + r * pitch(), units_) / 2;
      }
    });
  });
  return result;
}

double States::pseudo_loss(const Triangle& theta, Triangle& gradient) const {
  const Matrix<float> weights = square(theta, 1);
  Buffer<double> losses(rows() / block_rows + 1);
  const Matrix<double> sums = sum_products({}, [&](const Block& block) {
    find_fields(block, weights);
    for (std::size_t r = 0; r < block.rows; ++r) {
      const float* v = block.values + r * pitch();
      float* fields = block.out + r * pitch();
      losses[block.first / block_rows] += sparse_kernels().softplus_sum(fields, 0, fields, units_) -
                                          dense<float>().dot(v, fields, units_);
      dense<float>().logistic(fields, fields, units_);
      dense<float>().add_scaled(fields, -1, v, units_);
    }
  });
  const auto count = static_cast<double>(rows());
  for_pairs(units_, [&](std::size_t i, std::size_t j, std::size_t place) {
    gradient[place] = (sums[i][j] + sums[j][i]) / count;
  });
  for (std::size_t i = 0; i < units_; ++i) gradient[diagonal(i)] = sums[units_][i] / count;
  return std::accumulate(losses.begin(), losses.end(), 0.0) / count;
}

}  // namespace widrow::detail::inverse_ising
