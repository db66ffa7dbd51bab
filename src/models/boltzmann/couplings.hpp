// The one form that weights, Ising models and QUBOs all take:
// E = sum_i linear_i v_i + sum_{i<j} J_ij v_i v_j, with v in the machine's coding.
#pragma once

#include "data/coding.hpp"
#include "models/boltzmann/options.hpp"
#include "platform/pace.hpp"
#include "runtime/archive.hpp"

namespace widrow::detail {

struct Couplings {
  Coding coding = Coding::binary;
  Buffer<double> linear;
  /// J by rows, both triangles, without zeros and with each row's neighbours ascending.
  Buffer<std::uint32_t> starts{0};
  Buffer<std::uint32_t> neighbours;
  Buffer<double> values;

  [[nodiscard]] std::size_t units() const { return linear.size(); }
  [[nodiscard]] std::size_t degree(std::size_t unit) const {
    return starts[unit + 1] - starts[unit];
  }
  [[nodiscard]] double mean_degree() const {
    return static_cast<double>(values.size()) / static_cast<double>(units());
  }
  /// From off to on, a unit's value rises by this much.
  [[nodiscard]] int span() const { return 1 - off_value(coding); }
  /// Whether no sum of the coefficients can overflow.
  [[nodiscard]] bool summable() const;

  /// Rows are built in order: `add` for each neighbour, then `end_row`.
  void add(std::size_t neighbour, double value) {
    if (value == 0) return;
    neighbours.push_back(static_cast<std::uint32_t>(neighbour));
    values.push_back(value);
  }
  void end_row() { starts.push_back(static_cast<std::uint32_t>(values.size())); }

  /// Calls `body(unit)` for each in turn, open to interruption.
  template <class Body>
  void for_units(const Body& body) const {
    Pace pace;
    for (std::size_t i = 0; i < units(); ++i) {
      pace(1 + degree(i));
      body(i);
    }
  }

  /// linear_i + sum_j J_ij value(j), in the order of j. Switching on costs `span` times this.
  template <class Value>
  [[nodiscard]] double field(std::size_t unit, const Value& value) const {
    double sum = linear[unit];
    for (std::size_t e = starts[unit]; e < starts[unit + 1]; ++e) {
      sum += values[e] * value(neighbours[e]);
    }
    return sum;
  }

  /// Adds to the `fields` of a unit's neighbours what a change of its value gives them.
  void pass_on(std::size_t unit, double change, double* fields) const;

  void save(Archive& archive) const;
  static Couplings load(Archive& archive);

 private:
  void persist(Archive& archive);
};

/// Values in either coding to signs, and signs to values. Both may work in place.
inline void to_signs(const std::int8_t* values, std::size_t n, std::int8_t* signs) {
  std::transform(values, values + n, signs, [](std::int8_t value) { return value > 0 ? 1 : -1; });
}
inline void to_values(const std::int8_t* signs, std::size_t n, Coding coding, std::int8_t* values) {
  const auto off = static_cast<std::int8_t>(off_value(coding));
  std::transform(signs, signs + n, values, [=](std::int8_t sign) { return std::max(sign, off); });
}

/// The arrays "weights" and "thresholds", "J" and "h", or "Q". The matrix is dense, or a list of
/// entries beside "rows" and "columns".
Couplings read_couplings(const Inputs& arrays, const MatrixArguments& given);

}  // namespace widrow::detail
