// Rows of active units, packed as bits, and the sums over them that fitting needs.
#pragma once

#include <bit>
#include <span>

#include "models/inverse_ising/triangle.hpp"

namespace widrow::detail::inverse_ising {

class States {
 public:
  /// With no unit active.
  States(std::size_t rows, std::size_t units);
  /// From signs (rows, units). Unit i is active where it has the sign active[i].
  States(std::span<const std::int8_t> signs, std::span<const std::int8_t> active);

  [[nodiscard]] std::size_t rows() const { return bits_.size() / words_; }
  [[nodiscard]] std::size_t units() const { return units_; }
  std::uint32_t* operator[](std::size_t row) { return &bits_[row * words_]; }
  const std::uint32_t* operator[](std::size_t row) const { return &bits_[row * words_]; }
  /// The number of its active units.
  [[nodiscard]] std::size_t level(std::size_t row) const;

  void resize(std::size_t rows) { bits_.resize(rows * words_); }
  void append(const States& from, std::size_t row) {
    bits_.insert(bits_.end(), from[row], from[row] + words_);
  }
  /// Drops the rows that are not `wanted`, which is asked of each in turn while it is still there.
  void keep(FunctionRef<bool(std::size_t)> wanted);

  /// The sum over the rows of weights[row] v_i v_j.
  [[nodiscard]] Triangle moments(std::span<const double> weights) const;
  /// The log of each row's weight.
  [[nodiscard]] Buffer<double> log_weights(const Triangle& theta) const;
  /// -sum_i ln P(v_i | the rest) as a mean over the rows, and its gradient.
  double pseudo_loss(const Triangle& theta, Triangle& gradient) const;

 private:
  /// Rows as floats, `pitch()` apart. A last unit is always active, and carries the biases.
  struct Block {
    std::size_t first;
    std::size_t rows;
    const float* values;
    /// As many rows again, for the result.
    float* out;
  };
  using Rows = std::span<const std::size_t>;

  [[nodiscard]] std::size_t pitch() const { return padded<float>(units_ + 1) | padded<float>(1); }
  /// Whether a row's pairs are quicker to visit one by one than in a product of matrices.
  [[nodiscard]] bool sparse(std::size_t row) const { return level(row) <= 6 + units_ / 16; }
  /// Calls `body(place)` for the terms of a Triangle that are 1 in the row. `list` has room for all
  /// the units.
  template <class Body>
  void for_terms(std::size_t row, std::size_t* list, const Body& body) const;
  /// Of rows [begin, end) of `chosen`, or if that is empty of all.
  void for_blocks(Rows chosen, std::size_t begin, std::size_t end,
                  FunctionRef<void(const Block&)> body) const;
  /// The weights with a zero diagonal, and then a row of the biases times `bias_factor`.
  [[nodiscard]] Matrix<float> square(const Triangle& theta, double bias_factor) const;
  void find_fields(const Block& block, const Matrix<float>& weights) const;
  /// The sum over the blocks of values' out, where `fill` writes out.
  [[nodiscard]] Matrix<double> sum_products(Rows chosen,
                                            FunctionRef<void(const Block&)> fill) const;

  std::size_t units_;
  std::size_t words_;
  Buffer<std::uint32_t> bits_;
};

}  // namespace widrow::detail::inverse_ising
