// Finds the squared penalties in a problem's couplings, and takes them out.
//
// With 0/1 units, a penalty on the load L = sum_i a_i x_i couples every two of its members by
// a_i a_j. States are judged by their true energy, so a false find can only waste time.
#pragma once

#include "models/boltzmann/couplings.hpp"

namespace widrow::detail {

/// With so many units on, and as many off, single flips keep a group near its count.
constexpr std::size_t large_group = 16;

struct Penalty {
  struct Member {
    std::uint32_t unit;
    double weight;
  };

  /// Half the squared distance from the load to [low, high].
  [[nodiscard]] double cost(double load) const {
    const double excess = load - std::min(std::max(load, low), high);
    return excess * excess / 2;
  }

  std::vector<Member> members;
  /// For an inequality, the units that do nothing but take up its slack, the heaviest first.
  /// They can make up any load between `low` and `high`, so they need not be searched.
  std::vector<Member> slack{};
  double low = 0;
  double high = 0;
};

struct Constraints {
  static constexpr std::uint32_t none = ~std::uint32_t{0};

  /// Empty unless penalties make up a good part of the couplings.
  static std::optional<Constraints> find(const Couplings& bipolar);

  /// First the inequalities. Then the groups, whose members have equal weights: one-hot and
  /// cardinality penalties. Two groups share at most one unit, as rows and columns do.
  std::vector<Penalty> penalties;
  /// The groups of each unit, or `none`. The first place is filled first.
  Buffer<std::array<std::uint32_t, 2>> groups;
  /// The energy less the penalties, up to a constant, over 0/1 units. Slack units have no terms.
  Couplings objective;
};

/// For each unit, the penalties of which it is a member.
class Memberships {
 public:
  struct Entry {
    std::uint32_t penalty;
    double weight;
  };

  Memberships(std::size_t units, std::span<const Penalty> penalties);

  [[nodiscard]] std::span<const Entry> operator[](std::size_t unit) const {
    return {entries_.data() + starts_[unit], entries_.data() + starts_[unit + 1]};
  }

 private:
  Buffer<std::uint32_t> starts_;
  Buffer<Entry> entries_;
};

/// J_ij, by bisection without branches.
inline double coupling(const Couplings& c, std::size_t i, std::uint32_t j) {
  std::size_t at = c.starts[i];
  std::size_t size = c.degree(i);
  if (size == 0) return 0;
  for (; size > 1; size -= size / 2) at += c.neighbours[at + size / 2] <= j ? size / 2 : 0;
  return c.neighbours[at] == j ? c.values[at] : 0;
}

}  // namespace widrow::detail
