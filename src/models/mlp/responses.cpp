// What a fitted network computes from inputs.
#include <cmath>

#include "models/mlp/kernels/row_pass.hpp"
#include "models/mlp/mlp.hpp"
#include "models/mlp/solvers.hpp"

namespace widrow::detail {
namespace {

template <class T>
const kernels::Mlp<T>& mlp() {
  return kernels::use<kernels::Mlp<T>>();
}

template <class T>
const T* rows_of(kernels::Block<T> block, const kernels::Layer& layer) {
  return block.values + block.rows * layer.units_before;
}

}  // namespace

template <class T>
double Mlp<T>::row_work() const {
  constexpr std::size_t activation_work = 16;
  return static_cast<double>(layout.size() + activation_work * layout.units());
}

template <class T>
kernels::Block<T> Mlp<T>::forward(const T* x, std::size_t rows, Scratch& scratch,
                                  bool hidden_only) const {
  const kernels::Layer& first = layout.first();
  const bool gathered = x_scaler || first.by_output;
  const std::size_t x_row = gathered ? first.input_pitch : first.inputs;
  const std::size_t work = rows > 1 ? product_workspace_size<T> : 0;
  T* const room = scratch.take<T>(work + rows * (layout.units() + (gathered ? x_row : 0)));
  const kernels::Block<T> units{room + work, rows, 0, layout.slopes(rows, scratch)};
  if (gathered) {
    T* scaled = units.values + rows * layout.units();
    mlp<T>().gather(first, columns_of(x, x_scaler), nullptr, rows, scaled);
    x = scaled;
  }
  const std::size_t layers = layout.layers().size() - (hidden_only ? 1 : 0);
  mlp<T>().forward(layout.network(), layers, parameters(), x, x_row, rows, units, room);
  return units;
}

template <class T>
bool Mlp<T>::answer(const T* x, T* y, T* derivatives, bool raw) const {
  constexpr std::size_t on_stack = 2048;
  const auto& pass = kernels::use<kernels::RowPass<T>>();
  const std::size_t row = layout.units() + layout.first().input_pitch;
  const auto run = [&](T* work) {
    if (!pass.answer(layout.network(), parameters(), columns_of(x, x_scaler),
                     columns_of<T>(nullptr, y_scaler), raw, work, y)) {
      return false;
    }
    if (derivatives != nullptr)
      pass.jacobian(layout.network(), parameters(), work, work + 2 * row, derivatives);
    return true;
  };
  const std::size_t size = row * (derivatives != nullptr ? 2 + kernels::row_pass_outputs : 2);
  if (size <= on_stack) {
    alignas(64) std::array<T, on_stack> room;  // NOLINT(*-member-init)
    return run(room.data());
  }
  Scratch scratch;
  return run(scratch.take<T>(size));
}

template <class T>
bool Mlp<T>::answer_row(const Impl::RowCall& call) const {
  const auto* x = static_cast<const T*>(call.x);
  T* y = call.y_size > 0 ? static_cast<T*>(call.y) : nullptr;
  auto* derivatives = static_cast<T*>(call.jacobian);
  if (derivatives == nullptr) return call.y_size == this->outputs && answer(x, y, nullptr, false);
  if ((y != nullptr && call.y_size != this->outputs) ||
      call.jacobian_size != this->outputs * this->inputs || !answer(x, y, derivatives, false)) {
    return false;
  }
  unscale_jacobian(x, derivatives, 1);
  return dense<T>().all_finite(derivatives, call.jacobian_size);
}

template <class T>
void Mlp<T>::respond(const T* x, T* y, std::size_t rows, bool raw) const {
  if (rows == 1 && answer(x, y, nullptr, raw)) return;
  Scratch scratch;
  mlp<T>().respond(layout.network(), forward(x, rows, scratch), rows, raw, y);
  if (y_scaler) y_scaler.undo(y, rows);
}

template <class T>
void Mlp<T>::block_jacobian(const T* x, T* y, T* derivatives, std::size_t rows) const {
  const kernels::Layer& first = layout.first();
  const std::size_t count = rows * this->outputs;
  Scratch scratch;
  const kernels::Block<T> units = forward(x, rows, scratch);
  const kernels::Block<T> signals{scratch.take<T>(count * layout.units()), count};
  T* work = product_workspace<T>(scratch);
  mlp<T>().seed(layout.network(), units, rows, signals);
  if (y != nullptr) {
    mlp<T>().respond(layout.network(), units, rows, true, y);  // `seed` has activated the sums
    if (y_scaler) y_scaler.undo(y, rows);
  }
  mlp<T>().backward(layout.network(), parameters(), units, rows, this->outputs, signals, work);
  const T* w = parameters() + first.weights;
  dense<T>().multiply({count,
                       first.inputs,
                       first.outputs,
                       {signals.values, first.pitch},
                       first.by_output ? kernels::Strided<T>{w, first.stride}
                                       : kernels::Strided<T>{w, 1, first.stride},
                       derivatives,
                       first.inputs},
                      work);
}

template <class T>
void Mlp<T>::jacobian_rows(const T* x, T* y, T* derivatives, std::size_t rows) const {
  if (rows > 1 || !answer(x, y, derivatives, false)) block_jacobian(x, y, derivatives, rows);
  unscale_jacobian(x, derivatives, rows);
}

template <class T>
void Mlp<T>::unscale_jacobian(const T* x, T* derivatives, std::size_t rows) const {
  if (!x_scaler && !y_scaler) return;
  const std::size_t n = this->inputs;
  for (; rows > 0; --rows, x += n) {
    for (std::size_t k = 0; k < this->outputs; ++k, derivatives += n) {
      const T spread = y_scaler ? 1 / y_scaler.factor[k] : 1;
      for (std::size_t i = 0; i < n; ++i)
        derivatives[i] *= x_scaler ? x_scaler.slope(x[i], i) * spread : spread;
    }
  }
}

template <class T>
Results Mlp<T>::hidden_activations(const Inputs& arrays) const {
  const View& x = this->patterns(arrays);
  Results results;
  std::vector<T*> layers;
  for (std::size_t l = 0; l < options.hidden.size(); ++l) {
    Array array = Array::of<T>({x.rows(), options.hidden[l]});
    layers.push_back(array.values<T>().data());
    results.add(message("layer.", l), std::move(array));
  }
  const auto keep = [&](kernels::Block<T> units, std::size_t first, std::size_t rows) {
    for (std::size_t l = 0; l < layers.size(); ++l) {
      const kernels::Layer& layer = layout.layers()[l];
      T* out = layers[l] + first * layer.outputs;
      for (std::size_t r = 0; r < rows; ++r) {
        std::copy_n(rows_of(units, layer) + r * layer.pitch, layer.outputs,
                    out + r * layer.outputs);
      }
      if (!dense<T>().all_finite(out, rows * layer.outputs))
        refuse("X is so large that hidden activations overflow");
    }
  };
  if (x.sparse()) {
    forward_sparse<T>(*this, x, true, keep);
    return results;
  }
  for_row_blocks<T>(x, "X", row_work(), [&](const T* block, std::size_t first, std::size_t rows) {
    Scratch scratch;
    keep(forward(block, rows, scratch, true), first, rows);
  });
  return results;
}

template <class T>
Results Mlp<T>::loss_and_gradient(const Inputs& arrays) const {
  Scratch scratch;
  TrainingSet<T> set(this->read_examples(arrays, arrays.at("y"), scratch));
  set.expect_reachable(options.output, "y");
  expect_shape(arrays.at("parameters"), "parameters", {layout.count()});
  Buffer<T> point(layout.size());
  Buffer<T> descent(layout.size());
  layout.write(values_as<T>(arrays.at("parameters"), "parameters", scratch), point.data());
  for (std::size_t i = 0; i < free.size(); ++i) point[i] = free[i] != 0 ? point[i] : values[i];
  Buffer<std::uint32_t> order(set.examples.rows);
  std::iota(order.begin(), order.end(), 0U);
  WholeSet<T> whole(*this, rows_for(set.examples, order, scratch), scratch);
  const double loss = whole.descend(point.data(), descent.data()).total;
  for (T& value : descent) value = 0 - value;
  Array gradient = Array::of<T>({layout.count()});
  layout.read(descent.data(), gradient.values<T>().data());
  Results results("loss", Array::scalar(loss));
  results.add("gradient", std::move(gradient));
  return results;
}

/// Looks at the first hidden layer's answer to the first rows.
template <class T>
std::string Mlp<T>::advice(const Examples<T>& examples) const {
  using kernels::Unit;
  const kernels::Layer& layer = layout.first();
  WeightedRows<T> first = examples.x_rows();
  const std::size_t rows = first.rows =
      std::min<std::size_t>({first.rows, 256, 1 + (1 << 22) / first.columns});
  Scratch scratch;
  const T* h = rows_of(forward(expanded(first, scratch).values, rows, scratch), layer);
  const bool bounded =
      layer.unit == Unit::logistic || layer.unit == Unit::tanh || layer.unit == Unit::scaled_tanh;
  const double middle = layer.unit == Unit::logistic ? 0.5 : 0;
  const double reach = layer.unit == Unit::scaled_tanh ? 1.716 : 1 - middle;
  std::size_t idle = 0;
  for (std::size_t r = 0; !options.hidden.empty() && r < rows; ++r, h += layer.pitch) {
    idle += std::count_if(h, h + layer.outputs, [&](T value) {
      return bounded ? std::abs(value - middle) > 0.998 * reach
                     : layer.unit == Unit::relu && value == 0;
    });
  }
  if (idle * 10 < rows * layer.outputs * 9) {
    return message("Allow more epochs or hidden units, ",
                   rate() > 0 ? "change learning_rate, " : "",
                   "or raise tol if the data are noisy");
  }
  return message("The hidden units are ", bounded ? "saturated" : "silent",
                 ", so they hardly learn: try ", options.scale ? "" : "scale=True or ",
                 "a lower learning_rate");
}

#define WIDROW_INSTANTIATE(T)                                               \
  template double Mlp<T>::row_work() const;                                 \
  template void Mlp<T>::respond(const T*, T*, std::size_t, bool) const;     \
  template bool Mlp<T>::answer_row(const Impl::RowCall&) const;             \
  template void Mlp<T>::jacobian_rows(const T*, T*, T*, std::size_t) const; \
  template Results Mlp<T>::hidden_activations(const Inputs&) const;         \
  template Results Mlp<T>::loss_and_gradient(const Inputs&) const;          \
  template std::string Mlp<T>::advice(const Examples<T>&) const;
WIDROW_INSTANTIATE(float)
WIDROW_INSTANTIATE(double)
#undef WIDROW_INSTANTIATE

}  // namespace widrow::detail
