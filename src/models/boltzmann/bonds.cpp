#include "models/boltzmann/bonds.hpp"

#include <array>
#include <cmath>
#include <utility>

#include "models/boltzmann/chances.hpp"

namespace widrow::detail {
namespace {

using kernels::bond_group;

/// Calls `body(i, j, coupling)` for i < j, by rows.
template <class Body>
void for_coupled_pairs(const Couplings& c, const Body& body) {
  c.for_units([&](std::size_t i) {
    for (std::size_t e = c.starts[i]; e < c.starts[i + 1]; ++e) {
      if (c.neighbours[e] > i) body(i, c.neighbours[e], c.values[e]);
    }
  });
}

/// The sum of 16-bit terms, in spans short enough for 32 bits, which compilers vectorise.
template <class Term>
std::int64_t sum_of_shorts(std::size_t n, const Term& term) {
  constexpr std::size_t span = 32768;
  std::int64_t total = 0;
  for (std::size_t first = 0; first < n; first += span) {
    std::int32_t sum = 0;
    for (std::size_t i = first, end = std::min(n, first + span); i < end; ++i) {
      sum += static_cast<std::int16_t>(term(i));
    }
    total += sum;
  }
  return total;
}

}  // namespace

// A 0/1 value is (1 + s) / 2.
Buffer<double> fields_on_signs(const Couplings& couplings) {
  const double middle = (1 + off_value(couplings.coding)) / 2.0;
  Buffer<double> fields = cleared<double>(couplings.units());
  couplings.for_units([&](std::size_t i) {
    fields[i] = couplings.field(i, [=](std::size_t /*j*/) { return middle; }) * (1 - middle);
  });
  if (std::ranges::all_of(fields, [](double field) { return field == 0; })) return {};
  return fields;
}

// Each unit takes the sign that its first neighbour asks for, and the others must ask for the same.
bool is_frustrated(const Couplings& c) {
  Buffer<std::int8_t> signs = cleared<std::int8_t>(c.units());
  Buffer<std::uint32_t> waiting;
  Pace pace;
  for (std::uint32_t first = 0; first < c.units(); ++first) {
    if (signs[first] != 0) continue;
    signs[first] = 1;
    waiting.push_back(first);
    while (!waiting.empty()) {
      const std::size_t i = waiting.back();
      waiting.pop_back();
      pace(1 + c.degree(i));
      for (std::size_t e = c.starts[i]; e < c.starts[i + 1]; ++e) {
        const std::uint32_t j = c.neighbours[e];
        const auto asked = static_cast<std::int8_t>(c.values[e] < 0 ? signs[i] : -signs[i]);
        if (signs[j] == -asked) return true;
        if (signs[j] == 0) waiting.push_back(j);
        signs[j] = asked;
      }
    }
  }
  return false;
}

Bonds::Bonds(const Problem& given) : problem(&given), fields(fields_on_signs(given.couplings)) {
  const Couplings& c = given.couplings;
  const std::size_t n = c.units();
  // By offset: first the number of pairs, and then the diagonal's first slot.
  Buffer<std::size_t> diagonals = cleared<std::size_t>(n);
  for_coupled_pairs(c, [&](std::size_t i, std::size_t j, double) { ++diagonals[j - i]; });
  constexpr std::size_t none = ~std::size_t{0};
  std::size_t first_scattered = 0;
  std::size_t scattered = 0;
  for (std::uint32_t offset = 1; offset < n; ++offset) {
    // A pair that is found by its indices costs about four slots of a diagonal.
    const std::size_t length = round_up(n - offset, bond_group);
    if (4 * diagonals[offset] < length) {
      scattered += std::exchange(diagonals[offset], none);
      continue;
    }
    offsets_.push_back(offset);
    diagonals[offset] = std::exchange(first_scattered, first_scattered + length);
  }
  firsts_ = cleared<std::uint32_t>(scattered);
  seconds_ = cleared<std::uint32_t>(scattered);
  strengths_ = cleared<double>(first_scattered + round_up(scattered, bond_group));
  opposed_ = cleared<std::uint64_t>(slots() / bond_group);
  quanta_ = cleared<std::int16_t>(given.countable ? slots() : 0);
  linear_ = cleared<std::int16_t>(given.countable ? n : 0);
  const auto whole = [&](double value) { return static_cast<std::int16_t>(value / given.quantum); };
  std::size_t placed = 0;
  for_coupled_pairs(c, [&](std::size_t i, std::size_t j, double coupling) {
    std::size_t slot = diagonals[j - i] + i;
    if (diagonals[j - i] == none) {
      firsts_[placed] = static_cast<std::uint32_t>(i);
      seconds_[placed] = static_cast<std::uint32_t>(j);
      slot = first_scattered + placed++;
    }
    strengths_[slot] = std::abs(coupling) * c.span() * c.span() / 2;
    if (coupling > 0) opposed_[slot / bond_group] |= std::uint64_t{1} << slot % bond_group;
    if (given.countable) quanta_[slot] = whole(coupling);
  });
  paced(linear_.size(), 1, [&](std::size_t i) { linear_[i] = whole(c.linear[i]); });
}

kernels::BondGraph Bonds::graph() const {
  return {.units = problem->units(),
          .diagonals = offsets_.size(),
          .offsets = offsets_.data(),
          .scattered = firsts_.size(),
          .firsts = firsts_.data(),
          .seconds = seconds_.data(),
          .opposed = opposed_.data()};
}

void Bonds::chances(double temperature, std::uint32_t* out) const {
  paced(slots() / bond_group, bond_group, [&](std::size_t group) {
    const std::size_t first = group * bond_group;
    std::array<double, bond_group> broken{};
    for (std::size_t k = 0; k < bond_group; ++k) {
      broken[k] = in_temperatures(strengths_[first + k], temperature);
    }
    to_chances(broken.data(), bond_group, false);
    for (std::size_t k = 0; k < bond_group; ++k) {
      out[first + k] = static_cast<std::uint32_t>(std::min(0x1p32 * (1 - broken[k]), 0x1p32 - 1));
    }
  });
}

double Bonds::energy(const std::int8_t* values) const {
  const std::size_t n = linear_.size();
  std::int64_t sum =
      sum_of_shorts(n, [=, h = linear_.data()](std::size_t i) { return h[i] * values[i]; });
  const std::int16_t* j = quanta_.data();
  for (const std::size_t offset : offsets_) {
    sum += sum_of_shorts(n - offset,
                         [=](std::size_t i) { return j[i] * values[i] * values[i + offset]; });
    j += round_up(n - offset, bond_group);
  }
  sum += sum_of_shorts(firsts_.size(), [&](std::size_t k) {
    return j[k] * values[firsts_[k]] * values[seconds_[k]];
  });
  return static_cast<double>(sum) * problem->quantum;
}

}  // namespace widrow::detail
