#include "models/mlp/mlp.hpp"

#include <cmath>

#include "models/mlp/trainer.hpp"
#include "platform/pace.hpp"

namespace widrow::detail {
namespace {

using Masks = decltype(MLPOptions::fixed);

/// The streams of one seed. Trainer draws the validation rows from the fourth.
enum : std::uint8_t { weights_index, order_index, mutation_index };

std::size_t state_arrays(const MLPOptions& options) {
  switch (options.solver) {
    case Solver::sgd: return options.momentum > 0 ? 1 : 0;
    case Solver::lbfgs: return 2 * lbfgs_memory;
    case Solver::evolve:
    case Solver::lm: return 0;
    default: return 2;
  }
}

template <class T>
void expect_solvable(const Layout<T>& layout, const MLPOptions& options) {
  // Two matrices of half a gigabyte, and 10^11 multiply-adds for each factorisation.
  constexpr std::size_t most = 8192;
  if (options.solver != Solver::lm || layout.count() <= most) return;
  refuse(R"(solver "lm" holds a matrix of parameters by parameters, so it takes at most )", most,
         "; this network has ", layout.count(),
         R"(. Use solver "adam" or "lbfgs", or fewer hidden units)");
}

/// Sets to zero the places in `array` that the masks mark.
template <class T>
void clear_marked(const Layout<T>& layout, const Masks& masks, std::string_view name, T* array) {
  if (!masks) return;
  if (masks->size() != layout.layers().size()) {
    refuse(name, " must hold a mask or None for each of the ", layout.layers().size(),
           " layers; got ", masks->size());
  }
  for (std::size_t l = 0; l < masks->size(); ++l) {
    const kernels::Layer& layer = layout.layers()[l];
    const std::optional<Connections>& mask = (*masks)[l];
    if (!mask) continue;
    if (mask->size() != layer.outputs ||
        std::ranges::any_of(*mask, [&](const auto& row) { return row.size() != layer.inputs; })) {
      refuse(name, "[", l, "] must have the shape of that layer's weights, ",
             Shape{layer.outputs, layer.inputs});
    }
    for (std::size_t j = 0; j < layer.outputs; ++j) {
      for (std::size_t i = 0; i < layer.inputs; ++i) {
        if ((*mask)[j][i] != 0) array[Layout<T>::place(layer, j, i)] = 0;
      }
    }
  }
}

template <class T>
Buffer<T> free_parameters(const Layout<T>& layout, const MLPOptions& options) {
  if (!options.fixed && !options.removed) return {};
  Buffer<T> free(layout.size(), 1);
  clear_marked(layout, options.fixed, "fixed", free.data());
  clear_marked(layout, options.removed, "removed", free.data());
  return free;
}

/// Nguyen and Widrow's (1990) range for a first layer on scaled inputs: the units tile the data,
/// with units^(1 / inputs) of them along each axis. The evidence smooths a network that starts with
/// too much detail, but takes for noise the detail that it has not yet found.
double tiling_range(const kernels::Layer& layer) {
  const auto inputs = static_cast<double>(layer.inputs);
  return 0.7 * exact_exp(exact_log(static_cast<double>(layer.outputs)) / inputs) /
         std::sqrt(inputs);
}

/// Uniform weights and biases, drawn in the order that users see them.
template <class T>
void draw_parameters(const Layout<T>& layout, const MLPOptions& options, Stream stream, T* array) {
  Pace pace;
  constexpr std::size_t together = 16;  // units, which lie side by side in the array
  for (const kernels::Layer& layer : layout.layers()) {
    const bool tiles = options.solver == Solver::lm && options.scale && layer.units_before == 0;
    const double range = options.init_range.value_or(
        std::max(Layout<T>::initial_range(layer), tiles ? tiling_range(layer) : 0));
    const auto draw = [&stream, range](T* to, std::size_t n) {
      Stream own = stream;  // in registers
      for (std::size_t i = 0; i < n; ++i) to[i] = static_cast<T>(range * (2 * own.uniform() - 1));
      stream = own;
    };
    Scratch scratch;
    T* rows = scratch.take<T>(std::min(together, layer.outputs) * layer.inputs);
    for (std::size_t first = 0; first < layer.outputs; first += together) {
      const std::size_t count = std::min(together, layer.outputs - first);
      pace(count * layer.inputs);
      draw(rows, count * layer.inputs);
      Layout<T>::set_weights(array, layer, first, count, rows);
    }
    if (layout.network().bias) draw(array + layer.bias, layer.outputs);
  }
}

/// A target that never varies has no spread to shrink the first, random responses by, so they
/// would stay as errors in proportion to its size. With zero weights it is met exactly.
template <class T>
void silence_constant_outputs(const Layout<T>& layout, const Examples<T>& examples,
                              const Buffer<T>& means, T* array) {
  const kernels::Layer& layer = layout.last();
  for (std::size_t j = 0; j < means.size(); ++j) {
    const auto varies = [&](std::size_t row) {
      return examples.y_rows().at(row, j) != means[j] &&
             (examples.weights == nullptr || examples.weights[row] > 0);
    };
    std::size_t row = 0;
    while (row < examples.rows && !varies(row)) ++row;
    if (row < examples.rows) continue;
    for (std::size_t i = 0; i < layer.inputs; ++i) array[Layout<T>::place(layer, j, i)] = 0;
    array[layer.bias + j] = 0;
  }
}

}  // namespace

template <class T>
void Mlp<T>::configure(MLPOptions changed) {
  if (!this->fitted) {
    options = std::move(changed);
    return;
  }
  Layout<T> relaid(changed, this->inputs, this->outputs);  // the loss may have changed
  expect_solvable(relaid, changed);
  Buffer<T> freed = free_parameters(relaid, changed);
  const bool restart =
      changed.solver != options.solver || freed != free || changed.removed != options.removed;
  values.resize((1 + state_arrays(changed)) * layout.size());
  layout = std::move(relaid);
  free = std::move(freed);
  masks_in_batches &= !free.empty();
  options = std::move(changed);
  if (restart) weights_changed();
}

template <class T>
void Mlp<T>::admit(const MLPOptions& changed) {
  expect_solvable(layout, changed);
  free_parameters(layout, changed);
  values.reserve((1 + state_arrays(changed)) * layout.size());
}

template <class T>
void Mlp<T>::remove_connections() {
  clear_marked(layout, options.removed, "removed", parameters());
}

template <class T>
void Mlp<T>::weights_changed() {
  remove_connections();
  std::fill(values.begin() + layout.size(), values.end(), 0);
  latest.clear();
  steps = 0;
  seen.shortfall = 0;
}

template <class T>
std::size_t Mlp<T>::storage(const MLPOptions& options, std::size_t n_inputs,
                            std::size_t n_outputs) {
  return (1 + state_arrays(options)) * Layout<T>(options, n_inputs, n_outputs).size();
}

template <class T>
void Mlp<T>::build(std::size_t n_inputs, std::size_t n_outputs) {
  layout = Layout<T>(options, n_inputs, n_outputs);
  expect_solvable(layout, options);
  const std::size_t size = (1 + state_arrays(options)) * layout.size();
  require_memory(static_cast<double>(size * sizeof(T)), "this network, with its solver's state,",
                 R"(use fewer hidden units, float32 data or solver "sgd")");
  values = cleared<T>(size);
  free = free_parameters(layout, options);
  order_stream = Stream(this->report.seed, order_index);
  mutation_stream = Stream(this->report.seed, mutation_index);
}

template <class T>
void Mlp<T>::start(const Examples<T>& examples) {
  build(examples.inputs, examples.outputs);
  draw_parameters(layout, options, Stream(this->report.seed, weights_index), parameters());
  silence_constant_outputs(layout, examples, y_scaler.offset, parameters());
  remove_connections();
  this->adopt_shape(examples.inputs, examples.outputs, examples.flat);
}

template <class T>
void Mlp<T>::train(const Inputs& data, const TrainingCall& request) {
  if (!data.find("X_val") && !data.find("y_val")) return Supervised<T>::train(data, request);
  if (options.validation_fraction > 0)
    refuse("give validation data or validation_fraction, not both");
  Scratch scratch;
  const Examples<T> examples = this->read_examples(data, data.at("y"), scratch);
  const View& x = data.at("X_val");
  expect_width(x, "X_val", examples.inputs, this->kind);
  expect_shape(data.at("y_val"), "y_val",
               examples.flat ? Shape{x.rows()} : Shape{x.rows(), examples.outputs});
  TrainingSet<T> validation(read_pair<T>({"X_val", x}, {"y_val", data.at("y_val")}, scratch));
  validation.expect_reachable(options.output, "y_val");
  teach(examples, &validation.examples, request);
}

template <class T>
void Mlp<T>::learn(const Examples<T>& examples, const TrainingCall& request) {
  teach(examples, nullptr, request);
}

template <class T>
void Mlp<T>::teach(const Examples<T>& examples, const Examples<T>* validation,
                   const TrainingCall& request) {
  TrainingSet<T> set(examples);
  expect_split(options, examples.rows);
  set.expect_reachable(options.output, "y");
  prepare(set, request, validation != nullptr);
  consult(set);
  if (!this->fitted) start(examples);
  run_training(*this, set, validation, request);
}

template <class T>
kernels::Dataset<T> Mlp<T>::dataset(const Examples<T>& examples) const {
  return {columns_of(examples.x, x_scaler), columns_of(examples.y, y_scaler), examples.weights,
          static_cast<T>(1 / seen.mean_weight)};
}

template <class T>
StoppingRule Mlp<T>::stopping(std::size_t rows) const {
  const std::size_t enough =
      options.solver == Solver::lm ? 100 : std::clamp<std::size_t>(1'200'000 / rows, 10, 500);
  return {options.max_epochs.value_or(enough), options.tol, options.patience};
}

#define WIDROW_INSTANTIATE(T)                                                        \
  template void Mlp<T>::configure(MLPOptions);                                       \
  template void Mlp<T>::admit(const MLPOptions&);                                    \
  template void Mlp<T>::remove_connections();                                        \
  template void Mlp<T>::weights_changed();                                           \
  template std::size_t Mlp<T>::storage(const MLPOptions&, std::size_t, std::size_t); \
  template void Mlp<T>::build(std::size_t, std::size_t);                             \
  template void Mlp<T>::start(const Examples<T>&);                                   \
  template void Mlp<T>::train(const Inputs&, const TrainingCall&);                   \
  template void Mlp<T>::learn(const Examples<T>&, const TrainingCall&);              \
  template kernels::Dataset<T> Mlp<T>::dataset(const Examples<T>&) const;            \
  template StoppingRule Mlp<T>::stopping(std::size_t) const;
WIDROW_INSTANTIATE(float)
WIDROW_INSTANTIATE(double)
#undef WIDROW_INSTANTIATE

}  // namespace widrow::detail
