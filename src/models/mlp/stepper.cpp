#include <bit>
#include <cmath>
#include <utility>

#include "models/mlp/solvers.hpp"

namespace widrow::detail {
namespace {

/// The multiply-adds of one call of the online kernel, and a lower bound for a pattern.
constexpr std::size_t kernel_work = 100'000'000;
constexpr std::size_t pattern_work = 4000;

void spread(std::size_t parts, double work, void (*body)(void*, std::size_t), void* context) {
  // One task a thread, so that a part's weights stay in one processor's cache.
  const std::size_t each = work < parallel_from ? parts : (parts - 1) / thread_count() + 1;
  parallel_ranges(parts, each, work, [=](std::size_t part, std::size_t end) {
    for (; part < end; ++part) {
      if (work > kernel_work) Pace::step();
      body(context, part);
    }
  });
}

/// A power of two, each with enough of a block's work for a thread.
std::size_t slices_of(const kernels::Layer& first) {
  constexpr std::size_t least_weights = 32768;
  constexpr std::size_t least_inputs = 192;
  const std::size_t most = std::min({first.inputs * first.outputs / least_weights,
                                     first.inputs / least_inputs, kernels::most_slices});
  return std::bit_floor(std::max<std::size_t>(most, 1));
}

/// The share of the automatic decay that Adam applies. Early in a stream that decay is strong, and
/// the output weights may still be 0, so Adam would take the hidden ones to 0 at its full rate. At
/// 0.005 a step, the outputs need 40 steps to reach a usual first weight of 0.2.
template <class T>
double warmth(const Mlp<T>& net) {
  if (!std::holds_alternative<Auto>(net.options.weight_decay)) return 1;
  return std::clamp(net.whole_steps() / 40, net.share_of_data, 1.0);
}

}  // namespace

template <class T>
Stepper<T>::Stepper(Mlp<T>& net, const Rows<T>& rows, Scratch& scratch)
    : net_(&net),
      rows_(rows),
      weight_(rows.weight()),
      batch_size_(std::min(net.options.batch_size.value_or(rows.order.size()), rows.order.size())),
      order_(scratch.take<std::uint32_t>(rows.order.size()), rows.order.size()) {
  const Layout<T>& layout = net.layout;
  const bool descends = net.options.solver == Solver::sgd;
  // The size decides the order of the sums, so it is part of what "the same bits" means.
  lone_ = descends && rows.order.size() == 1 && layout.size() >= 8192 && rows.sparse == nullptr &&
          net.free.empty() && net.options.momentum == 0 && net.decay() == 0;
  if (lone_) {
    objective_.emplace(layout, 1, false, scratch);
    return;
  }
  if (batch_size_ > 1 || !descends || rows.sparse != nullptr || net.masks_in_batches) {
    objective_.emplace(layout, batch_size_, rows.sparse != nullptr, scratch);
    lazy_ = descends && rows.sparse != nullptr && batch_size_ <= Objective<T>::block_rows &&
            LazyLayer<T>::suits(net, rows.sparse->patterns);
    masked_above_ = lazy_ && !net.free.empty() &&
                    std::count(net.free.begin() + layout.first_size(), net.free.end(), 0) > 0;
    work_ = scratch.take<T>(layout.size());
    paced_ranges(layout.size() - (lazy_ ? layout.first_size() : 0),
                 [&](std::size_t i, std::size_t end) {
                   std::fill(work_ + layout.size() - end, work_ + layout.size() - i, 0);
                 });
    return;
  }
  if (!net.free.empty()) find_held(scratch);
  const kernels::Layer& first = layout.first();
  const std::size_t row =
      first.input_pitch + first.stride + slices_of(first) * (first.stride + 2 * padded<T>(1));
  work_ = scratch.take<T>(4 * layout.units() + 2 * kernels::online_block * row);
}

template <class T>
void Stepper<T>::find_held(Scratch& scratch) {
  const Layout<T>& layout = net_->layout;
  const T* free = holds_.free = net_->free.data();
  holds_.row = scratch.take<T>(layout.first().input_pitch);
  // A listed weight costs about as much as masking `worth` others does.
  const auto list = [&](std::size_t begin, std::size_t end, std::size_t worth, std::size_t& count) {
    count = std::count(free + begin, free + end, 0);
    kernels::Held<T>* all =
        count * worth <= end - begin ? scratch.take<kernels::Held<T>>(count) : nullptr;
    for (std::size_t at = begin, k = 0; all != nullptr && k < count; ++at) {
      if (free[at] != 0) continue;
      const auto place = static_cast<std::uint32_t>(at);
      const auto stride = static_cast<std::uint32_t>(layout.first().stride);
      all[k++] = {place, place / stride, place % stride, net_->values[at], {}};
    }
    return all;
  };
  holds_.first = list(0, layout.first_size(), 20, holds_.first_count);
  constexpr std::size_t line = padded<T>(1);
  auto* marks =
      scratch.take<std::uint32_t>(holds_.first != nullptr ? 0 : layout.first_size() / line);
  for (std::size_t at = 0; holds_.first == nullptr && at < layout.first_size(); ++at) {
    if (at % line == 0) marks[at / line] = 0;
    marks[at / line] |= (free[at] != 0 ? 1U : 0U) << at % line;
  }
  holds_.marks = marks;
  holds_.above = list(layout.first_size(), layout.weights_size(), 32, holds_.above_count);
}

template <class T>
double Stepper<T>::foreseen_error() {
  if (!lone_ || !objective_) return HUGE_VAL;
  rehearsed_ = true;
  return objective_->rehearse(net_->parameters(), rows_, static_cast<T>(net_->rate())) / weight_ /
         net_->layout.error_terms();
}

template <class T>
double Stepper<T>::epoch() {
  if (objective_ && std::exchange(rehearsed_, false))
    return objective_->take_rehearsed(net_->parameters()) / weight_ / net_->layout.error_terms();
  // A step on the whole set does not depend on the order.
  next_order(order_, net_->options.shuffle && batch_size_ < order_.size(), net_->order_stream);
  // The training rows ascend, so they are 0, 1, 2, ... unless the last says otherwise.
  if (rows_.order.back() >= order_.size()) {
    for (std::uint32_t& row : order_) row = rows_.order[row];
  }
  const Rows<T> shuffled{rows_.dataset, order_, rows_.sparse};
  const double rate = net_->rate();
  const double decay = net_->decay();
  const std::size_t row_work = 3 * rows_.row_work(net_->layout) + pattern_work;
  const std::size_t stride =
      objective_ ? batch_size_ : round_up(kernel_work / row_work + 1, kernels::online_block);
  const auto pass = [&](const auto& learn) {
    double loss = 0;
    Pace pace;
    for (std::size_t first = 0; first < order_.size(); first += stride) {
      if (first > 0) pace((stride * row_work + (lazy_ ? 0 : net_->layout.size())) / 64);
      loss += learn(shuffled.part(first, stride));
    }
    return loss / weight_ / net_->layout.error_terms();
  };
  if (!lazy_) {
    return pass([&](const Rows<T>& part) {
      return objective_ ? batch(part, rate, decay) : online(part, static_cast<T>(rate), decay);
    });
  }
  Scratch scratch;
  LazyLayer<T> lazy(*net_, rows_.sparse->patterns, momentum(rate * decay),
                    order_.size() / stride + 1, scratch);
  const double error =
      pass([&](const Rows<T>& part) { return lazy_batch(lazy, part, rate, decay); });
  lazy.finish();
  return error;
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
  const kernels::Host host{Pace::step, spread, slices_of(net_->layout.first())};
  return kernels::use<kernels::OnlineBackprop<T>>().learn(
      net_->layout.network(), net_->parameters(), rows.dataset, rows.order.data(),
      rows.order.size(), rate, plain ? nullptr : &rule, holds_.free != nullptr ? &holds_ : nullptr,
      work_, host);
}

template <class T>
double Stepper<T>::lazy_batch(LazyLayer<T>& first, const Rows<T>& rows, double rate, double decay) {
  const std::size_t above = net_->layout.first_size();
  const std::size_t size = net_->layout.size();
  const bool plain = net_->options.momentum == 0 && decay == 0 && !masked_above_;
  T* w = net_->parameters();
  const auto teach = [&](std::span<const std::uint32_t> some, const T* signals) {
    first.step(some, signals);
  };
  const double loss = objective_->through(  // NOLINT(bugprone-unchecked-optional-access)
      &first.ready_for(rows.order), teach, w, rows,
      static_cast<T>(rate / static_cast<double>(rows.order.size())), plain ? w : work_, plain);
  if (plain) return loss;
  constrain(*net_, w, rate * decay, work_, above, size);
  kernels::use<kernels::Optimizers<T>>().momentum(w + above, work_ + above, size - above,
                                                  momentum(0));
  return loss;
}

template <class T>
double Stepper<T>::batch(const Rows<T>& rows, double rate, double decay) {
  const MLPOptions& options = net_->options;
  const auto& optimizers = kernels::use<kernels::Optimizers<T>>();
  Objective<T>& objective = *objective_;  // NOLINT(bugprone-unchecked-optional-access)
  const auto count = static_cast<double>(rows.order.size());
  const std::size_t size = net_->layout.size();
  T* w = net_->parameters();
  // Sparse rows reach few weights, so the step leaves zeros behind while they are in the cache.
  const bool clears = rows.sparse != nullptr;
  const auto descend = [&](T factor) {
    return clears ? objective.descend_onto(w, rows, factor, work_)
                  : objective.descend(w, rows, factor, work_);
  };
  // The threads that found the gradient share the step, and keep their weights in their caches.
  const auto finish = [&](double pull, const auto& rule) {
    const double work =
        (rows.order.size() > Objective<T>::thread_rows ? count : 1) * static_cast<double>(size);
    const auto body = [&](std::size_t begin, std::size_t end) {
      constexpr std::size_t cached = 1024;
      for (; begin < end; begin += cached) {
        constrain(*net_, w, pull, work_, begin, std::min(end, begin + cached));
        rule(begin, std::min(end - begin, cached));
        if (clears) std::fill_n(work_ + begin, std::min(end - begin, cached), T(0));
      }
    };
    if (work < parallel_from) return body(0, size);
    parallel_ranges(size, padded<T>(std::min<std::size_t>(size / thread_count() + 1, 1 << 20)),
                    work, body);
  };
  if (options.solver == Solver::sgd) {
    const auto factor = static_cast<T>(rate / count);
    if (options.momentum == 0 && decay == 0 && net_->free.empty() &&
        batch_size_ <= Objective<T>::block_rows) {
      return objective.step(w, rows, factor);
    }
    const double loss = descend(factor);
    finish(rate * decay, [&](std::size_t at, std::size_t n) {
      optimizers.momentum(w + at, work_ + at, n, momentum(0));
    });
    return loss;
  }
  const double loss = descend(static_cast<T>(1 / count));
  const std::size_t t = ++net_->steps;
  net_->seen.shortfall += 1 - net_->share_of_batch;
  const kernels::AdamStep<T> step{static_cast<T>(rate / (1 - power(options.beta1, t))),
                                  static_cast<T>(options.beta1), static_cast<T>(options.beta2),
                                  static_cast<T>(options.epsilon),
                                  static_cast<T>(1 / (1 - power(options.beta2, t)))};
  finish(decay * warmth(*net_), [&](std::size_t at, std::size_t n) {
    optimizers.adam(w + at, net_->state(0) + at, net_->state(1) + at, work_ + at, n, step);
  });
  return loss;
}

template class Stepper<float>;
template class Stepper<double>;

}  // namespace widrow::detail
