// A layer of weights on sparse rows, in time that follows their nonzeros.
//
// A scaler maps zeros to a row c, the rest, and so a sparse row to c + s, where s is as sparse as
// that row. The layer keeps W c up to date, and puts off the changes along c, which add up to one
// outer product. So it acts on the scaled rows without ever forming them.
#pragma once

#include <span>

#include "data/scaler.hpp"
#include "data/sparse.hpp"

namespace widrow::detail {

template <class T>
const kernels::Sparse<T>& sparse_kernels() {
  return kernels::use<kernels::Sparse<T>>();
}

/// Asks memory for the start of an array. The processor finds the rest of a long one.
template <class T>
void prefetch(const T* values, std::size_t count) {
  constexpr std::size_t line = 64 / sizeof(T);
  for (std::size_t k = 0; k < std::min(count, 16 * line); k += line) {
    __builtin_prefetch(values + k);
    asm volatile("");  // or GCC takes this function to do nothing, and drops its calls
  }
}

template <class T>
void prefetch(const kernels::SparseRow<T>& row) {
  prefetch(row.indices, row.count);
  prefetch(row.values, row.count);
}

/// The weights to find the sums of so many nonzeros with. Where it repays itself, that is a copy by
/// input, in which a nonzero finds all its weights together. It gives the same bits, but leaves
/// other numbers than 0 in sums beyond the outputs.
template <class T>
kernels::Weights<T> answering(const kernels::Weights<T>& weights, std::size_t inputs,
                              std::size_t nonzeros, Scratch& scratch);

/// What is `taught` is what the weights move along: the values, each times its input's salience.
template <class T>
struct Rest {
  kernels::SparseRow<T> c{};
  const T* taught = nullptr;
  T power = 0;  ///< c . taught
};

template <class T>
struct SparsePattern {
  kernels::SparseRow<T> s;
  const T* taught;
  T along;  ///< c . taught
};

/// Scaled rows, of which some values may be 0.
template <class T>
struct SparsePatterns {
  SparseRows<T> rows{};
  const T* taught = nullptr;
  const T* along = nullptr;  ///< Null if the rest is 0.
  Rest<T> rest{};

  explicit operator bool() const { return static_cast<bool>(rows); }
  SparsePattern<T> operator[](std::size_t row) const {
    return {rows[row], taught + rows.starts[row], along != nullptr ? along[row] : 0};
  }
  /// (c + s) . (their taught values)
  [[nodiscard]] double length(std::size_t row) const;
};

template <class T>
class SparseScaling {
 public:
  /// It borrows its arguments. `salience` is empty for ones.
  SparseScaling(const Scaler<T>& scaler, Scratch& scratch, std::span<const double> salience = {});

  [[nodiscard]] const Rest<T>& rest() const { return rest_; }
  SparsePatterns<T> patterns(const SparseRows<T>& rows, std::size_t count, Scratch& scratch) const;
  /// Calls `body(patterns, first, count)` on checked blocks of the sparse "X", across threads.
  /// `value_work` is the multiply-adds for each nonzero, and `row_work` for each row.
  void for_blocks(const View& x, double value_work, double row_work,
                  FunctionRef<void(const SparsePatterns<T>&, std::size_t, std::size_t)> body) const;

 private:
  SparseRows<T> scaled(const SparseRows<T>& rows, std::size_t count, Scratch& scratch) const;
  const T* taught(const kernels::SparseRow<T>& values, Scratch& scratch) const;

  const Scaler<T>* scaler_;
  std::span<const double> salience_;
  const T* whole_rest_ = nullptr;  ///< Null if the scaler changes nothing.
  /// The columns that s holds in every row, and c leaves out.
  kernels::SparseRow<T> written_{};
  Rest<T> rest_;
};

template <class T>
struct Biases {
  T* values = nullptr;  ///< Null for none.
  std::size_t stride = 1;
  bool learned = false;
};

/// Sums and steps have room for whole cache lines, and steps are 0 beyond the outputs.
template <class T>
class SparseLayer {
 public:
  /// Unless it `answers`, it only gathers steps.
  SparseLayer(const kernels::Weights<T>& weights, const Biases<T>& biases, const Rest<T>& rest,
              Scratch& scratch, bool answers = true);

  [[nodiscard]] const kernels::Weights<T>& weights() const { return weights_; }
  /// Some of its outputs, from a multiple of a cache line. It shares this layer's state.
  [[nodiscard]] SparseLayer part(std::size_t first, std::size_t count) const;

  void sums(const SparsePattern<T>& pattern, T* to) const;
  /// W += steps (c + s)', and likewise the biases.
  void add_steps(const SparsePattern<T>& pattern, const T* steps) const;
  /// Makes the changes that were put off. Until then the weights themselves are not to be read.
  void settle() const;
  /// What stands for those changes, and then W c, as the weights from two more inputs. Null if the
  /// rest is 0.
  [[nodiscard]] T* deferred() const { return pending_; }

 private:
  kernels::Weights<T> weights_;
  Biases<T> biases_;
  Rest<T> rest_;
  T* pending_ = nullptr;
  T* resting_ = nullptr;
};

}  // namespace widrow::detail
