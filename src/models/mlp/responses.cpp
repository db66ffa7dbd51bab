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

template <class T>
kernels::Query<T> query_of(const Mlp<T>& net, const T* x) {
  return {&net.layout.first(),
          &net.layout.last(),
          net.parameters(),
          net.y_scaler.offset.data(),
          net.y_scaler ? net.y_scaler.factor.data() : nullptr,
          net.x_scaler ? columns_of(x, net.x_scaler)
                       : kernels::Columns<T>{x, nullptr, nullptr, nullptr, nullptr, 0}};
}

/// What `differentiate` needs for so many patterns.
template <class T>
std::size_t jacobian_room(const Layout<T>& layout, std::size_t rows) {
  const std::size_t inputs = layout.first().input_pitch;
  const std::size_t together =
      std::min(rows * layout.last().outputs, kernels::jacobian_rows_together);
  return together * (2 * layout.units() + inputs) + rows * inputs +
         (layout.first().inputs > kernels::jacobian_few_inputs ? product_workspace_size<T> : 0);
}

/// The Jacobians of a query's patterns, from their activations. False if one is not finite.
template <class T>
bool differentiate(const kernels::Query<T>& query, const Scaler<T>& x_scaler,
                   const kernels::Block<T>& units, T* room, T* derivatives) {
  const std::size_t n = query.first->inputs;
  for (std::size_t r = 0; x_scaler && r < units.rows; ++r) {
    for (std::size_t i = 0; i < n; ++i)
      room[r * n + i] = x_scaler.slope(query.x.rows[r * n + i], i);
  }
  return kernels::use<kernels::RowPass<T>>().jacobian(query, units, x_scaler ? room : nullptr,
                                                      room + units.rows * query.first->input_pitch,
                                                      derivatives);
}

/// What one row's units, their slopes and its scaled inputs take.
template <class T>
std::size_t forward_room(const Layout<T>& layout) {
  return 2 * layout.units() + layout.first().input_pitch;
}

/// One row by kernels::RowPass, with its Jacobian unless that is null.
template <class T>
bool answer_in(T* work, const Mlp<T>& net, const T* x, T* y, T* derivatives, bool raw) {
  const kernels::Query<T> query = query_of(net, x);
  if (!kernels::use<kernels::RowPass<T>>().answer(query, raw, work, y)) return false;
  return derivatives == nullptr ||
         differentiate<T>(query, net.x_scaler, {work, 1, 0, work + net.layout.units()},
                          work + forward_room(net.layout), derivatives);
}

template <class T>
[[gnu::noinline]] bool answer_in_scratch(std::size_t size, const Mlp<T>& net, const T* x, T* y,
                                         T* derivatives, bool raw) {
  Scratch scratch;
  return answer_in(scratch.take<T>(size), net, x, y, derivatives, raw);
}

template <class T>
bool answer_one(const Mlp<T>& net, const T* x, T* y, T* derivatives, bool raw) {
  alignas(64) std::array<T, 2048> room;  // NOLINT(*-member-init)
  const std::size_t size =
      forward_room(net.layout) + (derivatives != nullptr ? jacobian_room(net.layout, 1) : 0);
  if (size > room.size()) return answer_in_scratch(size, net, x, y, derivatives, raw);
  return answer_in(room.data(), net, x, y, derivatives, raw);
}

// Each is made in one piece, since calls would be a fifth of a small network's time.

template <class T>
[[gnu::flatten, gnu::noinline]] bool predict_one(const Mlp<T>& net, const T* x, T* y, bool raw) {
  return answer_one<T>(net, x, y, nullptr, raw);
}

template <class T>
[[gnu::flatten, gnu::noinline]] bool differentiate_one(const Mlp<T>& net, const T* x, T* y,
                                                       T& derivatives) {
  return answer_one(net, x, y, &derivatives, false);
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
bool Mlp<T>::answer_row(const Impl::RowCall& call) const {
  const auto* x = static_cast<const T*>(call.x);
  T* y = call.y_size > 0 ? static_cast<T*>(call.y) : nullptr;
  auto* derivatives = static_cast<T*>(call.jacobian);
  if (derivatives == nullptr)
    return call.y_size == this->outputs && predict_one(*this, x, y, false);
  return (y == nullptr || call.y_size == this->outputs) &&
         call.jacobian_size == this->outputs * this->inputs &&
         differentiate_one(*this, x, y, *derivatives);
}

template <class T>
void Mlp<T>::respond(const T* x, T* y, std::size_t rows, bool raw) const {
  if (rows == 1 && predict_one(*this, x, y, raw)) return;
  Scratch scratch;
  mlp<T>().respond(layout.network(), forward(x, rows, scratch), rows, raw, y);
  if (y_scaler) y_scaler.undo(y, rows);
}

template <class T>
void Mlp<T>::jacobian_rows(const T* x, T* y, T* derivatives, std::size_t rows) const {
  Scratch scratch;
  const kernels::Block<T> units = forward(x, rows, scratch);
  mlp<T>().activate(layout.network(), units, rows);
  if (y != nullptr) {
    mlp<T>().respond(layout.network(), units, rows, true, y);
    if (y_scaler) y_scaler.undo(y, rows);
  }
  // The caller checks the results.
  differentiate(query_of(*this, x), x_scaler, units, scratch.take<T>(jacobian_room(layout, rows)),
                derivatives);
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
