#pragma once

#include "data/scaler.hpp"
#include "models/linear/sparse_layer.hpp"
#include "runtime/archive.hpp"
#include "simd/linear.hpp"

namespace widrow::detail {

/// Adds `offset` to each row of y (rows, n). A sum that started from a large one instead would
/// round at each term.
template <class T>
void add_to_rows(const T* offset, T* y, std::size_t rows, std::size_t n) {
  const T one = 1;
  multiply<T>({rows, n, 1, {&one, 0}, {offset, 0}, y, n, y, n});
}

/// y = W scaler(x) + bias, with W laid out for speed. The layout, and so the order of each sum,
/// follows from the shape alone.
template <class T>
class LinearMap {
 public:
  LinearMap() = default;
  /// Zeros. `units` forces the layout of kernels::Units.
  LinearMap(std::size_t n_inputs, std::size_t n_outputs, bool units = false);
  /// from_weights: "weights" (outputs, inputs) or (inputs), and "bias" if it is given.
  static LinearMap from(const Inputs& arrays, bool units = false);

  [[nodiscard]] std::size_t inputs() const { return inputs_; }
  [[nodiscard]] std::size_t outputs() const { return outputs_; }
  /// `matrix` is (outputs, inputs + 1) if true, otherwise its transpose. The biases come last.
  [[nodiscard]] bool as_units() const { return as_units_; }
  T& bias(std::size_t j) { return as_units_ ? matrix[j][inputs_] : matrix[inputs_][j]; }

  /// On the calling thread.
  void apply(const T* x, T* y, std::size_t rows) const;
  /// `apply` over blocks of the caller's "X", across threads, into `y` unless that is null.
  /// `use(results, first, rows)` must refuse results that are not finite: they vouch for X.
  void apply_to_all(const View& x, T* y, FunctionRef<void(T*, std::size_t, std::size_t)> use) const;
  /// W += d' scaler(x) for d (rows, outputs), and the same with an input of 1 if `with_bias`.
  void add_outer(const T* x, const T* d, std::size_t rows, bool with_bias);

  /// Its weights, for sparse patterns that have been through its scaler.
  SparseLayer<T> sparse_layer(const Rest<T>& rest, bool learns_bias, Scratch& scratch,
                              bool answers = true) {
    return {{matrix.data(), outputs_, matrix.stride(), as_units_},
            {&bias(0), as_units_ ? matrix.stride() : 1, learns_bias},
            rest,
            scratch,
            answers};
  }

  /// The same for the sums alone, of patterns with so many nonzeros in all.
  SparseLayer<T> answering_layer(const Rest<T>& rest, std::size_t nonzeros, Scratch& scratch) const;

  /// Copy the first `columns` of [W, bias] from and to rows that lie `stride` apart.
  template <class U>
  void read(U* to, std::size_t stride, std::size_t columns) const;
  /// Only writing to a `fresh` map, which no model holds yet, can be interrupted.
  template <class U>
  void write(const U* from, std::size_t stride, std::size_t columns, bool fresh = false);

  /// Rewrites `weights`, laid out as `matrix` is, to give the same sums from rescaled columns.
  void carry(const Buffer<Rescaling>& columns, Matrix<T>& weights) const;

  /// The weights (outputs, inputs) and the biases (outputs), in the caller's units: the scaler's
  /// offsets and factors are folded in.
  enum class Part : std::uint8_t { weights, bias };
  [[nodiscard]] Array get(Part part) const;
  void set(Part part, const View& values);

  void persist(Archive& archive, std::size_t n_inputs, std::size_t n_outputs, bool units = false);

  Matrix<T> matrix;
  Scaler<T> scaler;

 private:
  [[nodiscard]] kernels::Patterns<T> patterns(const T* x, std::size_t rows) const;
  /// For the layout that is not units, and x that is already scaled.
  void product(kernels::Strided<T> x, T* y, std::size_t rows) const;
  /// `apply` for x with its columns `stride` apart.
  void apply_to_columns(const T* x, std::size_t stride, T* y, std::size_t rows) const;
  [[nodiscard]] Matrix<double> folded() const;

  std::size_t inputs_ = 0;
  std::size_t outputs_ = 0;
  bool as_units_ = true;
};

}  // namespace widrow::detail
