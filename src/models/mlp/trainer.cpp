#include "models/mlp/trainer.hpp"

#include <cmath>

#include "models/mlp/marquardt.hpp"

namespace widrow::detail {
namespace {

constexpr std::size_t split_stream = 3;

std::size_t held_out(const MLPOptions& options, std::size_t rows) {
  return static_cast<std::size_t>(
      std::ceil(options.validation_fraction * static_cast<double>(rows)));
}

std::span<std::uint32_t> all_rows(std::size_t count, Scratch& scratch) {
  const std::span order(scratch.take<std::uint32_t>(count), count);
  std::iota(order.begin(), order.end(), 0U);
  return order;
}

/// Draws the rows that validation_fraction holds out to the front of `order`, and returns how many
/// they are. The others follow in their own order. Rows without weight are dropped, so that neither
/// side ends up with none.
template <class T>
std::size_t hold_out(const Mlp<T>& net, const T* weights, std::span<std::uint32_t>& order) {
  Buffer<std::uint8_t> left(order.size());
  std::size_t weighty = 0;
  for (std::size_t row = 0; row < left.size(); ++row)
    weighty += left[row] = weights == nullptr || weights[row] > 0 ? 1 : 0;
  const std::size_t held = std::min(held_out(net.options, weighty), weighty - 1);
  Stream(net.report.seed, split_stream).permutation(order);
  std::size_t count = 0;
  for (std::size_t i = 0; i < left.size() && count < held; ++i) {
    if (std::exchange(left[order[i]], 0) != 0) order[count++] = order[i];
  }
  for (std::size_t row = 0; row < left.size(); ++row) {
    if (left[row] != 0) order[count++] = static_cast<std::uint32_t>(row);
  }
  order = order.first(weighty);
  return held;
}

template <class T>
double error_on(const Mlp<T>& net, const Rows<T>& rows) {
  Scratch scratch;
  return WholeSet<T>(net, rows, scratch).at(net.parameters()).error;
}

/// Follows the validation error. While it lives the network holds the weights that training has
/// reached; afterwards it holds the best, and the others wait in `latest` for the next call.
template <class T>
class BestWeights {
 public:
  BestWeights(Mlp<T>& net, const Rows<T>& rows) : net_(&net), rows_(rows) {
    if (rows.order.empty()) {
      net.latest.clear();
      return;
    }
    error_ = error_on(net, rows_);
    if (!net.latest.empty()) {
      exchange();
      return;
    }
    net.latest.assign(net.parameters(), net.state(0));
  }
  ~BestWeights() { exchange(); }
  BestWeights(const BestWeights&) = delete;
  BestWeights& operator=(const BestWeights&) = delete;

  /// The validation error of the weights as they stand, if there are such rows.
  std::optional<double> observe() {
    if (rows_.order.empty()) return std::nullopt;
    const double error = error_on(*net_, rows_);
    current_ = error <= error_;
    if (current_) {
      error_ = error;
      std::copy(net_->parameters(), net_->state(0), net_->latest.begin());
    }
    return std::isfinite(error) ? error : std::numeric_limits<double>::max();
  }
  [[nodiscard]] bool current() const { return current_; }
  void exchange() {
    std::swap_ranges(net_->latest.begin(), net_->latest.end(), net_->parameters());
  }

 private:
  Mlp<T>* net_;
  Rows<T> rows_;
  double error_ = 0;
  bool current_ = true;
};

/// Whether the call is one step that cannot diverge. A copy of the weights to fall back on, and
/// their check, would take as long as the step.
template <class Method>
bool harmless(Method& method, const TrainingCall& request) {
  if constexpr (requires { method.foreseen_error(); }) {
    if (request.epochs != 1) return false;
    bool doubtful = false;
    const auto first_error = [&] {
      doubtful = true;
      return 0.0;
    };
    return !Runaway(untrained_error)(method.foreseen_error(), first_error) && !doubtful;
  }
  return false;
}

template <template <class> class Method, class T>
void run(Mlp<T>& net, const TrainingSet<T>& set, const Rows<T>& training, const Rows<T>& validation,
         const TrainingCall& request) {
  // The others only ever accept better weights, as the last thing before validation.
  constexpr bool can_diverge =
      std::is_same_v<Method<T>, Stepper<T>> || std::is_same_v<Method<T>, Rprop<T>>;
  Scratch scratch;
  BestWeights<T> best(net, validation);
  Method<T> method(net, training, scratch);
  const bool undoable = (can_diverge && !harmless(method, request)) || !validation.order.empty();
  const std::size_t guarded = undoable ? net.values.size() : 0;
  const auto epoch = [&]() -> Epoch {
    const double rate = net.rate();
    const double error = method.epoch();
    const std::optional<double> watched = best.observe();
    net.note_error(error);
    return {error, rate, watched, best.current()};
  };
  // The callback sees, and may save, the model as it would be if the run ended there.
  const auto on_epoch = [&](const Progress& progress) {
    if (!request.watched) return false;
    best.exchange();
    const std::unique_ptr<BestWeights<T>, decltype([](BestWeights<T>* b) { b->exchange(); })> back(
        &best);
    return request.on_epoch(progress);
  };
  net.epochs.run(net.report, {request.epochs, on_epoch, request.watched, request.resumed},
                 net.stopping(set.examples.rows),
                 {.state = {{net.values.data(), guarded},
                            &net.steps,
                            &net.damping,
                            &net.evident_decay,
                            &net.order_stream,
                            &net.mutation_stream,
                            &net.mutation_factor,
                            &net.seen.shortfall,
                            &net.seen.presentations,
                            &net.seen.error},
                  .epoch = epoch,
                  .error = [&] { return error_on(net, training); },
                  .hint = [&] { return net.advice(set.examples); },
                  .untrained_error = can_diverge ? untrained_error : HUGE_VAL});
}

}  // namespace

void expect_split(const MLPOptions& options, std::size_t rows) {
  if (held_out(options, rows) < rows) return;
  refuse("validation_fraction=", options.validation_fraction, " leaves none of the ", rows,
         " sample(s) to train on");
}

template <class T>
double error_of(const Mlp<T>& net, const Examples<T>& examples) {
  Scratch scratch;
  return error_on(net, net.rows_for(examples, all_rows(examples.rows, scratch), scratch));
}

template <class T>
void run_training(Mlp<T>& net, const TrainingSet<T>& set, const Examples<T>* validation,
                  const TrainingCall& request) {
  const Examples<T>& examples = set.examples;
  Scratch scratch;
  std::span<std::uint32_t> order = all_rows(examples.rows, scratch);
  Rows<T> training = net.rows_for(examples, order, scratch);
  Rows<T> held;
  if (validation != nullptr) {
    held = net.rows_for(*validation, all_rows(validation->rows, scratch), scratch);
  } else if (net.options.validation_fraction > 0) {
    const std::size_t count = hold_out(net, examples.weights, order);
    held = training.part(0, count);
    training.order = order.subspan(count);
  }
  switch (net.options.solver) {
    case Solver::rprop: return run<Rprop>(net, set, training, held, request);
    case Solver::lbfgs: return run<Lbfgs>(net, set, training, held, request);
    case Solver::evolve: return run<Evolver>(net, set, training, held, request);
    case Solver::lm: return run<Marquardt>(net, set, training, held, request);
    default: return run<Stepper>(net, set, training, held, request);
  }
}

template double error_of(const Mlp<float>&, const Examples<float>&);
template double error_of(const Mlp<double>&, const Examples<double>&);
template void run_training(Mlp<float>&, const TrainingSet<float>&, const Examples<float>*,
                           const TrainingCall&);
template void run_training(Mlp<double>&, const TrainingSet<double>&, const Examples<double>*,
                           const TrainingCall&);

}  // namespace widrow::detail
