#include "models/mlp/objective.hpp"

#include <limits>
#include <numeric>

#include "linalg/matrix.hpp"
#include "platform/threads.hpp"

namespace widrow::detail {
namespace {

/// The forward multiply-adds of one task, so that a very wide network can be interrupted.
constexpr double task_work = 4e8;

}  // namespace

template <class T>
double Rows<T>::weight() const {
  if (dataset.weights == nullptr) return static_cast<double>(order.size());
  double total = 0;
  for (const std::uint32_t row : order) total += dataset.weights[row] * dataset.weight_factor;
  return total;
}

template <class T>
Rows<T> Rows<T>::expanded(bool inputs, Scratch& scratch) const {
  if (sparse == nullptr || (!inputs && !sparse->y.sparse)) return *this;
  const auto gathered = [&](const WeightedRows<T>& table) {
    T* copy = scratch.take<T>(order.size() * table.columns);
    for (std::size_t r = 0; r < order.size(); ++r) table.copy(order[r], copy + r * table.columns);
    return copy;
  };
  const std::span own(scratch.take<std::uint32_t>(order.size()), order.size());
  std::iota(own.begin(), own.end(), 0U);
  Rows all{dataset, own};
  if (inputs) all.dataset.x.rows = gathered(sparse->x);
  all.dataset.y.rows = gathered(sparse->y);
  if (dataset.weights != nullptr) all.dataset.weights = gathered({dataset.weights, 0, 1, nullptr});
  return all;
}

template <class T>
Objective<T>::Objective(const Layout<T>& layout, std::size_t most_rows, bool sparse,
                        Scratch& scratch)
    : layout_(&layout),
      block_(std::min(most_rows, block_rows)),
      x_(sparse ? nullptr : scratch.take<T>(block_ * layout.first().input_pitch)),
      units_(scratch.take<T>(block_ * layout.units())),
      slopes_(layout.slopes(block_, scratch)),
      signals_(scratch.take<T>(block_ * (layout.units() + layout.last().pitch))),
      losses_(scratch.take<T>(block_)) {}

template <class T>
void Objective<T>::propagate(const SparseLayer<T>* first, const T* parameters, const Rows<T>& rows,
                             std::size_t from, T factor, bool back) {
  const std::size_t n = rows.order.size();
  const auto& mlp = kernels::use<kernels::Mlp<T>>();
  const kernels::Topology net = layout_->network();
  const std::size_t x_row = layout_->first().input_pitch;
  const kernels::Block<T> units{units_, block_, from, slopes_};
  const kernels::Block<T> signals{signals_, block_, from};
  Scratch scratch;
  T* room = product_workspace<T>(scratch);
  T* x = first == nullptr ? x_ + from * x_row : nullptr;
  if (first == nullptr) mlp.gather(layout_->first(), rows.dataset.x, rows.order.data(), n, x);
  for (std::size_t r = 0; first != nullptr && r < n; ++r)
    first->sums(rows.sparse->patterns[rows.order[r]], units_ + (from + r) * layout_->first().pitch);
  mlp.forward(net, net.depth, parameters, x, x_row, n, units, room);
  const Rows<T> judged = first != nullptr ? rows.expanded(false, scratch) : rows;
  mlp.judge(net, judged.dataset, judged.order.data(), n, units, factor, signals, losses_ + from);
  if (back) mlp.backward(net, parameters, units, n, 1, signals, room);
}

template <class T>
void Objective<T>::accumulate(std::size_t rows, T* into, bool add, std::size_t part,
                              std::size_t parts) {
  Scratch scratch;
  kernels::use<kernels::Mlp<T>>().accumulate(layout_->network(), x_, {units_, block_},
                                             {signals_, block_}, rows, into, add, part, parts,
                                             product_workspace<T>(scratch));
}

template <class T>
double Objective<T>::rehearse(const T* parameters, const Rows<T>& row, T factor) {
  propagate(nullptr, parameters, row, 0, factor, true);
  // A product of two such values is lost in the rounding of the largest parameter there can be.
  const auto small = [](const T* values, std::size_t n) {
    return dense<T>().dot(values, values, n) < T(1e30);
  };
  const T* inputs = x_;
  for (const kernels::Layer& layer : layout_->layers()) {
    const std::size_t at = block_ * layer.units_before;
    if (!small(inputs, layer.inputs) || !small(signals_ + at, layer.outputs))
      return std::numeric_limits<double>::infinity();
    inputs = units_ + at;
  }
  return losses_[0];
}

template <class T>
double Objective<T>::run(const T* parameters, const Rows<T>& rows, T factor, T* into, bool add) {
  const auto nothing = [](std::span<const std::uint32_t> /*rows*/, const T* /*signals*/) {};
  if (rows.sparse == nullptr) return through(nullptr, nothing, parameters, rows, factor, into, add);
  const SparsePatterns<T>& patterns = rows.sparse->patterns;
  Scratch scratch;
  const SparseLayer<T> first = sparse_layer(*layout_, parameters, patterns.rest, scratch);
  if (into == nullptr) return through(&first, nothing, parameters, rows, factor, into, add);
  paced_ranges(add ? 0 : layout_->first_size(),
               [=](std::size_t i, std::size_t end) { std::fill(into + i, into + end, 0); });
  const SparseLayer<T> taught = sparse_layer(*layout_, into, patterns.rest, scratch, false);
  const auto teach = [&](std::span<const std::uint32_t> some, const T* signals) {
    for (std::size_t r = 0; r < some.size(); ++r)
      taught.add_steps(patterns[some[r]], signals + r * layout_->first().pitch);
  };
  const double loss = through(&first, teach, parameters, rows, factor, into, add);
  taught.settle();
  return loss;
}

template <class T>
double Objective<T>::through(const SparseLayer<T>* first_layer, Teach teach, const T* parameters,
                             const Rows<T>& rows, T factor, T* into, bool add) {
  const std::size_t row_work = rows.row_work(*layout_);
  double loss = 0;
  Pace pace;
  for (std::size_t first = 0; first < rows.order.size(); first += block_) {
    const std::size_t count = std::min(block_, rows.order.size() - first);
    const auto work = static_cast<double>(count * row_work);
    const std::size_t shared =
        work < parallel_from ? 1 : std::min(thread_count(), (count - 1) / thread_rows + 1);
    const std::size_t parts = std::clamp(static_cast<std::size_t>(work / task_work), shared, count);
    if (first > 0) pace(static_cast<std::size_t>(work / 64));
    parallel_for(parts, work, [&](std::size_t part) {
      const std::size_t from = count * part / parts;
      const std::size_t n = count * (part + 1) / parts - from;
      propagate(first_layer, parameters, rows.part(first + from, n), from, factor, into != nullptr);
    });
    for (std::size_t r = 0; r < count; ++r) loss += losses_[r];
    if (into == nullptr) continue;
    parallel_for(parts, work,
                 [&](std::size_t part) { accumulate(count, into, add || first > 0, part, parts); });
    teach(rows.order.subspan(first, count), signals_);
  }
  return loss;
}

template struct Rows<float>;
template struct Rows<double>;
template class Objective<float>;
template class Objective<double>;

}  // namespace widrow::detail
