#include "data/sample_size.hpp"

#include <bit>
#include <cmath>
#include <cstring>
#include <numbers>

#include "platform/errors.hpp"
#include "platform/pace.hpp"

namespace widrow::detail {
namespace {

constexpr std::size_t register_count = std::tuple_size_v<Registers>;

/// The high half of a product depends on every bit, and the rotation passes that on.
std::uint64_t mixed(std::uint64_t hash, std::uint64_t word) {
  return std::rotl((hash ^ word) * 0x9E3779B97F4A7C15, 29);
}

template <class T>
std::uint64_t hash_of(const T* values, std::size_t n, std::uint64_t hash) {
  using Bits = std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>;
  constexpr std::size_t together = 32 / sizeof(T);
  std::size_t i = 0;
  if (n >= together) {  // four chains, which the processor runs side by side
    std::array<std::uint64_t, 4> chains{1, 2, 3, 4};
    for (std::array<std::uint64_t, 4> words{}; i + together <= n; i += together) {
      std::memcpy(words.data(), values + i, sizeof words);
      chains = {mixed(chains[0], words[0]), mixed(chains[1], words[1]), mixed(chains[2], words[2]),
                mixed(chains[3], words[3])};
    }
    for (const std::uint64_t chain : chains) hash = mixed(mixed(hash, chain), 0);
  }
  for (; i < n; ++i) hash = mixed(hash, std::bit_cast<Bits>(values[i]));
  return hash;
}

/// A long row that is mostly zeros is known by its other values, so that it takes no longer than
/// they do. Any other row is known by all its values, at no more than so many times that cost.
constexpr std::size_t dilution = 32;

template <class T>
std::uint64_t hash_of(const WeightedRows<T>& table, std::size_t row, std::uint64_t hash) {
  const std::size_t few = table.columns < 8 * dilution ? 0 : table.columns / dilution;
  std::size_t count = table.sparse ? table.sparse[row].count : 0;
  for (std::size_t j = 0; !table.sparse && count < few && j < table.columns; j += 64) {
    count += std::count_if(table[row] + j, table[row] + std::min(j + 64, table.columns),
                           [](T value) { return value != 0; });
  }
  if (count < few) {
    table.for_nonzeros(row, [&](std::size_t j, T value) {
      hash = mixed(hash, std::bit_cast<std::uint64_t>(double{value}) + j);
    });
    return mixed(hash, 0);
  }
  if (!table.sparse) return hash_of(table[row], table.columns, hash);
  Scratch scratch;
  return hash_of(table.copy(row, scratch.take<T>(table.columns)), table.columns, hash);
}

/// The last step of SplitMix64.
std::uint64_t finished(std::uint64_t hash) {
  hash = (hash ^ (hash >> 30)) * 0xBF58476D1CE4E5B9;
  hash = (hash ^ (hash >> 27)) * 0x94D049BB133111EB;
  return hash ^ (hash >> 31);
}

/// Ertl's estimator (2017), which holds from one example on and rises with every register.
double distinct(const Registers& registers) {
  constexpr double m = register_count;
  double empty = 0;
  double sum = 0;
  for (const std::uint8_t rank : registers) {
    rank == 0 ? empty += 1 / m : sum += 1 / static_cast<double>(1ULL << rank % 64);
  }
  if (empty == 1) return 0;
  sum += m * empty;
  for (double factor = m; empty > 1e-30; factor *= 2) sum += factor * (empty *= empty);
  return m * m / (2 * std::numbers::ln2 * sum);
}

}  // namespace

template <class T>
BatchSize::BatchSize(const WeightedRows<T>& x, const WeightedRows<T>& y) {
  paced(x.rows, x.width() + y.width(), [&](std::size_t row) {
    if (x.weight(row) == 0) return;
    weight += x.weight(row);
    ++weighty_rows;
    const std::uint64_t hash = finished(hash_of(y, row, hash_of(x, row, 1)));
    std::uint8_t& rank = registers[hash % register_count];
    rank = std::max(rank, static_cast<std::uint8_t>(std::countl_zero(hash | register_count) + 1));
  });
}

double SampleSize::add(const BatchSize& batch, bool known_new) {
  Registers both;
  for (std::size_t k = 0; k < register_count; ++k)
    both[k] = std::max(registers_[k], batch.registers[k]);
  double added = known_new ? batch.rows() : 0;
  if (both != registers_) {
    const double before = distinct(registers_);
    const double each = batch.rows() / static_cast<double>(batch.weighty_rows);
    // An empty sketch cannot tell whether this batch is among the rows counted.
    added = before > 0 ? std::max(added, each * (distinct(both) - before))
                       : std::max(0.0, batch.rows() - rows);
    registers_ = both;
  }
  rows = std::max(rows + added, batch.rows());
  if (!std::isfinite(rows)) refuse("sample_weight is too large for its sum to be held; rescale it");
  return added / rows;
}

template BatchSize::BatchSize(const WeightedRows<float>&, const WeightedRows<float>&);
template BatchSize::BatchSize(const WeightedRows<double>&, const WeightedRows<double>&);

}  // namespace widrow::detail
