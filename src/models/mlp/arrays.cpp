// A network's parameters as named arrays, and in files.
#include "models/mlp/mlp.hpp"

namespace widrow::detail {
namespace {

template <class T>
void write_weights(const Layout<T>& layout, T* parameters, std::size_t l, const View& given) {
  const kernels::Layer& layer = layout.layers()[l];
  const std::string name = message("weights.", l);
  expect_shape(given, name, {layer.outputs, layer.inputs});
  Scratch scratch;
  Layout<T>::set_weights(parameters, layer, 0, layer.outputs, values_as<T>(given, name, scratch));
}

template <class T>
void write_biases(const Layout<T>& layout, T* parameters, std::size_t l, const View& given) {
  const kernels::Layer& layer = layout.layers()[l];
  const std::string name = message("biases.", l);
  expect_shape(given, name, {layer.outputs});
  const Buffer<T> biases = buffer_of<T>(given, name);
  if (!layout.network().bias && std::ranges::any_of(biases, [](T b) { return b != 0; })) {
    refuse(name, " is not zero, but this network has bias=False");
  }
  std::ranges::copy(biases, parameters + layer.bias);
}

/// The map that from_weights is given for `side`, "x_" or "y_". It is empty if there is none.
template <class T>
Scaler<T> given_scaler(const Inputs& arrays, std::string_view side, std::size_t columns) {
  const auto any = [&](std::initializer_list<std::string_view> parts) {
    return std::ranges::any_of(parts, [&](auto p) { return bool{arrays.find(message(side, p))}; });
  };
  const auto read = [&](std::string_view part, const Shape& shape) {
    const std::string name = message(side, part);
    expect_shape(arrays.at(name), name, shape);
    return buffer_of<T>(arrays.at(name), name);
  };
  const bool limited = any({"low", "high", "tail"});
  if (!limited && !any({"offset", "factor"})) return {};
  Scaler<T> scaler{read("offset", {columns}), read("factor", {columns})};
  if (!std::ranges::all_of(scaler.factor, [](T f) { return f > 0 && std::isnormal(f); }))
    refuse(side, "factor must be positive");
  if (!limited) return scaler;
  scaler.low = read("low", {columns});
  scaler.high = read("high", {columns});
  scaler.tail = read("tail", Shape{})[0];
  if (scaler.tail < 0 || !std::ranges::equal(scaler.low, scaler.high, std::less_equal{}))
    refuse("x_low must be at most x_high, and x_tail at least 0");
  return scaler;
}

/// Arrays laid out as the parameters are, kept as rows in the users' order.
template <class T>
void persist_like_parameters(Archive& archive, std::string_view name, const Layout<T>& layout,
                             T* arrays, std::size_t count) {
  if (count == 0) return;
  const Shape shape{count, layout.count()};
  Array flat = archive.loading() ? Array(archive.get(name, dtype_of<T>(), 2)) : Array::of<T>(shape);
  archive.require(flat.shape() == shape, name);
  for (std::size_t k = 0; k < count; ++k, arrays += layout.size()) {
    T* row = flat.values<T>().data() + k * layout.count();
    archive.loading() ? layout.write(row, arrays) : layout.read(arrays, row);
  }
  if (!archive.loading()) archive.keep(name, std::move(flat));
}

}  // namespace

template <class T>
void Mlp<T>::from_weights(const Inputs& arrays) {
  if (options.scale) refuse("from_weights takes the weights as they are, so it needs scale=False");
  const View& first = arrays.at("weights.0");
  const View& last = arrays.at(message("weights.", options.hidden.size()));
  expect_matrix(first, "weights.0");
  expect_matrix(last, "the last weights");
  build(first.columns(), last.rows());
  auto unused = std::ranges::count_if(arrays, [](const Input& input) {
    return input.view && input.name.find('.') != std::string_view::npos;  // one of a layer
  });
  for (std::size_t l = 0; l < layout.layers().size(); ++l) {
    write_weights(layout, parameters(), l, arrays.at(message("weights.", l)));
    const View& biases = arrays.find(message("biases.", l));
    if (biases) write_biases(layout, parameters(), l, biases);
    unused -= biases ? 2 : 1;
  }
  if (unused > 0) {
    refuse("a network with ", options.hidden.size(),
           " hidden layers has no array beyond \"weights.", options.hidden.size(),
           "\" and its biases");
  }
  x_scaler = given_scaler<T>(arrays, "x_", first.columns());
  y_scaler = given_scaler<T>(arrays, "y_", last.rows());
  if (y_scaler && options.output != Activation::linear)
    refuse(R"(y_offset and y_factor need output="linear")");
  remove_connections();
  this->adopt_shape(first.columns(), last.rows(), false);
}

template <class T>
Array Mlp<T>::flat_parameters() const {
  Array all = Array::of<T>({layout.count()});
  layout.read(parameters(), all.values<T>().data());
  return all;
}

template <class T>
void Mlp<T>::set_parameters(const View& given) {
  expect_shape(given, "parameters", {layout.count()});
  Scratch scratch;
  layout.write(values_as<T>(given, "parameters", scratch), parameters());
  weights_changed();
}

template <class T>
void Mlp<T>::set_weights(std::size_t layer, const View& given) {
  write_weights(layout, parameters(), layer, given);
  weights_changed();
}

template <class T>
void Mlp<T>::set_biases(std::size_t layer, const View& given) {
  write_biases(layout, parameters(), layer, given);
  weights_changed();
}

template <class T>
void Mlp<T>::persist(Archive& archive) {
  this->persist_shape(archive);
  const std::size_t depth = options.hidden.size() + 1;
  if (archive.loading()) {
    // The file's own arrays must bear out the options before those size anything.
    for (std::size_t l = 0; l < depth; ++l) {
      const Shape shape{l + 1 < depth ? options.hidden[l] : this->outputs,
                        l > 0 ? options.hidden[l - 1] : this->inputs};
      archive.require(archive.get(message("weights.", l), dtype_of<T>(), 2).shape() == shape,
                      "weights");
    }
    build(this->inputs, this->outputs);
    if (archive.has("latest")) latest.resize(layout.size());
  }
  for (std::size_t l = 0; l < depth; ++l) {
    const std::string weights = message("weights.", l);
    const std::string biases = message("biases.", l);
    if (archive.loading()) {
      write_weights(layout, parameters(), l, archive.get(weights, dtype_of<T>(), 2));
      write_biases(layout, parameters(), l, archive.get(biases, dtype_of<T>(), 1));
    } else {
      archive.put(weights, layout.weights(parameters(), l));
      archive.put(biases, layout.biases(parameters(), l));
    }
  }
  persist_like_parameters(archive, "solver.state", layout, state(0),
                          values.size() / layout.size() - 1);
  persist_like_parameters(archive, "latest", layout, latest.data(), latest.size() / layout.size());
  archive("solver.steps", steps);
  if (!free.empty()) {
    if (archive.loading()) masks_in_batches = true;
    if (!archive.loading() || archive.has("solver.masks_in_batches"))
      archive("solver.masks_in_batches", masks_in_batches);
  }
  if (options.solver == Solver::lm) {
    archive("solver.damping", damping);
    archive("solver.decay", evident_decay);
  }
  archive("solver.mutation_factor", mutation_factor);
  archive("basis.input_power", seen.input_power);
  archive("basis.mean_weight", seen.mean_weight);
  if (archive.loading() && archive.has("basis.total_weight")) {  // format versions 1 and 2
    archive("basis.total_weight", seen.size.rows);
    if (!this->report.errors.empty()) seen.error = this->report.errors.back();
  } else {
    archive("seen.presentations", seen.presentations);
    archive("seen.error", seen.error);
    archive("seen.shortfall", seen.shortfall);
  }
  seen.size.persist(archive, "seen.size");
  seen.x.persist(archive, "seen.x", this->inputs);
  seen.y.persist(archive, "seen.y", this->outputs);
  archive("order_stream", order_stream);
  archive("mutation_stream", mutation_stream);
  x_scaler.persist(archive, "x_scale", this->inputs);
  y_scaler.persist(archive, "y_scale", this->outputs);
  seen.drift.persist(archive, "seen.drift", this->inputs);
  archive.require((!seen.x || x_scaler) && (!seen.y || y_scaler), "seen");
  epochs.persist(archive);
}

#define WIDROW_INSTANTIATE(T)                                  \
  template void Mlp<T>::from_weights(const Inputs&);           \
  template Array Mlp<T>::flat_parameters() const;              \
  template void Mlp<T>::set_parameters(const View&);           \
  template void Mlp<T>::set_weights(std::size_t, const View&); \
  template void Mlp<T>::set_biases(std::size_t, const View&);  \
  template void Mlp<T>::persist(Archive&);
WIDROW_INSTANTIATE(float)
WIDROW_INSTANTIATE(double)
#undef WIDROW_INSTANTIATE

}  // namespace widrow::detail
