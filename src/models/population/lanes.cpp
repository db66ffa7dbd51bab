#include "models/population/lanes.hpp"

#include <cmath>

#include "models/mlp/solvers.hpp"
#include "models/mlp/trainer.hpp"
#include "models/population/kernels/lanes.hpp"
#include "platform/threads.hpp"

namespace widrow::detail {
namespace {

/// Beyond this, a vector of networks outgrows the caches, and one network fills vectors by itself.
constexpr std::size_t most_parameters = 1500;
/// The multiply-adds of one kernel call.
constexpr double piece_work = 2e7;
constexpr double infinite = std::numeric_limits<double>::infinity();

template <class T>
class LaneTrainer {
 public:
  LaneTrainer(std::span<Runner<T>* const> runners, std::size_t epochs, const TrainingCall& request,
              Scratch& scratch)
      : waiting_(runners),
        epochs_(epochs),
        request_(&request),
        model_(runners[0]->net),
        examples_(runners[0]->set->examples),
        count_(model_->layout.count()),
        size_(count_ * width_),
        evolving_(model_->options.solver == Solver::evolve),
        guarded_(model_->options.momentum > 0 ? 2 * size_ : size_),
        parameters_(zeros<T>(scratch, guarded_)),
        spare_(zeros<T>(scratch, 2 * size_)),
        batch_size_(std::min(model_->options.batch_size.value_or(examples_.rows), examples_.rows)) {
    const std::size_t columns = examples_.inputs + examples_.outputs;
    group_.net = model_->layout.network();
    group_.count = count_;
    group_.shared =
        std::ranges::all_of(runners, [&](auto* r) { return r->set == runners[0]->set; });
    group_.nesterov = model_->options.nesterov;
    group_.plain = model_->options.momentum == 0 && model_->decay() == 0;
    group_.work =
        scratch.take<T>((1 + columns + examples_.inputs + 3 * model_->layout.units()) * width_);
    group_.steps = zeros<T>(scratch, size_);
    if (model_->options.scale) group_.scaling = scaling_ = zeros<T>(scratch, 2 * columns * width_);
    if (std::ranges::any_of(runners, [](auto* r) { return !r->net->x_scaler.low.empty(); }))
      group_.limits = limits_ = scratch.take<T>(2 * examples_.inputs * width_);
    if (evolving_ || (model_->options.shuffle && batch_size_ < examples_.rows)) {
      indices_ = scratch.take<std::uint32_t>(evolving_ ? count_ : examples_.rows * width_);
    }
    if (evolving_) {
      std::uint32_t k = 0;
      model_->layout.for_each([&](std::size_t at, const kernels::Layer& /*layer*/) {
        if (model_->free.empty() || model_->free[at] != 0) indices_[mutable_++] = k;
        ++k;
      });
      if (mutable_ == 0) indices_[0] = 0;
    } else if (std::ranges::any_of(runners, [](auto* r) { return !r->net->free.empty(); })) {
      group_.free = free_ = scratch.take<T>(size_);
    }
    for (std::size_t k = 0; k < width_; ++k) {
      // An idle lane computes on the first member's data and stream, and its results are dropped.
      enter(k, *runners[0]);
      lanes_.at(k).runner = nullptr;
    }
  }

  void run() {
    try {
      while (fill()) {
        pace_(256);  // members may take longer to come and go than to learn
        evolving_ ? generation() : epoch();
      }
    } catch (...) {
      for (std::size_t k = 0; k < width_; ++k) {
        if (under_way_) roll_back(k);
        if (lanes_[k].runner != nullptr) leave(k);
      }
      throw;
    }
  }

 private:
  static constexpr std::size_t most = kernels::LaneGroup<T>::most;

  struct Lane {
    Runner<T>* runner = nullptr;
    std::size_t left = 0;
    double weight = 0;
    double rate = 0;
    StoppingRule rule;
    bool steady = false;  ///< Its rate and weight decay stay as they are.
    Selection selection{};
    Runaway ran_away{untrained_error};
  };

  /// Gives idle lanes to waiting members. False if all are done.
  bool fill() {
    for (std::size_t k = 0; busy_ < width_ && !waiting_.empty(); ++k) {
      if (lanes_[k].runner != nullptr) continue;
      enter(k, *waiting_.front());
      waiting_ = waiting_.subspan(1);
      ++busy_;
    }
    return busy_ > 0;
  }

  void enter(std::size_t k, Runner<T>& runner) {
    Mlp<T>& net = *runner.net;
    const Examples<T>& data = runner.set->examples;
    net.layout.read(net.parameters(), parameters_ + k, width_);
    if (guarded_ > size_) net.layout.read(net.state(0), parameters_ + size_ + k, width_);
    if (!net.free.empty() && free_ != nullptr) net.layout.read(net.free.data(), free_ + k, width_);
    for (std::size_t at = k; net.free.empty() && free_ != nullptr && at < size_; at += width_)
      free_[at] = 1;
    group_.x[k] = data.x;
    group_.y[k] = data.y;
    group_.weights[k] = data.weights;
    group_.weight_factor[k] = net.dataset(data).weight_factor;
    group_.inertia[k] = static_cast<T>(net.options.momentum);
    for (std::size_t c = 0, columns = data.outputs + data.inputs;
         scaling_ != nullptr && c < columns; ++c) {
      const Scaler<T>& scaler = c < data.outputs ? net.y_scaler : net.x_scaler;
      const std::size_t column = c < data.outputs ? c : c - data.outputs;
      scaling_[c * width_ + k] = scaler ? scaler.offset[column] : 0;
      scaling_[(columns + c) * width_ + k] = scaler ? scaler.factor[column] : 1;
    }
    for (std::size_t c = 0; limits_ != nullptr && c < data.inputs; ++c) {
      const Scaler<T>& scaler = net.x_scaler;
      const bool none = scaler.low.empty();
      limits_[c * width_ + k] = none ? std::numeric_limits<T>::lowest() : scaler.low[c];
      limits_[(data.inputs + c) * width_ + k] =
          none ? std::numeric_limits<T>::max() : scaler.high[c];
      if (!none) group_.tail = scaler.tail;  // the same for all that have limits
    }
    if (evolving_) enter_mutations(streams_, k, net);
    for (std::size_t w = 0; !evolving_ && w < 4; ++w)
      streams_.state[w][k] = net.order_stream.state[w];
    const MLPOptions& options = net.options;
    const bool constant = std::holds_alternative<double>(options.learning_rate) ||
                          std::holds_alternative<Auto>(options.learning_rate);
    lanes_[k] = {
        .runner = &runner,
        .left = std::min(epochs_, runner.left),
        .weight = runner.set->mean_weight() / net.seen.mean_weight * static_cast<double>(data.rows),
        .rule = net.stopping(data.rows),
        .steady = constant && std::holds_alternative<double>(options.weight_decay)};
    set_rate(k);
  }

  void set_rate(std::size_t k) {
    const Mlp<T>& net = *lanes_[k].runner->net;
    lanes_[k].rate = net.rate();
    group_.rate[k] = static_cast<T>(lanes_[k].rate);
    group_.shrink[k] = static_cast<T>(lanes_[k].rate * net.decay());
    parents_known_ = false;
  }

  void leave(std::size_t k) {
    Mlp<T>& net = *lanes_[k].runner->net;
    net.layout.write(parameters_ + k, net.parameters(), width_);
    if (guarded_ > size_) net.layout.write(parameters_ + size_ + k, net.state(0), width_);
    if (evolving_) leave_mutations(streams_, k, net);
    for (std::size_t w = 0; !evolving_ && w < 4; ++w)
      net.order_stream.state[w] = streams_.state[w][k];
    lanes_[k].runner = nullptr;
    group_.rate[k] = group_.shrink[k] = group_.inertia[k] = 0;
    --busy_;
  }

  /// Calls `pass(first, rows)` over all rows, in pieces of whole batches.
  template <class Pass>
  void over_rows(std::size_t batch_size, const Pass& pass) {
    const std::size_t piece = round_up(piece_rows_, batch_size);
    for (std::size_t first = 0; first < examples_.rows; first += piece) {
      const std::size_t rows = std::min(piece, examples_.rows - first);
      pass(first, rows);
      pace_(rows * (count_ + 100) / 4);
    }
  }

  [[nodiscard]] bool finite(std::size_t k) const {
    for (std::size_t at = k; at < guarded_; at += width_) {
      if (!std::isfinite(parameters_[at])) return false;
    }
    return true;
  }

  /// The epoch loop's rollback, for a member whose numbers lie in a lane.
  void roll_back(std::size_t k) {
    for (std::size_t w = 0; w < 4; ++w) streams_.state[w][k] = first_streams_.state[w][k];
    for (std::size_t at = k; !evolving_ && at < guarded_; at += width_)
      parameters_[at] = spare_[at];
  }

  void epoch() {
    std::copy_n(parameters_, guarded_, spare_);
    first_streams_ = streams_;
    under_way_ = true;
    const auto shuffle = [&](std::size_t first, std::size_t end) {
      kernels_->shuffle(streams_.state, first, end, indices_);
    };
    if (indices_ != nullptr) paced_ranges(examples_.rows, shuffle, 32768);
    std::array<double, most> losses{};
    over_rows(batch_size_, [&](std::size_t first, std::size_t rows) {
      kernels_->learn(group_, parameters_, guarded_ > size_ ? parameters_ + size_ : nullptr,
                      indices_, first, rows, batch_size_, losses.data());
    });
    under_way_ = false;
    const bool all_finite = dense<T>().all_finite(parameters_, guarded_);
    const double terms = model_->layout.error_terms();
    for (std::size_t k = 0; k < width_; ++k) {
      Lane& lane = lanes_[k];
      const bool sound = all_finite || finite(k);
      const double error = losses[k] / (lane.weight * terms);
      const bool failed = !sound || (lane.runner != nullptr &&
                                     lane.ran_away(error, [&] { return error_at(spare_, k); }));
      if (failed) roll_back(k);
      if (lane.runner != nullptr) record(k, failed ? infinite : error);
    }
  }

  std::array<Value, most> values_at(const T* point) {
    std::array<double, most> losses{};
    std::array<T, most> squares{};
    over_rows(1, [&](std::size_t first, std::size_t rows) {
      kernels_->judge(group_, point, first, rows, losses.data(),
                      group_.plain ? nullptr : squares.data());
    });
    std::array<Value, most> values;  // NOLINT(*-member-init)
    for (std::size_t k = 0; k < width_; ++k) {
      const Lane& lane = lanes_[k];
      values[k] = lane.runner != nullptr
                      ? value_of(*lane.runner->net, losses[k] / lane.weight, squares[k])
                      : Selection::none;
    }
    return values;
  }

  void generation() {
    if (!std::exchange(parents_known_, true)) {
      const auto values = values_at(parameters_);
      for (std::size_t k = 0; k < width_; ++k) lanes_[k].selection.parent = values[k];
    }
    first_streams_ = streams_;
    under_way_ = true;
    T* mutants = spare_;
    T* champions = model_->options.n_mutants > 1 ? spare_ + size_ : mutants;
    std::array<T, most> chosen{};
    for (std::size_t m = 0; m < model_->options.n_mutants; ++m) {
      std::copy_n(parameters_, size_, mutants);
      kernels::use<kernels::Optimizers<T>>().mutate(streams_, width_, indices_, mutable_, mutants,
                                                    width_);
      const auto values = values_at(mutants);
      for (std::size_t k = 0; k < width_; ++k) chosen[k] = lanes_[k].selection.offer(values[k]);
      if (champions != mutants) kernels_->adopt(chosen.data(), mutants, champions, count_);
    }
    under_way_ = false;
    for (std::size_t k = 0; k < width_; ++k) {
      Lane& lane = lanes_[k];
      chosen[k] =
          lane.runner != nullptr && lane.selection.conclude(*lane.runner->net, streams_.size[k]);
    }
    kernels_->adopt(chosen.data(), champions, parameters_, count_);
    for (std::size_t k = 0; k < width_; ++k) {
      if (lanes_[k].runner != nullptr) record(k, lanes_[k].selection.parent.error);
    }
  }

  /// Of lane k's network with these parameters. It is not interrupted, since the other lanes are
  /// between an epoch and its record.
  double error_at(const T* point, std::size_t k) {
    const Runner<T>& runner = *lanes_[k].runner;
    runner.net->layout.write(point + k, runner.net->parameters(), width_);
    const std::function<bool()> never;
    const CallScope deaf(1, never);
    return error_of(*runner.net, runner.set->examples);
  }

  void record(std::size_t k, double error) {
    Lane& lane = lanes_[k];
    Runner<T>& runner = *lane.runner;
    Mlp<T>& net = *runner.net;
    const auto confirm = [&] { return error_at(parameters_, k); };
    runner.diverged = !std::isfinite(error);
    if (!runner.diverged) net.note_error(error);
    const bool over = runner.diverged || net.epochs.record(net.report, *request_, lane.rule,
                                                           {error, lane.rate}, confirm);
    runner.left = over ? 0 : runner.left - 1;
    if (over || --lane.left == 0) return leave(k);
    if (!lane.steady) set_rate(k);
  }

  const kernels::Lanes<T>* kernels_ = &kernels::use<kernels::Lanes<T>>();
  std::size_t width_ = kernels_->width;
  std::span<Runner<T>* const> waiting_;
  std::size_t epochs_;
  const TrainingCall* request_;
  const Mlp<T>* model_;  ///< Any of the members, for what they have in common.
  Examples<T> examples_;
  std::size_t count_;
  std::size_t size_;
  bool evolving_;
  std::size_t guarded_;  ///< The parameters, and the velocities that follow them.
  T* parameters_;
  T* spare_;  ///< Those as the epoch began; or the mutants and the best of them.
  std::size_t batch_size_;
  /// A multiple of the rows after which the kernels carry their sums, and the same on every path.
  std::size_t piece_rows_ =
      round_up(static_cast<std::size_t>(piece_work / 64) / (count_ + 100), 256);
  Pace pace_;
  T* scaling_ = nullptr;
  T* limits_ = nullptr;
  T* free_ = nullptr;
  std::size_t mutable_ = 0;           ///< The parameters that may mutate.
  std::uint32_t* indices_ = nullptr;  ///< The shuffled rows; or the parameters that may mutate.
  kernels::LaneGroup<T> group_{};
  kernels::Mutations streams_{};        ///< Under "sgd", its streams shuffle.
  kernels::Mutations first_streams_{};  ///< As the epoch began.
  bool under_way_ = false;
  std::array<Lane, most> lanes_{};
  std::size_t busy_ = 0;
  bool parents_known_ = false;
};

}  // namespace

template <class T>
bool fits_a_lane(const Mlp<T>& net, const Examples<T>& examples) {
  if (examples.sparse_x) return false;
  const MLPOptions& o = net.options;
  const std::size_t rows = examples.rows;
  // A batch is not interrupted, so it must be short.
  const auto batch = static_cast<double>(std::min(o.batch_size.value_or(rows), rows));
  const bool steps =
      o.solver == Solver::sgd && batch * static_cast<double>(net.layout.count()) < piece_work;
  return (steps || o.solver == Solver::evolve) && net.layout.count() <= most_parameters &&
         !net.masks_in_batches && net.latest.empty() && o.validation_fraction == 0;
}

template <class T>
bool can_share_lanes(const Mlp<T>& a, const Mlp<T>& b) {
  const auto traits = [](const Mlp<T>& net) {
    const MLPOptions& o = net.options;
    return std::tuple(std::tie(o.hidden, o.activation, o.output, o.loss, o.solver, o.batch_size,
                               o.nesterov, o.n_mutants, o.shuffle, o.bias, o.scale),
                      o.momentum > 0, net.decay() > 0);
  };
  return traits(a) == traits(b) && (a.options.solver != Solver::evolve || a.free == b.free);
}

template <class T>
std::size_t lane_count() {
  return kernels::use<kernels::Lanes<T>>().width;
}

template <class T>
void train_in_lanes(std::span<Runner<T>* const> runners, std::size_t epochs,
                    const TrainingCall& request) {
  Scratch scratch;
  LaneTrainer<T>(runners, epochs, request, scratch).run();
}

#define WIDROW_INSTANTIATE(T)                                   \
  template bool fits_a_lane(const Mlp<T>&, const Examples<T>&); \
  template bool can_share_lanes(const Mlp<T>&, const Mlp<T>&);  \
  template std::size_t lane_count<T>();                         \
  template void train_in_lanes(std::span<Runner<T>* const>, std::size_t, const TrainingCall&);
WIDROW_INSTANTIATE(float)
WIDROW_INSTANTIATE(double)
#undef WIDROW_INSTANTIATE

}  // namespace widrow::detail
