// The ways to train one network for an epoch. Each lives for one call, on memory from a
// Scratch; what must last between calls is in the network.
#pragma once

#include "models/mlp/kernels/optimizers.hpp"
#include "models/mlp/sparse.hpp"
#include "platform/pace.hpp"

namespace widrow::detail {

template <class T>
T* zeros(Scratch& scratch, std::size_t n) {
  T* values = scratch.take<T>(n);
  paced_ranges(n, [=](std::size_t i, std::size_t end) { std::fill(values + i, values + end, 0); });
  return values;
}

/// Adds the pull of the weight decay to `descent`, and clears it for parameters that are not free,
/// in the places [begin, end).
template <class T>
void constrain(const Mlp<T>& net, const T* point, double decay, T* descent, std::size_t begin,
               std::size_t end) {
  const std::size_t weights = std::min(end, net.decaying());
  if (decay > 0 && begin < weights)
    dense<T>().add_scaled(descent + begin, static_cast<T>(-decay), point + begin, weights - begin);
  for (std::size_t i = begin; i < std::min(end, net.free.size()); ++i) descent[i] *= net.free[i];
}

struct Value {
  double error;  ///< As it is reported.
  double total;  ///< What is minimised: the mean loss of a row, plus the weight decay.
};

/// From the mean of the kernels' loss over the rows, and the sum of the squared weights.
template <class T>
Value value_of(const Mlp<T>& net, double mean, double squares) {
  const double penalty = squares > 0 ? net.decay() * squares / 2 : 0;
  return {mean / net.layout.error_terms(),
          (net.options.loss == Loss::squared ? mean / 2 : mean) + penalty};
}

/// The objective over all training rows.
template <class T>
class WholeSet {
 public:
  WholeSet(const Mlp<T>& net, const Rows<T>& rows, Scratch& scratch)
      : net_(&net),
        rows_(rows),
        weight_(rows.weight()),
        objective_(net.layout, rows.order.size(), rows.sparse != nullptr, scratch) {}

  [[nodiscard]] std::size_t rows() const { return rows_.order.size(); }
  Value at(const T* point) { return value(point, objective_.loss(point, rows_)); }
  /// Also sets `descent` to the negative gradient of Value::total.
  Value descend(const T* point, T* descent) {
    const double loss = objective_.descend(point, rows_, static_cast<T>(1 / weight_), descent);
    constrain(*net_, point, net_->decay(), descent, 0, net_->layout.size());
    return value(point, loss);
  }

 private:
  [[nodiscard]] Value value(const T* point, double loss) const {
    const T squares = net_->decay() > 0 ? dense<T>().dot(point, point, net_->decaying()) : 0;
    return value_of(*net_, loss / weight_, squares);
  }

  const Mlp<T>* net_;
  Rows<T> rows_;
  double weight_;
  Objective<T> objective_;
};

/// "sgd" and "adam": a step for each batch. The error is gathered before each step.
template <class T>
class Stepper {
 public:
  Stepper(Mlp<T>& net, const Rows<T>& rows, Scratch& scratch);
  double epoch();
  /// The next epoch's error, if it is one step that is known to leave every parameter finite.
  /// Otherwise infinity.
  double foreseen_error();

 private:
  double online(const Rows<T>& rows, T rate, double decay);
  double batch(const Rows<T>& rows, double rate, double decay);
  double lazy_batch(LazyLayer<T>& first, const Rows<T>& rows, double rate, double decay);
  void find_held(Scratch& scratch);
  [[nodiscard]] kernels::Momentum<T> momentum(double shrink) const;

  Mlp<T>* net_;
  Rows<T> rows_;
  double weight_;
  std::size_t batch_size_;
  std::span<std::uint32_t> order_;
  std::optional<Objective<T>> objective_;  ///< Empty for online learning.
  bool lazy_ = false;                      ///< The first layer learns as a LazyLayer.
  bool masked_above_ = false;
  bool lone_ = false;  ///< An epoch is one plain step of a large network.
  bool rehearsed_ = false;
  kernels::Holds<T> holds_{};
  T* work_ = nullptr;
};

template <class T>
class Rprop {
 public:
  Rprop(Mlp<T>& net, const Rows<T>& rows, Scratch& scratch)
      : net_(&net), whole_(net, rows, scratch), descent_(zeros<T>(scratch, net.layout.size())) {}

  double epoch() {
    const double error = whole_.descend(net_->parameters(), descent_).error;
    kernels::use<kernels::Optimizers<T>>().rprop(net_->parameters(), net_->state(0), net_->state(1),
                                                 descent_, net_->layout.size(),
                                                 static_cast<T>(net_->rate()));
    return error;
  }

 private:
  Mlp<T>* net_;
  WholeSet<T> whole_;
  T* descent_;
};

/// Limited-memory BFGS, with a line search for the weak Wolfe conditions. The error is that of
/// the new weights.
template <class T>
class Lbfgs {
 public:
  Lbfgs(Mlp<T>& net, const Rows<T>& rows, Scratch& scratch);
  double epoch();

 private:
  void find_direction();
  bool search();

  Mlp<T>* net_;
  WholeSet<T> whole_;
  std::size_t size_;
  T* descent_;
  T* direction_;
  T* trial_;
  T* trial_descent_;
  Value value_{};
  double decay_ = -1;  ///< The weight decay that value_ was found under; none at first.
  bool stuck_ = false;
  /// Each pair's step times its change of gradient; 0 until it is needed.
  std::array<double, lbfgs_memory> curvatures_{};
};

/// Puts a network's mutation settings and stream in place `lane`, and takes the stream back.
template <class T>
void enter_mutations(kernels::Mutations& mutations, std::size_t lane, const Mlp<T>& net);
template <class T>
void leave_mutations(const kernels::Mutations& mutations, std::size_t lane, Mlp<T>& net);
/// Applies adapt_mutation, given whether the best mutant won. Returns the next size.
template <class T>
float adapt_mutations(Mlp<T>& net, bool success);

/// The contest of a parent and one generation's mutants.
class Selection {
 public:
  Value parent{};

  /// Whether this mutant is the generation's best so far.
  bool offer(Value mutant) {
    const bool leads = mutant.total < best_.total;
    best_ = leads ? mutant : best_;
    return leads;
  }

  /// Ends the generation, and says whether its best mutant becomes the parent.
  template <class T>
  bool conclude(Mlp<T>& net, float& mutation_size) {
    const Value best = std::exchange(best_, none);
    const bool success = best.total < parent.total;
    // A tie, as when no weight mutated, says nothing of the size.
    if (net.options.adapt_mutation && best.total != parent.total)
      mutation_size = adapt_mutations(net, success);
    parent = success ? best : parent;
    return success;
  }

  static constexpr Value none{0, std::numeric_limits<double>::infinity()};

 private:
  Value best_ = none;
};

/// Mutation and selection. The error is that of the surviving network.
template <class T>
class Evolver {
 public:
  Evolver(Mlp<T>& net, const Rows<T>& rows, Scratch& scratch);
  double epoch();

 private:
  Mlp<T>* net_;
  WholeSet<T> whole_;
  std::span<std::uint32_t> places_;
  T* mutant_;
  T* best_;
  Selection selection_;
  double decay_ = -1;  ///< The weight decay that the parent's value was found under; none at first.
  kernels::Mutations mutations_{};
};

}  // namespace widrow::detail
