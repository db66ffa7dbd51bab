#include "models/solver/kernels/multispin.hpp"

#include "simd/simd.hpp"

namespace widrow::kernels {
namespace {

using Bits = Vec<std::uint64_t>;
constexpr size_t words = Multispin::words;

WIDROW_INLINE Bits repeated(std::uint32_t mask) {
  return xsimd::bitwise_cast<std::uint64_t>(Vec<std::uint32_t>(mask));
}

/// A full adder: adds a and b to `sum`, and returns the carry.
WIDROW_INLINE Bits add(Bits& sum, Bits a, Bits b) {
  const Bits odd = a ^ b;
  const Bits carry = (a & b) | (sum & odd);
  sum ^= odd;
  return carry;
}

/// A whole number for each read, lowest plane first.
template <size_t size>
struct Counter {
  Bits planes[size];
  Bits overflow = Bits(0);

  WIDROW_INLINE void add_frustrated(const Multispin::Row& row, const Multispin::Bonds* bonds,
                                    const std::uint64_t* spins) {
    const Bits own = load(spins + row.unit * words);
    bonds += row.first;
    for (const auto* end = bonds + (row.bonds + 3) / 4; bonds != end; ++bonds) {
      const auto frustrated = [&](size_t k) {
        return own ^ repeated(bonds->opposed[k]) ^ load(spins + bonds->other[k] * words);
      };
      const Bits twos = add(planes[0], frustrated(0), frustrated(1));
      Bits carry = add(planes[1], twos, add(planes[0], frustrated(2), frustrated(3)));
      WIDROW_UNROLL
      for (size_t p = 2; p < size; ++p) {
        const Bits next = planes[p] & carry;
        planes[p] ^= carry;
        carry = next;
      }
      overflow |= carry;
    }
  }

  /// For a limit below 2^size.
  [[nodiscard]] WIDROW_INLINE Bits exceeds(std::uint32_t limit) const {
    Bits above(0);
    WIDROW_UNROLL
    for (size_t p = 0; p < size; ++p)
      above = (limit >> p & 1) != 0 ? above & planes[p] : above | planes[p];
    return above | overflow;
  }
};

template <size_t size>
WIDROW_INLINE void visit(const Multispin::Row row, const Multispin::Bonds* bonds,
                         const std::uint8_t* allowance, std::uint64_t* spins) {
  for (size_t w = 0; w < words; w += Bits::size) {
    Counter<size> count;
    WIDROW_UNROLL
    for (size_t p = 0; p < size; ++p) {
      count.planes[p] = p < Multispin::allowance_planes
                            ? xsimd::bitwise_cast<std::uint64_t>(
                                  load(allowance + p * Multispin::plane_bytes + 8 * w))
                            : Bits(0);
    }
    count.add_frustrated(row, bonds, spins + w);
    std::uint64_t* own = spins + row.unit * words + w;
    store(own, load(own) ^ count.exceeds(row.bonds / 2));
  }
}

WIDROW_FLAT void sweep(const Multispin::Graph& graph, const std::uint8_t* allowances,
                       std::uint64_t key, std::uint64_t* spins) {
  const Multispin::Bonds* bonds = graph.bonds;
  for (const auto *row = graph.rows, *end = row + graph.count; row != end; ++row) {
    key = key * 6364136223846793005 + 1;  // Knuth's multiplier, whose upper bits are good
    const std::uint8_t* allowance =
        allowances + row->bonds % 2 * Multispin::allowance_planes * Multispin::plane_bytes +
        key / (~std::uint64_t{0} / Multispin::windows + 1);
    if (row->bonds < 2 << 4) {
      visit<4>(*row, bonds, allowance, spins);
    } else if (row->bonds < 2 << 6) {
      visit<6>(*row, bonds, allowance, spins);
    } else {
      visit<Multispin::most_planes>(*row, bonds, allowance, spins);
    }
  }
}

WIDROW_FLAT void tally(const Multispin::Graph& graph, const std::uint64_t* spins,
                       std::uint64_t* planes) {
  for (size_t w = 0; w < words; w += Bits::size) {
    Counter<32> count;
    for (size_t p = 0; p < 32; ++p) count.planes[p] = load(planes + p * words + w);
    for (size_t i = 0; i < graph.count; ++i)
      count.add_frustrated(graph.rows[i], graph.bonds, spins + w);
    for (size_t p = 0; p < 32; ++p) store(planes + p * words + w, count.planes[p]);
  }
}

/// Exchanges the blocks off the diagonal, at each scale.
void transpose(std::uint64_t* lines) {
  std::uint64_t mask = 0xFFFFFFFF;
  for (int step = 32; step > 0; step /= 2, mask ^= mask << step) {
    for (size_t i = 0; i < 64 * words; i += Bits::size) {
      if ((i / words & step) != 0) continue;
      const Bits low = load(lines + i);
      const Bits high = load(lines + i + step * words);
      const Bits change = ((low >> step) ^ high) & Bits(mask);
      store(lines + i, low ^ (change << step));
      store(lines + i + step * words, high ^ change);
    }
  }
}

}  // namespace

WIDROW_KERNEL_TABLE(Multispin) = {.sweep = sweep, .tally = tally, .transpose = transpose};

}  // namespace widrow::kernels
