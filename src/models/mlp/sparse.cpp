#include "models/mlp/sparse.hpp"

#include <memory>

#include "platform/pace.hpp"

namespace widrow::detail {

template <class T>
Rows<T> Mlp<T>::rows_for(const Examples<T>& examples, std::span<const std::uint32_t> order,
                         Scratch& scratch) const {
  if (!examples.sparse_x) return {dataset(examples), order};
  const SparseDataset<T> sparse{
      examples.x_rows(), examples.y_rows(),
      SparseScaling<T>(x_scaler, scratch).patterns(examples.sparse_x, examples.rows, scratch)};
  return {dataset(examples), order, std::construct_at(scratch.take<SparseDataset<T>>(1), sparse)};
}

template <class T>
void forward_sparse(const Mlp<T>& net, const View& x, bool hidden_only,
                    FunctionRef<void(kernels::Block<T>, std::size_t, std::size_t)> body) {
  const Layout<T>& layout = net.layout;
  const kernels::Layer& layer = layout.first();
  Scratch outer;
  const SparseScaling<T> scaling(net.x_scaler, outer);
  const SparseLayer<T> first_layer = sparse_layer(layout, net.parameters(), scaling.rest(), outer);
  const auto forward = [&](const SparsePatterns<T>& some, std::size_t first, std::size_t rows) {
    Scratch scratch;
    const kernels::Block<T> units{scratch.take<T>(rows * layout.units()), rows, 0,
                                  layout.slopes(rows, scratch)};
    for (std::size_t r = 0; r < rows; ++r)
      first_layer.sums(some[r], units.values + r * layer.pitch);
    kernels::use<kernels::Mlp<T>>().forward(
        layout.network(), layout.layers().size() - (hidden_only ? 1 : 0), net.parameters(), nullptr,
        0, rows, units, product_workspace<T>(scratch));
    body(units, first, rows);
  };
  scaling.for_blocks(x, 4 * static_cast<double>(layer.outputs),
                     net.row_work() - static_cast<double>(layout.first_size()), forward);
}

template <class T>
void Mlp<T>::sparse_blocks(const View& x, bool raw, T* y,
                           typename Supervised<T>::ScoreUse use) const {
  const std::size_t n = this->outputs;
  forward_sparse<T>(
      *this, x, false, [&](kernels::Block<T> units, std::size_t first, std::size_t rows) {
        Scratch scratch;
        T* results = y != nullptr ? y + first * n : scratch.take<T>(rows * n);
        kernels::use<kernels::Mlp<T>>().respond(layout.network(), units, rows, raw, results);
        if (y_scaler) y_scaler.undo(results, rows);
        use(results, first, rows);
      });
}

namespace {

template <class T>
bool first_is_masked(const Mlp<T>& net) {
  const auto end = net.free.begin() + (net.free.empty() ? 0 : net.layout.first_size());
  return std::find(net.free.begin(), end, 0) != end;
}

}  // namespace

template <class T>
bool LazyLayer<T>::suits(const Mlp<T>& net, const SparsePatterns<T>& patterns) {
  // The changes that a rest puts off would reach held weights too.
  return patterns.along == nullptr || !first_is_masked(net);
}

template <class T>
LazyLayer<T>::LazyLayer(Mlp<T>& net, const SparsePatterns<T>& patterns,
                        const kernels::Momentum<T>& rule, std::size_t steps, Scratch& scratch)
    : layer_(&net.layout.first()),
      patterns_(&patterns),
      weights_(sparse_layer(net.layout, net.parameters(), patterns.rest, scratch)),
      coasting_{weights_.weights(), rule.velocity != 0 ? net.parameters() + rule.velocity : nullptr,
                first_is_masked(net) ? net.free.data() : nullptr,
                rule.nesterov ? 1 + rule.inertia : 1},
      room_(scratch.take<T>(layer_->pitch)) {
  if (rule.velocity != 0)
    velocities_ = sparse_layer(net.layout, coasting_.velocities, patterns.rest, scratch);
  if (rule.velocity == 0 && rule.shrink == 0 && coasting_.free == nullptr) return;
  done_ = scratch.take<std::uint32_t>(layer_->inputs);
  std::fill_n(done_, layer_->inputs, 0);
  changes_ = scratch.take<T>(4 * (steps + 1));
  const double inertia = rule.inertia;
  const double shrink = rule.shrink;
  const std::array m{1 - double{coasting_.reach} * shrink,
                     rule.nesterov ? inertia * inertia : inertia, -shrink, inertia};
  std::array power{1.0, 0.0, 0.0, 1.0};
  paced(steps + 1, 4, [&](std::size_t k) {
    const auto [a, b, c, d] = power;
    std::ranges::copy(std::array{a - 1, b, c, d - 1}, changes_ + 4 * k);
    power = {a * m[0] + b * m[2], a * m[1] + b * m[3], c * m[0] + d * m[2], c * m[1] + d * m[3]};
    for (double& factor : power) factor = std::abs(factor) < 1e-20 ? 0 : factor;  // no subnormals
  });
}

template <class T>
void LazyLayer<T>::prefetch_input(std::size_t input) const {
  if (layer_->by_output) return;
  for (const T* values : {static_cast<const T*>(coasting_.weights.values),
                          static_cast<const T*>(coasting_.velocities), coasting_.free}) {
    if (values != nullptr) prefetch(values + input * layer_->stride, layer_->outputs);
  }
}

template <class T>
const SparseLayer<T>& LazyLayer<T>::ready_for(std::span<const std::uint32_t> rows) {
  if (changes_ == nullptr) return weights_;
  // The inputs that are behind are listed first, so that memory can be asked for them in good time.
  struct Behind {
    std::size_t input;
    const T* change;
  };
  std::size_t nonzeros = 0;
  for (const std::uint32_t row : rows) nonzeros += patterns_->rows[row].count;
  Scratch scratch;
  auto* list = scratch.take<Behind>(std::min(nonzeros, layer_->inputs) + 1);
  std::size_t count = 0;
  for (const std::uint32_t row : rows) {
    const kernels::SparseRow<T> own = patterns_->rows[row];
    for (const std::uint32_t input : std::span(own.indices, own.count)) {
      const T* change = overdue(input);
      list[count] = {input, change};
      count += change != changes_ ? 1 : 0;
    }
  }
  const auto coast = sparse_kernels<T>().coast;
  for (std::size_t k = 0; k < count; ++k) {
    prefetch_input(list[std::min(k + 4, count - 1)].input);
    coast(coasting_, list[k].input, list[k].change, 0, nullptr);
  }
  return weights_;
}

template <class T>
void LazyLayer<T>::step(std::span<const std::uint32_t> rows, const T* signals) {
  const std::size_t pitch = layer_->pitch;
  const auto coast = sparse_kernels<T>().coast;
  ++now_;
  for (std::size_t k = 0; changes_ != nullptr && weights_.deferred() != nullptr && k < 2; ++k) {
    coast({{weights_.deferred(), layer_->outputs, pitch, false},
           velocities_ ? velocities_->deferred() : nullptr,
           nullptr,
           1},
          k, changes_ + 4, 0, nullptr);
  }
  for (const std::uint32_t row : rows) {
    SparsePattern<T> pattern = (*patterns_)[row];
    // Weights that coast take their steps in the same pass, which leaves the layers only the rest.
    const kernels::SparseRow<T> own = pattern.s;
    for (std::size_t k = 0; changes_ != nullptr && k < own.count; ++k) {
      prefetch_input(own.indices[std::min(k + 4, own.count - 1)]);
      coast(coasting_, own.indices[k], overdue(own.indices[k]), pattern.taught[k], signals);
    }
    if (changes_ != nullptr) pattern.s.count = 0;
    for (std::size_t j = 0; j < pitch; ++j) room_[j] = coasting_.reach * signals[j];
    weights_.add_steps(pattern, room_);
    if (velocities_) velocities_->add_steps(pattern, signals);
    signals += pitch;
  }
}

template <class T>
void LazyLayer<T>::finish() {
  paced(changes_ != nullptr ? layer_->inputs : 0, layer_->outputs, [this](std::size_t input) {
    sparse_kernels<T>().coast(coasting_, input, overdue(input), 0, nullptr);
  });
  weights_.settle();
  if (velocities_) velocities_->settle();
}

#define WIDROW_INSTANTIATE(T)                                                                     \
  template Rows<T> Mlp<T>::rows_for(const Examples<T>&, std::span<const std::uint32_t>, Scratch&) \
      const;                                                                                      \
  template void forward_sparse(const Mlp<T>&, const View&, bool,                                  \
                               FunctionRef<void(kernels::Block<T>, std::size_t, std::size_t)>);   \
  template void Mlp<T>::sparse_blocks(const View&, bool, std::add_pointer_t<T>,                   \
                                      Supervised<T>::ScoreUse) const;                             \
  template class LazyLayer<T>;
WIDROW_INSTANTIATE(float)
WIDROW_INSTANTIATE(double)
#undef WIDROW_INSTANTIATE

}  // namespace widrow::detail
