// Compressed rows: reading the caller's, and holding one's own.
#pragma once

#include <widrow/array.hpp>

#include "data/weighted_rows.hpp"
#include "platform/memory.hpp"

namespace widrow::detail {

/// Rows [first, first + count) of a sparse view, with finite values of type T. Repeated indices are
/// added up. They are the caller's own memory where that will do, and otherwise lie in `scratch`.
template <class T>
SparseRows<T> sparse_rows(const View& view, std::string_view name, std::size_t first,
                          std::size_t count, Scratch& scratch);

/// A matrix or column, in the form that it was given.
template <class T>
WeightedRows<T> rows_of_view(const View& view, std::string_view name, Scratch& scratch);

/// The same rows in the one form or the other, copied to `scratch` unless they have it.
template <class T>
WeightedRows<T> compressed(const WeightedRows<T>& table, Scratch& scratch);
template <class T>
WeightedRows<T> expanded(const WeightedRows<T>& table, Scratch& scratch);

/// Copies of rows, dense or sparse.
template <class T>
class RowStore {
 public:
  RowStore() = default;
  RowStore(std::size_t columns, bool sparse) : starts_(sparse ? 1 : 0), columns_(columns) {}

  template <class U>
  void add(const WeightedRows<U>& table, std::size_t row) {
    ++rows_;
    if (starts_.empty()) {
      values_.resize(rows_ * columns_);
      T* to = values_.data() + (rows_ - 1) * columns_;
      if (!table.sparse) std::copy_n(table[row], columns_, to);
      if (table.sparse) table.for_nonzeros(row, [=](std::size_t j, T value) { to[j] = value; });
      return;
    }
    if (table.sparse) {
      const kernels::SparseRow<U> own = table.sparse[row];
      indices_.insert(indices_.end(), own.indices, own.indices + own.count);
      values_.insert(values_.end(), own.values, own.values + own.count);
    } else {
      table.for_nonzeros(row, [&](std::size_t j, T value) {
        indices_.push_back(static_cast<std::uint32_t>(j));
        values_.push_back(value);
      });
    }
    starts_.push_back(values_.size());
  }

  [[nodiscard]] WeightedRows<T> table(const T* weights = nullptr) const {
    if (starts_.empty()) return {values_.data(), rows_, columns_, weights};
    return {nullptr, rows_, columns_, weights, {starts_.data(), indices_.data(), values_.data()}};
  }

  /// For sparse rows.
  template <class Archive>
  void persist(Archive& archive, std::string_view name, std::size_t columns) {
    archive.nested(name, [&] {
      archive("data", values_);
      archive("indices", indices_);
      archive("indptr", starts_);
      archive.require(sound(columns), "indices");
    });
    if (!archive.loading()) return;
    rows_ = starts_.size() - 1;
    columns_ = columns;
  }

 private:
  [[nodiscard]] bool sound(std::size_t columns) const;

  Buffer<std::size_t> starts_;  ///< Empty for dense rows.
  Buffer<std::uint32_t> indices_;
  Buffer<T> values_;
  std::size_t rows_ = 0;
  std::size_t columns_ = 0;
};

}  // namespace widrow::detail
