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

  /// The places of the hidden states, in an order that has like ones together.
  [[nodiscard]] Buffer<std::uint32_t> by_likeness() const;
  /// Writes the hidden state that starts this chain, from that `order`. For a random seed each is
  /// as likely as any other, but any run of chains is spread evenly over them.
  void recall(std::span<const std::uint32_t> order, std::uint64_t seed, std::uint64_t chain,
              T* hidden) const;

  /// All that `note` changes.
  [[nodiscard]] Variable means() { return {means_.data(), means_.size()}; }
  [[nodiscard]] Variable codes() { return {codes_.data(), codes_.size()}; }
  void persist(Archive& archive);

 private:
  /// Starts that are drawn from so many have the means of all to 1 / 32 of a deviation.
  static constexpr std::uint32_t capacity = 1024;

  [[nodiscard]] std::size_t words() const { return (hidden_ + 31) / 32; }
  [[nodiscard]] std::size_t place(std::size_t slot) const { return 1 + slot * words(); }
  [[nodiscard]] int distance(std::size_t a, std::size_t b) const;

  std::size_t visible_;
  std::size_t hidden_;
  Buffer<T> means_;
  /// A count of the batches, which wraps from twice the capacity to once, and then a ring of bits.
  Buffer<std::uint32_t> codes_;
};

}  // namespace widrow::detail
