#include "models/inverse_ising/states.hpp"

#include <numeric>

#include "models/inverse_ising/kernels/strip.hpp"
#include "models/rbm/kernels/rbm.hpp"

namespace widrow::detail::inverse_ising {
namespace {

constexpr std::size_t width = kernels::Strips::width;
/// So many rows are summed in float32, which then errs by far less than their sampling does.
constexpr std::size_t part_rows = 2048;

const kernels::Strips& strips() { return kernels::use<kernels::Strips>(); }

}  // namespace

States::States(std::size_t rows, std::size_t units, std::size_t hidden)
    : units_(units),
      visible_(units - hidden),
      words_(units / 32 + 1),
      bits_(cleared<std::uint32_t>(rows * words_)) {}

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
  const std::uint32_t* last = (*this)[row] + visible_ / 32;
  return std::accumulate(
      (*this)[row], last,
      static_cast<std::size_t>(std::popcount(*last & ((1U << visible_ % 32) - 1))),
      [](std::size_t sum, std::uint32_t word) { return sum + std::popcount(word); });
}

double States::sum(std::size_t row, std::span<const double> values) const {
  double total = 0;
  for (std::size_t w = 0; w < words_; ++w) {
    for (std::uint32_t word = (*this)[row][w]; word != 0; word &= word - 1) {
      const std::size_t unit = 32 * w + std::countr_zero(word);
      if (unit < visible_) total += values[unit];
    }
  }
  return total;
}

std::size_t States::list(std::size_t row, std::uint32_t* units) const {
  std::size_t count = 0;
  for (std::uint32_t w = 0; w < words_; ++w) {
    for (std::uint32_t word = (*this)[row][w]; word != 0; word &= word - 1)
      units[count++] = 32 * w + std::countr_zero(word);
  }
  return count;
}

template <class Body>
Buffer<std::size_t> States::for_sparse_terms(const Body& body) const {
  Buffer<std::size_t> others;
  Buffer<std::uint32_t> units(units_);
  paced(rows(), units_, [&](std::size_t row) {
    const std::size_t count = list(row, units.data());
    if (count > 6 + units_ / 16) return others.push_back(row);
    for (std::size_t a = 0; a < count; ++a) {
      for (std::size_t b = 0; b <= a; ++b) body(row, triangle_size(units[a]) + units[b]);
    }
  });
  return others;
}

/// Some rows, and the units of one of their words. After all the units comes one that is always
/// active, and carries the biases.
struct States::Strip {
  /// Sets `values` to the fields.
  void find_fields(const Matrix<float>& machine) const {
    for (std::size_t i = 0; i < machine.rows(); ++i)
      std::copy_n(machine[i] + width * word, width, table + width * i);
    strips().gather(lists, table, values);
  }
  /// Adds the weighted `values` of each row to the sums of its active units.
  void add_to(Matrix<double>& sums, const float* weights) const {
    std::fill_n(table, width * sums.rows(), 0);
    strips().scatter(lists, weights, values, table);
    for (std::size_t i = 0; i < sums.rows(); ++i) {
      double* to = sums[i] + width * word;
      std::transform(to, to + width, table + width * i, to, std::plus{});
    }
  }

  /// Where its rows begin among the chosen ones.
  std::size_t first;
  std::size_t word;
  kernels::Lists lists;
  /// Room for `width` numbers for each row, and for each unit.
  float* values;
  float* table;
};

void States::for_strips(std::span<const std::size_t> chosen,
                        FunctionRef<void(const Strip&)> body) const {
  Buffer<std::uint32_t> units;
  for (std::size_t first = 0; first < chosen.size(); first += part_rows, Pace::step()) {
    Buffer<std::uint32_t> starts{0};
    for (std::size_t r = first; r < std::min(chosen.size(), first + part_rows); ++r) {
      const std::size_t begin = starts.back();
      if (units.size() <= begin + units_) units.resize(2 * (begin + units_));
      const std::size_t end = begin + list(chosen[r], &units[begin]);
      units[end] = static_cast<std::uint32_t>(units_);
      starts.push_back(static_cast<std::uint32_t>(end + 1));
    }
    const kernels::Lists lists{starts.size() - 1, starts.data(), units.data()};
    const auto work = static_cast<double>(4 * width * words_ * (starts.back() + 8 * lists.rows));
    parallel_for(words_, work, [&](std::size_t word) {
      Scratch scratch;
      body({first, word, lists, scratch.take<float>(width * lists.rows),
            scratch.take<float>(width * (units_ + 1))});
    });
  }
}

Matrix<float> States::square(const Triangle& theta, double bias_factor) const {
  Matrix<float> weights(units_ + 1, width * words_);
  for_pairs(units_, [&](std::size_t i, std::size_t j, std::size_t place) {
    weights[i][j] = weights[j][i] = static_cast<float>(theta[place]);
  });
  for (std::size_t i = 0; i < units_; ++i)
    weights[units_][i] = static_cast<float>(bias_factor * theta[diagonal(i)]);
  return weights;
}

Triangle States::counts() const {
  Triangle result = cleared<double>(triangle_size(units_));
  const Buffer<std::size_t> chosen =
      for_sparse_terms([&](std::size_t /*row*/, std::size_t place) { ++result[place]; });
  if (chosen.empty()) return result;
  Matrix<double> sums(units_ + 1, width * words_);
  const Buffer<float> ones(part_rows, 1);
  for_strips(chosen, [&](const Strip& strip) {
    for (std::size_t r = 0; r < strip.lists.rows; ++r) {
      const std::uint32_t bits = (*this)[chosen[strip.first + r]][strip.word];
      for (std::size_t k = 0; k < width; ++k)
        strip.values[width * r + k] = static_cast<float>(bits >> k & 1);
    }
    strip.add_to(sums, ones.data());
  });
  for (std::size_t i = 0; i < units_; ++i)
    dense<double>().add_scaled(&result[triangle_size(i)], 1, sums[i], i + 1);
  return result;
}

Triangle States::moments(const Matrix<float>& machine, std::span<const double> weights) const {
  // Rows that cannot matter are the fullest, and would bring slow subnormal numbers too.
  Buffer<std::size_t> chosen;
  Buffer<float> factors;
  paced(rows(), 1, [&](std::size_t row) {
    if (std::abs(weights[row]) < 1e-11) return;
    chosen.push_back(row);
    factors.push_back(static_cast<float>(weights[row]));
  });
  Matrix<double> sums(units_ + 1, width * words_);
  for_strips(chosen, [&](const Strip& strip) {
    strip.find_fields(machine);
    dense<float>().logistic(strip.values, strip.values, width * strip.lists.rows);
    for (std::size_t r = 0; strip.word + 1 == words_ && r < strip.lists.rows; ++r)
      strip.values[width * r + units_ % width] = 1;
    strip.add_to(sums, &factors[strip.first]);
  });
  // Each term also makes up for how often its other unit happened to be active.
  const double* means = sums[units_];
  Buffer<double> lack(visible_);
  Triangle result = cleared<double>(triangle_size(visible_));
  for (std::size_t i = 0; i < visible_; ++i) {
    result[diagonal(i)] = means[i];
    lack[i] = means[i] - sums[i][units_];
  }
  for_pairs(visible_, [&](std::size_t i, std::size_t j, std::size_t place) {
    result[place] = (sums[i][j] + sums[j][i] + lack[i] * means[j] + lack[j] * means[i]) / 2;
  });
  return result;
}

Triangle States::moments_by_level(const Matrix<float>& machine, Buffer<double> shares) const {
  Buffer<double> counts(shares.size());
  paced(rows(), 4, [&](std::size_t row) { ++counts[level(row)]; });
  std::ranges::transform(shares, counts, shares.begin(), std::divides{});
  Buffer<double> weights(rows());
  paced(rows(), 4, [&](std::size_t row) { weights[row] = shares[level(row)]; });
  return moments(machine, weights);
}

Buffer<double> States::log_weights(Triangle theta) const {
  theta.resize(triangle_size(units_));
  Buffer<double> result(rows());
  const Buffer<std::size_t> chosen =
      for_sparse_terms([&](std::size_t row, std::size_t place) { result[row] += theta[place]; });
  if (chosen.empty()) return result;
  const Matrix<float> weights = square(theta, 2);
  Matrix<double> parts(words_, chosen.size());
  for_strips(chosen, [&](const Strip& strip) {
    strip.find_fields(weights);
    for (std::size_t r = 0; r < strip.lists.rows; ++r) {
      double sum = 0;
      for (std::uint32_t bits = (*this)[chosen[strip.first + r]][strip.word]; bits != 0;
           bits &= bits - 1)
        sum += strip.values[width * r + std::countr_zero(bits)];
      parts[strip.word][strip.first + r] = sum;
    }
  });
  for (std::size_t word = 0; word < words_; ++word)
    paced(chosen.size(), 1, [&](std::size_t r) { result[chosen[r]] += parts[word][r] / 2; });
  return result;
}

// A row's loss is the sum of ln(1 + exp(field)) over all units, less the active units' fields.
double States::pseudo_loss(const Triangle& theta, const Triangle& moments,
                           Triangle& gradient) const {
  Matrix<float> weights = square(theta);
  std::fill(weights[units_] + units_, weights[units_] + width * words_, -40);
  Buffer<std::size_t> all(rows());
  std::iota(all.begin(), all.end(), 0);
  const Buffer<float> ones(part_rows, 1);
  Matrix<double> sums(units_ + 1, width * words_);
  Buffer<double> losses(words_);
  for_strips(all, [&](const Strip& strip) {
    const std::size_t size = width * strip.lists.rows;
    strip.find_fields(weights);
    losses[strip.word] +=
        kernels::use<kernels::Rbm<float>>().softplus_sum(strip.values, 0, strip.values, size);
    dense<float>().logistic(strip.values, strip.values, size);
    strip.add_to(sums, ones.data());
  });
  const auto count = static_cast<double>(rows());
  double loss = std::accumulate(losses.begin(), losses.end(), 0.0) / count;
  for_pairs(units_, [&](std::size_t i, std::size_t j, std::size_t place) {
    gradient[place] = (sums[i][j] + sums[j][i]) / count - 2 * moments[place];
    loss -= 2 * theta[place] * moments[place];
  });
  for (std::size_t i = 0; i < units_; ++i) {
    gradient[diagonal(i)] = sums[units_][i] / count - moments[diagonal(i)];
    loss -= theta[diagonal(i)] * moments[diagonal(i)];
  }
  return loss;
}

}  // namespace widrow::detail::inverse_ising
