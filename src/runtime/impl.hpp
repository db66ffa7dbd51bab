// The base of every model's state. widrow::Model supplies the rest: the floating-point mode,
// threads, the seed, guarding against concurrent change, and files.
#pragma once

#include <widrow/array.hpp>
#include <widrow/training.hpp>

#include <optional>

#include "runtime/archive.hpp"

namespace widrow::detail {

/// One call of fit or partial_fit.
struct TrainingCall {
  /// Exactly so many, or until `tol` or `max_epochs` more.
  std::optional<std::size_t> epochs;
  /// Call after each epoch, with the model in a readable state. True ends the run.
  FunctionRef<bool(const Progress&)> on_epoch;
  /// Whether anyone listens to on_epoch.
  bool watched;
  /// A later part of a call that is run in parts, so the report keeps all its errors.
  bool resumed = false;
};

template <class Model>
class Table;

/// A model also has `static void declare(Table<Model>)`, as runtime/table.hpp describes, and
/// `void configure(const Options&)`, which comes first and again after each change of options.
///
/// Const methods run in many threads at once, so they keep no cache.
class Impl {
 public:
  Impl() = default;
  Impl(const Impl&) = default;
  Impl& operator=(const Impl&) = delete;
  virtual ~Impl() = default;

  virtual void persist(Archive& archive) = 0;

  /// Both fit, on a fresh object, and partial_fit. Check everything before changing anything.
  /// Set `fitted` as soon as the model is valid: if this throws before then, Model goes back to
  /// what it held, and after then it keeps this object.
  virtual void train(const Inputs& data, const TrainingCall& request) = 0;

  // Prediction goes past the table, since a simulation calls it for one row at a time.
  [[nodiscard]] virtual Shape prediction_shape(std::size_t rows) const;
  /// One pattern's prediction, in multiply-adds.
  [[nodiscard]] virtual double row_work() const { return static_cast<double>(inputs); }
  /// `x` has been checked to be (rows, inputs); `y` holds prediction_shape in the model's type.
  virtual void predict(const View& x, void* y) const;
  /// One unchecked row in the model's type, and the room for its answers, counted in values.
  struct RowCall {
    const void* x;
    void* y;
    std::size_t y_size;
    void* jacobian = nullptr;  ///< Null for a prediction, whose `y` alone may overlap `x`.
    std::size_t jacobian_size = 0;
  };
  /// A shorter way to `predict` or `value_and_jacobian`, outside any CallScope. False, with `x`
  /// untouched, leaves the row to them.
  [[nodiscard]] virtual bool answer_row(const RowCall& /*call*/) const { return false; }
  [[nodiscard]] virtual Shape jacobian_shape(std::size_t rows) const;
  /// As `predict`, for the outputs that the Jacobian is of. `y` may be null.
  virtual void value_and_jacobian(const View& x, void* y, void* jacobian) const;
  /// The operation "predict" of a model whose type is T.
  template <class T>
  [[nodiscard]] Array predictions(const Inputs& arrays) const {
    const View& x = patterns(arrays);
    Array y = Array::of<T>(prediction_shape(x.rows()));
    predict(x, y.data());
    return y;
  }

  /// The array "X", with as many columns as this model has inputs, once it is fitted.
  [[nodiscard]] const View& patterns(const Inputs& arrays) const;

  std::string_view kind;
  bool fitted = false;
  std::size_t inputs = 0;
  /// `seed` is set before the first train or from_weights.
  Report report;
};

/// All that a file holds of a fitted model but its precision, which says what `impl` to make.
void persist_fitted(Archive& archive, Impl& impl);

}  // namespace widrow::detail
