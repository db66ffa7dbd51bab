// Rows of active units, packed as bits, and the sums over them that fitting needs.
#pragma once

#include <bit>
#include <span>

#include "models/inverse_ising/triangle.hpp"

namespace widrow::detail::inverse_ising {

class States {
 public:
  /// With no unit active. The last `hidden` of the units do not count towards a row's level.
  States(std::size_t rows, std::size_t units, std::size_t hidden = 0);
  /// From signs (rows, units). Unit i is active where it has the sign active[i].
  States(std::span<const std::int8_t> signs, std::span<const std::int8_t> active);

  [[nodiscard]] std::size_t rows() const { return bits_.size() / words_; }
  [[nodiscard]] std::size_t units() const { return units_; }
  [[nodiscard]] States without_rows() const { return {0, units_, units_ - visible_}; }
  std::uint32_t* operator[](std::size_t row) { return &bits_[row * words_]; }
  const std::uint32_t* operator[](std::size_t row) const { return &bits_[row * words_]; }
  [[nodiscard]] bool is_active(std::size_t row, std::size_t unit) const {
    return ((*this)[row][unit / 32] >> unit % 32 & 1) != 0;
  }
  /// The number of its active units.
  [[nodiscard]] std::size_t level(std::size_t row) const;
  /// That of its active units' `values`, which the visible ones have.
  [[nodiscard]] double sum(std::size_t row, std::span<const double> values) const;

  void resize(std::size_t rows) { bits_.resize(rows * words_); }
  void append(const States& from, std::size_t row) {
    bits_.insert(bits_.end(), from[row], from[row] + words_);
  }

  /// The number of rows in which both units are active.
  [[nodiscard]] Triangle counts() const;
  /// The visible units' moments in a `machine` (as from `square`) for which these weighted rows
  /// stand. One unit of each pair gives way to its chance of being active, given the rest of the
  /// row (Rao and Blackwell). Among sparse units that is worth tens of times as many rows.
  [[nodiscard]] Triangle moments(const Matrix<float>& machine,
                                 std::span<const double> weights) const;
  /// The same, where each level has the given share and its rows divide that equally.
  [[nodiscard]] Triangle moments_by_level(const Matrix<float>& machine,
                                          Buffer<double> shares) const;
  /// The log of each row's weight, from parameters of the visible units.
  [[nodiscard]] Buffer<double> log_weights(Triangle theta) const;
  /// -sum_i ln P(v_i | the rest) as a mean over the rows, and its gradient. `moments` are the rows'
  /// own.
  double pseudo_loss(const Triangle& theta, const Triangle& moments, Triangle& gradient) const;

  /// The least that a `machine` has, with zeros beyond its units.
  static std::size_t columns(std::size_t units) { return 32 * (units / 32 + 1); }
  /// The couplings with a zero diagonal, and then a row of the biases times `bias_factor`.
  [[nodiscard]] Matrix<float> square(const Triangle& theta, double bias_factor = 1) const;

 private:
  struct Strip;

  /// Writes a row's active units, and returns their number.
  std::size_t list(std::size_t row, std::uint32_t* units) const;
  /// Calls `body(row, place)` for the terms of a Triangle that are 1, in the rows for which that is
  /// quicker than a product. Returns the other rows.
  template <class Body>
  Buffer<std::size_t> for_sparse_terms(const Body& body) const;
  /// Cuts these rows into parts, in order, and each part into strips, across threads.
  void for_strips(std::span<const std::size_t> chosen, FunctionRef<void(const Strip&)> body) const;

  std::size_t units_;
  std::size_t visible_;
  std::size_t words_;
  Buffer<std::uint32_t> bits_;
};

}  // namespace widrow::detail::inverse_ising
