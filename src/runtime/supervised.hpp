// The part of a model that maps rows of inputs to rows of outputs.
#pragma once

#include "data/checks.hpp"
#include "data/weighted_rows.hpp"
#include "runtime/table.hpp"

namespace widrow::detail {

/// Checked training data in the caller's units, alive for as long as the Scratch it was read into.
template <class T>
struct Examples {
  const T* x;
  const T* y;
  const T* weights;  ///< Null for equal weights.
  std::size_t rows;
  std::size_t inputs;
  std::size_t outputs;
  bool flat;  ///< y had one dimension.
  /// In place of `x` and `y`, for a model that declares sparse arrays. Only beside a sparse x is y
  /// sparse.
  SparseRows<T> sparse_x{};
  SparseRows<T> sparse_y{};

  static Examples of(const WeightedRows<T>& x, const WeightedRows<T>& y, bool flat) {
    return {x.values, y.values, x.weights, x.rows, x.columns, y.columns, flat, x.sparse, y.sparse};
  }
  [[nodiscard]] WeightedRows<T> x_rows() const { return {x, rows, inputs, weights, sparse_x}; }
  [[nodiscard]] WeightedRows<T> y_rows() const { return {y, rows, outputs, weights, sparse_y}; }
};

/// Inputs and targets whose shapes have been checked, without weights.
template <class T>
Examples<T> read_pair(const Input& x, const Input& y, Scratch& scratch);

template <class T>
class Supervised : public Impl {
 public:
  using Scalar = T;

  static void declare(Table<Supervised> table) {
    table.fit({"X", "y", "sample_weight"});
    table.operation("predict", {"X"}, &Impl::predictions<T>);
  }

  /// Reads "X", "y" and "sample_weight", then calls `learn`.
  void train(const Inputs& data, const TrainingCall& request) override;
  [[nodiscard]] Shape prediction_shape(std::size_t rows) const override {
    return output_shape(rows);
  }
  void predict(const View& x, void* y) const override;

  /// Impl::train on checked data. Call `adopt_shape` once nothing more can be refused.
  virtual void learn(const Examples<T>& examples, const TrainingCall& request) = 0;
  /// On the calling thread, with memory from a Scratch only. A row's result depends on no other
  /// row.
  virtual void predict_rows(const T* x, T* y, std::size_t rows) const = 0;
  /// What a classifier compares: for one output, above 0 means the second class.
  virtual void score_rows(const T* x, T* y, std::size_t rows) const { predict_rows(x, y, rows); }
  /// `use(scores, first, rows)` gets a block of scores, and refuses any that are not finite.
  using ScoreUse = FunctionRef<void(T*, std::size_t, std::size_t)>;
  /// `score_rows` over blocks of `x`, across threads, into `y` unless that is null.
  virtual void score_blocks(const View& x, T* y, ScoreUse use) const;

  /// The same for a sparse `x`; without `raw`, for `predict_rows`. By default its rows are written
  /// out in full, a block at a time.
  virtual void sparse_blocks(const View& x, bool raw, T* y, ScoreUse use) const;

  /// The scores of the patterns "X".
  [[nodiscard]] Array decision_function(const Inputs& arrays) const;

  std::size_t outputs = 0;
  bool flat = false;

 protected:
  using RowFunction = FunctionRef<void(const T*, T*, std::size_t)>;

  [[nodiscard]] Shape output_shape(std::size_t rows) const {
    return flat ? Shape{rows} : Shape{rows, outputs};
  }
  /// Checks the shapes of X and its targets against each other and against a fitted model.
  void expect_examples(const View& x, const View& y) const;
  /// "X" and the given targets, checked.
  Examples<T> read_examples(const Inputs& data, const View& y, Scratch& scratch) const;
  /// Takes the first data's shape and marks the model fitted.
  void adopt_shape(std::size_t n_inputs, std::size_t n_outputs, bool one_dimension);
  /// `function(x, y, rows)` over blocks of `x`, into an array of `shape`, which starts with the
  /// rows. A result that is not finite is refused.
  [[nodiscard]] Array map_rows(const View& x, const Shape& shape, double work,
                               RowFunction function) const;
  void map_rows(const View& x, T* y, std::size_t width, double work, RowFunction function) const;
  /// Refuses results (rows, width), for the rows of X from `first`, unless all are finite.
  static void expect_finite(const T* y, std::size_t first, std::size_t rows, std::size_t width);
  void persist_shape(Archive& archive);

 private:
  void dense_blocks(const View& x, bool raw, T* y, ScoreUse use) const;
};

}  // namespace widrow::detail
