#include "models/mlp/objective.hpp"

#include "support/matrix.hpp"
#include "support/threads.hpp"

namespace widrow::detail {
namespace {

/// The forward multiply-adds of one task, so that a very wide network can be interrupted.
constexpr double poll_work = 4e8;

template <class T>
T* product_work(Scratch& scratch) {
  return scratch.take<T>(kernels::product_work_bytes / sizeof(T));
}

}  // namespace

template <class T>
double Rows<T>::weight() const {
  if (lesson.weights == nullptr) return static_cast<double>(order.size());
  double total = 0;
  for (const std::uint32_t row : order) total += lesson.weights[row] * lesson.weight_factor;
  return total;
}

template <class T>
Objective<T>::Objective(const Layout<T>& layout, std::size_t most_rows, Scratch& scratch)
    : layout_(&layout),
      block_(std::min(most_rows, block_rows)),
      x_(scratch.take<T>(block_ * layout.first().input_pitch)),
      units_(scratch.take<T>(block_ * layout.units())),
      signals_(scratch.take<T>(block_ * (layout.units() + layout.last().pitch))),
      losses_(scratch.take<T>(block_)) {}

template <class T>
double Objective<T>::run(const T* parameters, const Rows<T>& rows, T factor, T* into, bool add) {
  const auto& mlp = kernels::use<kernels::Mlp<T>>();
  const kernels::Network net = layout_->network();
  const std::size_t x_row = layout_->first().input_pitch;
  double loss = 0;
  for (std::size_t first = 0; first < rows.order.size(); first += block_) {
    const std::size_t count = std::min(block_, rows.order.size() - first);
    const auto work = static_cast<double>(count * layout_->size());
    // Every thread reads all the weights, which only pays with enough rows for each.
    const std::size_t shared =
        work < parallel_from ? 1 : std::min(thread_count(), (count + 23) / 24);
    const std::size_t parts = std::clamp(static_cast<std::size_t>(work / poll_work), shared, count);
    if (first > 0) poll();
    parallel_for(parts, work, [&](std::size_t part) {
      const std::size_t from = count * part / parts;
      const std::size_t n = count * (part + 1) / parts - from;
      const std::uint32_t* order = &rows.order[first + from];
      const kernels::Block<T> units{units_, block_, from};
      const kernels::Block<T> signals{signals_, block_, from};
      Scratch scratch;
      T* room = product_work<T>(scratch);
      mlp.gather(layout_->first(), rows.lesson.x, order, n, x_ + from * x_row);
      mlp.forward(net, parameters, x_ + from * x_row, x_row, n, units, room);
      mlp.judge(net, rows.lesson, order, n, units, factor, signals, losses_ + from);
      if (into != nullptr) mlp.backward(net, parameters, units, n, 1, signals, room);
    });
    for (std::size_t r = 0; r < count; ++r) loss += losses_[r];
    if (into == nullptr) continue;
    parallel_for(parts, work, [&](std::size_t part) {
      Scratch scratch;
      mlp.accumulate(net, x_, {units_, block_}, {signals_, block_}, count, into, add || first > 0,
                     part, parts, product_work<T>(scratch));
    });
  }
  return loss;
}

template struct Rows<float>;
template struct Rows<double>;
template class Objective<float>;
template class Objective<double>;

}  // namespace widrow::detail
