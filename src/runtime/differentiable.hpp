// A supervised model whose outputs have derivatives by its inputs.
#pragma once

#include "runtime/supervised.hpp"

namespace widrow::detail {

template <class T>
class Differentiable : public Supervised<T> {
 public:
  static void declare(Table<Differentiable> table) {
    Supervised<T>::declare(table);
    table.operation("jacobian", {"X"}, &Differentiable::jacobian);
  }

  [[nodiscard]] Shape jacobian_shape(std::size_t rows) const override {
    return this->flat ? Shape{rows, this->inputs} : Shape{rows, this->outputs, this->inputs};
  }

  void value_and_jacobian(const View& x, void* y, void* jacobian) const override {
    const std::size_t n = this->outputs;
    const std::size_t size = n * this->inputs;
    const auto block = [&](const T* patterns, std::size_t first, std::size_t rows) {
      T* values = y != nullptr ? static_cast<T*>(y) + first * n : nullptr;
      T* slopes = static_cast<T*>(jacobian) + first * size;
      jacobian_rows(patterns, values, slopes, rows);
      if (values != nullptr) this->expect_finite(values, first, rows, n);
      this->expect_finite(slopes, first, rows, size);
    };
    for_row_blocks<T>(x, "X", jacobian_work(), block);
  }

  [[nodiscard]] Array jacobian(const Inputs& arrays) const {
    const View& x = this->patterns(arrays);
    Array result = Array::of<T>(jacobian_shape(x.rows()));
    value_and_jacobian(x, nullptr, result.data());
    return result;
  }

 private:
  /// The derivatives (rows, outputs, inputs) and, unless `y` is null, what `predict_rows` gives.
  virtual void jacobian_rows(const T* x, T* y, T* derivatives, std::size_t rows) const = 0;
  /// One pattern's, in multiply-adds.
  [[nodiscard]] virtual double jacobian_work() const = 0;
};

}  // namespace widrow::detail
