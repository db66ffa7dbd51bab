#include "models/boltzmann/problem.hpp"

#include <bit>
#include <cmath>
#include <cstring>

#include "platform/pace.hpp"

namespace widrow::detail {
namespace {

/// x rounded to a whole number, for |x| < 2^51, without a call into libm.
double rounded(double x) { return x + 0x1.8p52 - 0x1.8p52; }

/// The greatest number of which every coefficient is a whole multiple, if it is at least `least`.
/// Euclid's algorithm is exact in floating point.
std::optional<double> common_divisor(const Couplings& couplings, double least) {
  double divisor = 0;
  // Multiples of a divisor with few bits are exact, so a product can stand in for the remainder.
  bool short_divisor = false;
  Pace pace;
  for (const auto* numbers : {&couplings.values, &couplings.linear}) {
    for (const double number : *numbers) {
      pace();
      double a = std::abs(number);
      if (a == divisor || a == 0 || (short_divisor && rounded(a / divisor) * divisor == a))
        continue;
      while (divisor != 0) a = std::exchange(divisor, std::fmod(a, divisor));
      divisor = a;
      if (divisor < least) return std::nullopt;
      short_divisor = std::countr_zero(std::bit_cast<std::uint64_t>(divisor)) >= 31;
    }
  }
  return divisor == 0 ? 1 : divisor;
}

/// The least power of two above x.
double power_above(double x) {
  int exponent = 0;
  std::frexp(std::max(x, std::numeric_limits<double>::denorm_min()), &exponent);
  return std::ldexp(1.0, exponent);
}

}  // namespace

Problem::Problem(Couplings given) : couplings(std::move(given)) {
  choose_quantum();
  round_to_quanta();
  fill_matrices();
}

void Problem::choose_quantum() {
  const Couplings& c = couplings;
  // The linear term counts twice because the kernels' tally adds it to the field.
  double most = 0;
  double total = 0;
  std::size_t degree = 0;
  Buffer<double> sizes = cleared<double>(units());
  c.for_units([&](std::size_t i) {
    double sum = 2 * std::abs(c.linear[i]);
    for (std::size_t e = c.starts[i]; e < c.starts[i + 1]; ++e) sum += std::abs(c.values[e]);
    sizes[i] = sum;
    greatest_cost = std::max(greatest_cost, c.span() * (sum - std::abs(c.linear[i])));
    most = std::max(most, sum);
    total += sum;
    degree = std::max(degree, c.degree(i));
  });
  const std::optional<double> divisor = common_divisor(c, most * 0x1p-29);
  exact = divisor.has_value();
  if (divisor) {
    quantum = *divisor;
    width = most / quantum < 126.5 ? 1 : most / quantum < 32766.5 ? 2 : 4;
    const int bits = 53 - std::countr_zero(std::bit_cast<std::uint64_t>(quantum) | 1ULL << 52);
    countable = width < 4 && total / quantum < std::ldexp(1.0, 52 - bits);
    return;
  }
  // Rounding moves a field by about degree / 4 quanta, while the field itself spreads over about
  // size / sqrt(degree). Their ratio is the share of flips that need a second look, and 16 bits
  // pay while that is below about 1 in 200.
  const double coarse = most / 32000;
  double doubts = 0;
  paced(units(), 1, [&](std::size_t i) {
    const auto terms = static_cast<double>(1 + c.degree(i));
    const double moved = (2 + static_cast<double>(degree) / 4) * coarse;
    doubts += sizes[i] > 0 ? std::min(1.0, moved * std::sqrt(terms) / sizes[i]) : 0;
  });
  width = degree < 1000 && std::isnormal(coarse) && doubts < 5e-3 * static_cast<double>(units())
              ? 2
              : 4;
  quantum = width == 2 ? coarse : power_above(most * 0x1p-29);
}

void Problem::round_to_quanta() {
  const Couplings& c = couplings;
  linear_ = cleared<std::int16_t>(countable ? units() : 0);
  resting = cleared<std::int32_t>(units());
  middles_ = cleared<std::uint32_t>(units());
  steps_ = cleared<std::int32_t>(c.values.size());
  ahead_ = cleared<std::uint64_t>(units());
  double worst = 0;
  int parities = 0;
  c.for_units([&](std::size_t i) {
    double moved = 0;
    std::int32_t size = 0;
    const auto whole = [&](double value) {
      const double quanta = value / quantum;
      moved += std::abs(quanta - rounded(quanta));
      const auto result = static_cast<std::int32_t>(rounded(quanta));
      size += std::abs(result);
      return result;
    };
    resting[i] = whole(c.linear[i]);
    if (countable) linear_[i] = static_cast<std::int16_t>(resting[i]);
    middles_[i] = c.starts[i];
    for (std::size_t e = c.starts[i]; e < c.starts[i + 1]; ++e) {
      const std::int32_t coupling = whole(c.values[e]);
      steps_[e] = c.span() * coupling;
      resting[i] += off_value(c.coding) * coupling;
      middles_[i] += c.neighbours[e] < i ? 1 : 0;
    }
    for (std::size_t e = middles_[i]; e < c.starts[i + 1]; ++e) {
      const std::size_t bytes = (c.neighbours[e] - i) * width;
      if (bytes >= 64) break;
      ahead_[i] |= std::uint64_t{1} << bytes;
    }
    worst = std::max(worst, moved);
    reach = std::max(reach, size);
    parities |= 1 << size % 2;
  });
  parity_shift = c.coding == Coding::bipolar && parities != 3 ? 1 : 0;
  // One quantum more covers the roundings of float64, and temperatures below the least scale.
  margin_ = exact ? 0 : static_cast<float>(worst * 1.001 + 1);
}

void Problem::fill_matrices() {
  const Couplings& c = couplings;
  const std::size_t n = units();
  // A full row pays when it takes fewer 32-byte steps than the unit has neighbours.
  if (static_cast<double>(n * width) < 24 * mean_degree()) {
    stride_ = round_up(n * width, 64) / width;
    rows_ = cleared<std::byte>(n * stride_ * width);
    const auto fill = [&]<class Field>(Field* rows) {
      c.for_units([&](std::size_t i) {
        Field* row = rows + i * stride_;
        for (std::size_t e = c.starts[i]; e < c.starts[i + 1]; ++e) {
          row[c.neighbours[e]] = static_cast<Field>(steps_[e]);
        }
      });
    };
    void* rows = rows_.data();
    width == 1   ? fill(static_cast<std::int8_t*>(rows))
    : width == 2 ? fill(static_cast<std::int16_t*>(rows))
                 : fill(static_cast<std::int32_t*>(rows));
  }
  if (n < 32 || 3 * mean_degree() < static_cast<double>(n)) return;
  upper_ = Matrix<double>::aligned(n, n);
  c.for_units([&](std::size_t i) {
    for (std::size_t e = middles_[i]; e < c.starts[i + 1]; ++e)
      upper_[i][c.neighbours[e]] = c.values[e];
  });
}

kernels::SpinGraph Problem::graph() const {
  return {.units = units(),
          .starts = couplings.starts.data(),
          .neighbours = couplings.neighbours.data(),
          .steps = steps_.data(),
          .ahead = ahead_.data(),
          .linear = linear_.data(),
          .rows = rows_.empty() ? nullptr : rows_.data(),
          .stride = stride_,
          .margin = margin_,
          .off = static_cast<std::int8_t>(off_value(couplings.coding))};
}

double Problem::energy_work() const {
  const auto n = static_cast<double>(units());
  return upper_.rows() > 0 ? n * (n + 16) : n * (16 + 3 * mean_degree());
}

void Problem::energies(const std::int8_t* states, std::size_t rows, double* out) const {
  const Couplings& c = couplings;
  const std::size_t n = units();
  Scratch scratch;
  if (upper_.rows() > 0) {
    // Strips of columns, each as deep as the triangle reaches.
    const std::size_t block = std::min<std::size_t>(rows, energy_rows);
    const std::size_t strip = rows == 1 ? 64 : 32;
    auto* values = scratch.take<double>(block * n);
    auto* fields = scratch.take<double>(block * n);
    Pace pace;
    for (std::size_t first = 0; first < rows; first += block) {
      const std::size_t m = std::min(block, rows - first);
      std::copy_n(states + first * n, m * n, values);
      for (std::size_t j = 0; j < n; j += strip) {
        const std::size_t last = std::min(n, j + strip);
        multiply<double>({.m = m,
                          .n = last - j,
                          .k = last,
                          .a = {values, n},
                          .b = {upper_[0] + j, upper_.stride()},
                          .c = fields + j,
                          .c_row = n,
                          .start = c.linear.data() + j});
        pace(m * last);
      }
      for (std::size_t r = 0; r < m; ++r) {
        out[first + r] = dense<double>().dot(values + r * n, fields + r * n, n) + 0.0;
      }
    }
    return;
  }
  constexpr std::size_t block = kernels::SpinEnergy::most_rows;
  const kernels::SpinEnergy::Triangle triangle{
      n, c.starts.data(), middles_.data(), c.neighbours.data(), c.values.data(), c.linear.data()};
  auto* work = scratch.take<double>(rows > 1 ? block * n : 0);
  const auto stretch = static_cast<std::size_t>(1 + 1e5 / (1 + mean_degree()));
  std::fill_n(out, rows, 0.0);
  Pace pace;
  for (std::size_t first = 0; first < rows; first += block) {
    for (std::size_t unit = 0; unit < n; unit += stretch) {
      pace(std::min(n, stretch) * Pace::elements / stretch);
      kernels::use<kernels::SpinEnergy>().add(triangle, states + first * n,
                                              std::min(block, rows - first), unit,
                                              std::min(n, unit + stretch), out + first, work);
    }
  }
}

}  // namespace widrow::detail
