// How much data a model has learned from, however often and in whatever batches it was shown.
#pragma once

#include <widrow/array.hpp>

#include <algorithm>
#include <array>
#include <cstdint>
#include <string_view>

#include "data/weighted_rows.hpp"
#include "platform/memory.hpp"

namespace widrow::detail {

/// A HyperLogLog sketch of a set of examples. Each register holds the most leading zeros, plus
/// one, among the hashes that fell to it. So many count to within 9%.
using Registers = std::array<std::uint8_t, 128>;

struct BatchSize {
  /// Of the examples with inputs `x` and targets `y` (x.rows, outputs).
  template <class T>
  BatchSize(const WeightedRows<T>& x, const T* y, std::size_t outputs)
      : BatchSize(x, WeightedRows<T>{y, x.rows, outputs, nullptr}) {}
  /// The same whether they are dense or sparse.
  template <class T>
  BatchSize(const WeightedRows<T>& x, const WeightedRows<T>& y);

  Registers registers{};
  std::size_t weighty_rows = 0;
  double weight = 0;

  /// Weights count as repeats. But those that are shares must not pass for a tiny sample.
  [[nodiscard]] double rows() const { return std::max(weight, static_cast<double>(weighty_rows)); }
};

class SampleSize {
 public:
  /// The distinct examples so far, by weight, and no fewer than the largest batch had rows. It is
  /// exact while there has been only one batch.
  double rows = 0;

  /// Counts what is new in the batch, and returns the share of `rows` that it makes up. That is 0
  /// for a batch that has been added before. It is also 0 for most small batches of a long stream:
  /// the few that move the sketch stand for the others. A batch `known_new` counts at least in
  /// full.
  double add(const BatchSize& batch, bool known_new = false);
  /// The share of the sample that the batch makes up, if it has been added.
  [[nodiscard]] double share_of(const BatchSize& batch) const {
    return batch.rows() / std::max(rows, batch.rows());
  }

  template <class Archive>
  void persist(Archive& archive, std::string_view name) {
    archive.nested(name, [&] {
      if (archive.loading() && !archive.has("rows")) return;
      archive("rows", rows);
      archive.require(rows >= 0, "rows");
      if (!archive.loading())
        return archive.put("registers", View(registers_.data(), {registers_.size()}));
      Buffer<std::uint8_t> stored;
      archive("registers", stored);
      archive.require(stored.size() == registers_.size(), "registers");
      std::ranges::copy(stored, registers_.begin());
    });
  }

 private:
  Registers registers_{};
};

}  // namespace widrow::detail
