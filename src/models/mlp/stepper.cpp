#include "models/mlp/solvers.hpp"
#include "support/threads.hpp"

namespace widrow::detail {
namespace {

/// Multiply-adds between two polls, and a lower bound for a pattern.
constexpr std::size_t poll_work = 100'000'000;
constexpr std::size_t pattern_work = 4000;

}  // namespace

template <class T>
Stepper<T>::Stepper(Mlp<T>& net, const Rows<T>& rows, Scratch& scratch)
    : net_(&net),
      rows_(rows),
      weight_(rows.weight()),
      batch_size_(std::min(net.options.batch_size.value_or(rows.order.size()), rows.order.size())),
      order_(scratch.take<std::uint32_t>(rows.order.size()), rows.order.size()) {
  const Layout<T>& layout = net.layout;
  if (batch_size_ > 1 || net.options.solver != Solver::sgd || !net.free.empty()) {
    objective_.emplace(layout, batch_size_, scratch);
    work_ = zeros<T>(scratch, layout.size());
    return;
  }
  const std::size_t inputs = 2 * kernels::online_block * layout.first().input_pitch;
  const std::size_t units = 2 * kernels::online_block * layout.first().pitch + 3 * layout.units();
  work_ = scratch.take<T>(inputs + units);
}

template <class T>
double Stepper<T>::epoch() {
  // A step on the whole set does not depend on the order.
  next_order(order_, net_->options.shuffle && batch_size_ < order_.size(), net_->order_stream);
  for (std::uint32_t& row : order_) row = rows_.order[row];
  const Rows<T> shuffled{rows_.lesson, order_};
  const double rate = net_->rate();
  const double decay = net_->decay();
  const std::size_t between_polls = poll_work / (3 * net_->layout.size() + pattern_work) + 1;
  const std::size_t stride =
      objective_ ? batch_size_ : round_up(between_polls, kernels::online_block);
  double loss = 0;
  for (std::size_t first = 0, polled = 0; first < order_.size(); first += stride) {
    if (first - polled >= between_polls / 16 && first > 0) {
      poll();
      polled = first;
    }
    const Rows<T> part = shuffled.part(first, stride);
    loss += objective_ ? batch(part, rate, decay) : online(part, static_cast<T>(rate), decay);
  }
  return loss / weight_ / net_->layout.error_terms();
}

template <class T>
kernels::Momentum<T> Stepper<T>::momentum(double shrink) const {
  const MLPOptions& options = net_->options;
  return {static_cast<T>(options.momentum), static_cast<T>(shrink), options.nesterov,
          options.momentum > 0 ? net_->layout.size() : 0};
}

template <class T>
double Stepper<T>::online(const Rows<T>& rows, T rate, double decay) {
  const kernels::Momentum<T> rule = momentum(rate * decay);
  const bool plain = rule.velocity == 0 && decay == 0;
  return kernels::use<kernels::Online<T>>().learn(net_->layout.network(), net_->parameters(),
                                                  rows.lesson, rows.order.data(), rows.order.size(),
                                                  rate, plain ? nullptr : &rule, work_);
}

template <class T>
double Stepper<T>::batch(const Rows<T>& rows, double rate, double decay) {
  const MLPOptions& options = net_->options;
  const auto& optimizers = kernels::use<kernels::Optimizers<T>>();
  Objective<T>& objective = *objective_;  // NOLINT(bugprone-unchecked-optional-access)
  const auto count = static_cast<double>(rows.order.size());
  const std::size_t size = net_->layout.size();
  T* w = net_->parameters();
  if (options.solver == Solver::sgd) {
    const auto factor = static_cast<T>(rate / count);
    if (options.momentum == 0 && decay == 0 && net_->free.empty() &&
        batch_size_ <= Objective<T>::block_rows) {
      return objective.step(w, rows, factor);
    }
    const double loss = objective.descend(w, rows, factor, work_);
    constrain(*net_, w, rate * decay, work_);
    optimizers.momentum(w, work_, size, momentum(0));
    return loss;
  }
  const double loss = objective.descend(w, rows, static_cast<T>(1 / count), work_);
  constrain(*net_, w, decay, work_);
  const std::size_t t = ++net_->steps;
  const kernels::AdamStep<T> step{static_cast<T>(rate / (1 - power(options.beta1, t))),
                                  static_cast<T>(options.beta1), static_cast<T>(options.beta2),
                                  static_cast<T>(options.epsilon),
                                  static_cast<T>(1 / (1 - power(options.beta2, t)))};
  optimizers.adam(w, net_->state(0), net_->state(1), work_, size, step);
  return loss;
}

template class Stepper<float>;
template class Stepper<double>;

}  // namespace widrow::detail
