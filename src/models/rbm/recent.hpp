// What an RBM keeps of the patterns that it has lately seen.
#pragma once

#include "models/rbm/layers.hpp"
#include "runtime/epochs.hpp"

namespace widrow::detail {

/// The running means of both layers, on which steps are centred, and the hidden states of some
/// patterns, from which samples start.
template <class T>
class Recent {
 public:
  /// The means start as those that the biases alone give.
  explicit Recent(const Layers<T>& layers);

  /// From the first `rows` terms, which hold patterns and their hidden units' chances.
  void note(const Contrasts<T>& terms, std::size_t rows);

  [[nodiscard]] const T* visible_means() const { return means_.data(); }
  [[nodiscard]] const T* hidden_means() const { return &means_[visible_]; }
  /// Turns plain terms into the step of a machine whose units have their means taken off (Montavon
  /// and Mueller 2012), at the cost of one more row. Those of h must be centred and scaled already.
  void centre(const Contrasts<T>& terms, std::size_t rows) const;

  [[nodiscard]] bool any() const { return codes_[0] > 0; }
  /// Writes one of the hidden states, chosen at random.
  void recall(Stream& stream, T* hidden) const;

  /// All that `note` changes.
  [[nodiscard]] Variable means() { return {means_.data(), means_.size()}; }
  [[nodiscard]] Variable codes() { return {codes_.data(), codes_.size()}; }
  void persist(Archive& archive);

 private:
  /// Starts that are drawn from so many have the means of all to 1 / 32 of a deviation.
  static constexpr std::uint32_t capacity = 1024;

  [[nodiscard]] std::size_t words() const { return (hidden_ + 31) / 32; }
  [[nodiscard]] std::size_t place(std::size_t slot) const { return 1 + slot * words(); }

  std::size_t visible_;
  std::size_t hidden_;
  Buffer<T> means_;
  /// A count of the batches, which wraps from twice the capacity to once, and then a ring of bits.
  Buffer<std::uint32_t> codes_;
};

}  // namespace widrow::detail
