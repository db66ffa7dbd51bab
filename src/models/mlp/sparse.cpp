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

template <class T>
bool LazyLayer<T>::suits(const Mlp<T>& net, const SparsePatterns<T>& patterns) {
  // The changes that a rest puts off would reach held weights too.
  const auto masked = net.free.begin() + (net.free.empty() ? 0 : net.layout.first_size());
  return patterns.along == nullptr || std::find(net.free.begin(), masked, 0) == masked;
}

template <class T>
LazyLayer<T>::LazyLayer(Mlp<T>& net, const SparsePatterns<T>& patterns,
                        const kernels::Momentum<T>& rule, std::size_t steps, Scratch& scratch)
    : layer_(&net.layout.first()),
      patterns_(&patterns),
      weights_(sparse_layer(net.layout, net.parameters(), patterns.rest, scratch)),
      reach_(rule.nesterov ? 1 + rule.inertia : 1),
      room_(scratch.take<T>(layer_->pitch)) {
  if (rule.velocity != 0)
    velocities_ =
        sparse_layer(net.layout, net.parameters() + rule.velocity, patterns.rest, scratch);
  if (!net.free.empty()) held_starts_.push_back(0);
  for (std::size_t i = 0; !net.free.empty() && i < layer_->inputs; ++i) {
    for (std::size_t j = 0; j < layer_->outputs; ++j) {
      const std::size_t at = Layout<T>::place(*layer_, j, i);
      if (net.free[at] == 0) held_.emplace_back(at, net.values[at]);
    }
    held_starts_.push_back(static_cast<std::uint32_t>(held_.size()));
  }
  if (rule.velocity == 0 && rule.shrink == 0) return;
  done_ = scratch.take<std::uint32_t>(layer_->inputs);
  std::fill_n(done_, layer_->inputs, 0);
  changes_ = scratch.take<T>(4 * (steps + 1));
  const double inertia = rule.inertia;
  const double shrink = rule.shrink;
  const std::array m{1 - double{reach_} * shrink, rule.nesterov ? inertia * inertia : inertia,
                     -shrink, inertia};
  std::array power{1.0, 0.0, 0.0, 1.0};
  paced(steps + 1, 4, [&](std::size_t k) {
    const auto [a, b, c, d] = power;
    std::ranges::copy(std::array{a - 1, b, c, d - 1}, changes_ + 4 * k);
    power = {a * m[0] + b * m[2], a * m[1] + b * m[3], c * m[0] + d * m[2], c * m[1] + d * m[3]};
    for (double& factor : power) factor = std::abs(factor) < 1e-20 ? 0 : factor;  // no subnormals
  });
}

template <class T>
template <class Visit>
void LazyLayer<T>::for_inputs(std::span<const std::uint32_t> rows, const Visit& visit) const {
  for (const std::uint32_t row : rows) {
    const kernels::SparseRow<T> own = patterns_->rows[row];
    for (std::size_t k = 0; k < own.count; ++k) {
      const std::size_t coming = own.indices[std::min(k + 4, own.count - 1)];
      prefetch(weights_.weights(), coming);
      if (velocities_) prefetch(velocities_->weights(), coming);
      visit(own.indices[k]);
    }
  }
}

template <class T>
void LazyLayer<T>::catch_up(std::size_t input) {
  const std::size_t missed = now_ - std::exchange(done_[input], now_);
  if (missed == 0) return;
  sparse_kernels<T>().coast(weights_.weights(), input,
                            velocities_ ? velocities_->weights().values : nullptr,
                            changes_ + 4 * missed);
  hold(input);
}

template <class T>
void LazyLayer<T>::hold(std::size_t input) {
  if (held_.empty()) return;
  for (std::size_t k = held_starts_[input]; k < held_starts_[input + 1]; ++k) {
    weights_.weights().values[held_[k].first] = held_[k].second;
    if (velocities_) velocities_->weights().values[held_[k].first] = 0;
  }
}

template <class T>
const SparseLayer<T>& LazyLayer<T>::ready_for(std::span<const std::uint32_t> rows) {
  if (changes_ != nullptr) for_inputs(rows, [this](std::size_t input) { catch_up(input); });
  return weights_;
}

template <class T>
void LazyLayer<T>::step(std::span<const std::uint32_t> rows, const T* signals) {
  const std::size_t pitch = layer_->pitch;
  ++now_;
  ready_for(rows);
  for (std::size_t k = 0; changes_ != nullptr && weights_.deferred() != nullptr && k < 2; ++k) {
    sparse_kernels<T>().coast({weights_.deferred(), layer_->outputs, pitch, false}, k,
                              velocities_ ? velocities_->deferred() : nullptr, changes_ + 4);
  }
  for (const std::uint32_t row : rows) {
    for (std::size_t j = 0; reach_ != 1 && j < pitch; ++j) room_[j] = reach_ * signals[j];
    weights_.add_steps((*patterns_)[row], reach_ != 1 ? room_ : signals);
    if (velocities_) velocities_->add_steps((*patterns_)[row], signals);
    signals += pitch;
  }
  if (!held_.empty()) for_inputs(rows, [this](std::size_t input) { hold(input); });
}

template <class T>
void LazyLayer<T>::finish() {
  paced(changes_ != nullptr ? layer_->inputs : 0, layer_->outputs,
        [this](std::size_t input) { catch_up(input); });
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
