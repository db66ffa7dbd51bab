#pragma once

#include "models/linear/linear_map.hpp"
#include "runtime/scaling.hpp"
#include "runtime/supervised.hpp"

namespace widrow::detail {

/// A model whose scores are a LinearMap of its inputs.
template <class T>
class OneLayer : public Supervised<T> {
 public:
  using Part = typename LinearMap<T>::Part;

  static void declare(Table<OneLayer> table) {
    Supervised<T>::declare(table);
    table.sparse({"X", "y"});
    const auto learned = [&](std::string_view name, Part part) {
      table.array(name, [=](const OneLayer& model) { return model.map_.get(part); })
          .set([=](OneLayer& model, const View& values) { model.set(part, values); });
    };
    learned("weights", Part::weights);
    learned("bias", Part::bias);
    declare_input_map(table, [](const OneLayer& model) -> auto& { return model.map_.scaler; });
  }

  /// Replaces the weights or the biases, and forgets what went with the old ones.
  virtual void set(Part part, const View& values) = 0;

  void score_rows(const T* x, T* y, std::size_t rows) const override { map_.apply(x, y, rows); }
  void score_blocks(const View& x, T* y, typename Supervised<T>::ScoreUse use) const override {
    map_.apply_to_all(x, y, use);
  }
  [[nodiscard]] double row_work() const override { return static_cast<double>(map_.matrix.size()); }

  void predict_rows(const T* x, T* y, std::size_t rows) const override {
    map_.apply(x, y, rows);
    respond(y, rows * this->outputs);
  }
  void predict(const View& x, void* y) const override {
    if (x.rows() == 1 && !x.sparse()) return Supervised<T>::predict(x, y);
    map_.apply_to_all(x, static_cast<T*>(y),
                      [this](T* scores, std::size_t first, std::size_t rows) {
                        this->expect_finite(scores, first, rows, this->outputs);
                        respond(scores, rows * this->outputs);
                      });
  }

 protected:
  LinearMap<T> map_;  ///< The weights that answer.

 private:
  /// Turns scores into outputs. One that is not finite must stay so.
  virtual void respond(T* /*scores*/, std::size_t /*count*/) const {}
};

}  // namespace widrow::detail
