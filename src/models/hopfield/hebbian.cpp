// Hebbian couplings in exact integers. With overlaps m_k = p_k . s, the fields are
// sum_k p_k m_k - K s and the energy is (K N - sum_k m_k^2) / 2, for K patterns of N units.
#include <bit>
#include <numeric>

#include "models/hopfield/couplings.hpp"
#include "platform/pace.hpp"

namespace widrow::detail {
namespace {

/// A larger table leaves the cache, and overlaps are then about as fast.
constexpr std::size_t largest_table = 4096;
/// With fewer patterns than one to so many units, a table does not repay its making.
constexpr std::size_t units_a_pattern = 128;

/// Calls `body(unit, row)` with each row of equation 3.2, across threads.
void for_hebbian_rows(const Patterns& patterns,
                      FunctionRef<void(std::size_t, std::int32_t*)> body) {
  const std::size_t n = patterns.units();
  const Patterns by_unit = patterns.transposed();
  const double row_work = 10 * static_cast<double>(n) * static_cast<double>(by_unit.words() + 2);
  const auto grain = static_cast<std::size_t>(std::clamp(1e8 / row_work, 1.0, 12.0));
  parallel_ranges(n, grain, row_work * static_cast<double>(n),
                  [&](std::size_t begin, std::size_t end) {
                    Scratch scratch;
                    auto* rows = scratch.take<std::int32_t>((end - begin) * n);
                    by_unit.products(by_unit, begin, end - begin, rows);
                    for (std::size_t unit = begin; unit < end; ++unit, rows += n) body(unit, rows);
                  });
}

void energies_from_overlaps(const Patterns& patterns, const std::int8_t* signs, std::size_t count,
                            double* out) {
  const std::size_t k = patterns.count();
  Scratch scratch;
  auto* overlaps = scratch.take<std::int32_t>(count * k);
  patterns.products(signs, count, overlaps);
  for (std::size_t c = 0; c < count; ++c, overlaps += k) {
    double sum = static_cast<double>(k) * static_cast<double>(patterns.units());
    for (std::size_t j = 0; j < k; ++j) sum -= static_cast<double>(overlaps[j]) * overlaps[j];
    out[c] = sum / 2;
  }
}

template <class Table>
class Hebbian : public CouplingsOn<Table> {
 public:
  explicit Hebbian(const Patterns& stored) : patterns(stored) {
    this->units = stored.units();
    this->thresholds = cleared<double>(this->units);
  }
  void energies(std::int8_t* signs, std::size_t count, double* out) const final {
    energies_from_overlaps(patterns, signs, count, out);
  }

 protected:
  Patterns patterns;
};

/// Weights of type W and fields of type F.
template <class W, class F>
class TabledHebbian final : public Hebbian<kernels::WeightTable<W, F>> {
 public:
  explicit TabledHebbian(const Patterns& stored)
      : Hebbian<kernels::WeightTable<W, F>>(stored),
        weights_(stored.units(), padded<F>(stored.units())) {
    const std::size_t n = stored.units();
    const std::size_t k = stored.count();
    for_hebbian_rows(stored, [&](std::size_t unit, std::int32_t* row) {
      if (!fits_) return;
      row[unit] = 0;
      if (!kernels::use<kernels::Narrow<W, F>>().row(row, n, weights_[unit])) fits_ = false;
    });
    if (!fits_) return;
    constexpr std::size_t line = padded<F>(1);
    Buffer<F> row(padded<F>(n));
    strips_.resize(row.size() * k);
    for (std::size_t j = 0; j < k; ++j) {
      stored.expand(j, 1, row.data(), 0);
      for (std::size_t i = 0; i < n; i += line)
        std::copy_n(&row[i], line, &strips_[i * k + j * line]);
    }
    this->kept_bytes = row.size() * sizeof(F);
    this->batch = 16;
    this->sweep_work = static_cast<double>(n * (800 + k)) / 8;
    this->table = {weights_.data(), n, weights_.stride()};
  }

  /// Whether W holds every weight, and F every field that any state can have.
  [[nodiscard]] bool fits() const { return fits_; }

  void start(const std::int8_t* signs, std::size_t count, std::byte* kept) const override {
    Scratch scratch;
    auto* overlaps = scratch.take<std::int32_t>(count * this->patterns.count());
    this->patterns.products(signs, count, overlaps);
    kernels::use<kernels::Spread<F>>().fields(strips_.data(), this->patterns.count(), this->units,
                                              overlaps, signs, count, reinterpret_cast<F*>(kept));
  }

  [[nodiscard]] double energy(Walker walker) const override {
    return 0.5 * static_cast<double>(-kernels::use<kernels::Spread<F>>().support(
                     walker.signs, static_cast<const F*>(walker.kept), this->units));
  }

  void weight_row(std::size_t unit, double* out) const override {
    std::copy_n(weights_[unit], this->units, out);
  }

 private:
  Matrix<W> weights_;
  Buffer<F> strips_;
  std::atomic<bool> fits_ = true;
};

/// Two bits for each unit of each pattern, and nothing that grows as N^2.
class ImplicitHebbian final : public Hebbian<kernels::PatternTable> {
 public:
  explicit ImplicitHebbian(const Patterns& stored)
      : Hebbian(stored), by_unit_(stored.transposed()) {
    table = {by_unit_.bits(0), units, stored.count(), by_unit_.words(),
             static_cast<std::size_t>(std::bit_width(units))};
    kept_bytes = padded<std::byte>(8 * (1 + table.planes * table.words));
    sweep_work = static_cast<double>(units * (100 + 10 * table.planes * table.words));
  }

  void start(const std::int8_t* signs, std::size_t count, std::byte* kept) const override {
    Scratch scratch;
    auto* overlaps = scratch.take<std::int32_t>(count * table.patterns);
    patterns.products(signs, count, overlaps);
    std::fill_n(kept, count * kept_bytes, std::byte{});
    for (; count > 0; --count, kept += kept_bytes, overlaps += table.patterns) {
      auto* words = reinterpret_cast<std::uint64_t*>(kept);
      for (std::size_t k = 0; k < table.patterns; ++k) {
        const std::uint64_t distance = (units - overlaps[k]) / 2;
        words[0] += distance;
        for (std::size_t b = 0; b < table.planes; ++b) {
          words[1 + b * table.words + k / 64] |= (distance >> b & 1) << k % 64;
        }
      }
    }
  }

  [[nodiscard]] double energy(Walker walker) const override {
    double result = 0;
    energies(walker.signs, 1, &result);
    return result;
  }

  void weight_row(std::size_t unit, double* out) const override {
    Scratch scratch;
    auto* row = scratch.take<std::int32_t>(units);
    by_unit_.products(by_unit_, unit, 1, row);
    std::copy_n(row, units, out);
    out[unit] = 0;
  }

  void flag_unstable(const Patterns& stored, std::uint8_t* flags) const override {
    for (std::size_t first = 0; first < table.patterns; first += group) {
      flag_group(stored, first, std::min(group, table.patterns - first), flags + first);
    }
  }

 private:
  static constexpr std::size_t group = 1024;

  /// The fields of many patterns at once are a matrix product, several times faster than
  /// counting bits. A pattern is surely stable if its overlaps with the others sum to N - K or
  /// less.
  void flag_group(const Patterns& stored, std::size_t first, std::size_t count,
                  std::uint8_t* flags) const {
    const std::size_t k = table.patterns;
    Matrix<std::int32_t> overlaps(count, k);
    parallel_ranges(count, 4, 10 * static_cast<double>(overlaps.size() * stored.words()),
                    [&](std::size_t begin, std::size_t end) {
                      stored.products(stored, first + begin, end - begin, overlaps[begin]);
                    });
    double largest = 0;
    Pace pace;
    for (std::size_t c = 0; c < count; ++c, pace(k)) {
      largest =
          std::max(largest, std::transform_reduce(overlaps[c], overlaps[c] + k, 0.0, std::plus{},
                                                  [](std::int32_t m) { return std::abs(m); }));
    }
    std::fill_n(flags, count, 0);
    if (largest + static_cast<double>(k) <= 2 * static_cast<double>(units)) return;
    largest < 0x1p24 ? flag_by_product<float>(overlaps, first, flags)
                     : flag_by_product<double>(overlaps, first, flags);
  }

  template <class T>
  void flag_by_product(const Matrix<std::int32_t>& overlaps, std::size_t first,
                       std::uint8_t* flags) const {
    const std::size_t count = overlaps.rows();
    const std::size_t k = table.patterns;
    Matrix<T> factors(k, count);
    parallel_ranges(
        k, 16, 30 * static_cast<double>(factors.size()), [&](std::size_t begin, std::size_t end) {
          convert(slice_rows(overlaps.transposed_view(), begin, end - begin), factors[begin]);
        });
    const double work = static_cast<double>(units) * static_cast<double>(factors.size());
    parallel_ranges(units, 240, work, [&](std::size_t begin, std::size_t end) {
      const std::size_t rows = end - begin;
      Scratch scratch;
      T* signs = scratch.take<T>(rows * k);
      T* sums = scratch.take<T>(rows * count);
      by_unit_.expand(begin, rows, signs, k);
      multiply_parallel<T>({rows, count, k, {signs, k}, {factors.data(), count}, sums, count});
      T* least = scratch.take<T>(count);
      std::fill_n(least, count, static_cast<T>(k));
      for (std::size_t i = 0; i < rows; ++i) {
        for (std::size_t c = 0; c < count; ++c) {
          least[c] = std::min(least[c], sums[i * count + c] * signs[i * k + first + c]);
        }
      }
      for (std::size_t c = 0; c < count; ++c) {
        if (least[c] < static_cast<T>(k)) __atomic_store_n(flags + c, 1, __ATOMIC_RELAXED);
      }
    });
  }

  Patterns by_unit_;
};

template <class T>
SharedCouplings dense_hebbian(const Patterns& patterns, bool literal) {
  Matrix<T> weights = square_of_zeros<T>(patterns.units());
  for_hebbian_rows(patterns, [&](std::size_t unit, std::int32_t* row) {
    if (!literal) row[unit] = 0;
    std::copy_n(row, patterns.units(), weights[unit]);
  });
  return dense_couplings(std::move(weights), {}, literal);
}

}  // namespace

SharedCouplings hebbian_couplings(const Patterns& patterns, bool literal) {
  const std::size_t n = patterns.units();
  const std::size_t k = patterns.count();
  if (literal || k > n) {  // overlaps pay only while they are fewer than the units
    return k >> 24 == 0 ? dense_hebbian<float>(patterns, literal)
                        : dense_hebbian<double>(patterns, literal);
  }
  if (n > largest_table || n > units_a_pattern * k)
    return std::make_shared<ImplicitHebbian>(patterns);
  if (auto narrow = std::make_shared<TabledHebbian<std::int8_t, std::int16_t>>(patterns);
      narrow->fits()) {
    return narrow;
  }
  return std::make_shared<TabledHebbian<std::int16_t, std::int32_t>>(patterns);
}

}  // namespace widrow::detail
