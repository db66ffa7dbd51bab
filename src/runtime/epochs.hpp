// The training loop of every iterative rule: when to stop, at what rate, in what order, and what
// becomes of an epoch that diverges or is interrupted.
#pragma once

#include <cmath>
#include <numeric>

#include "runtime/impl.hpp"
#include "runtime/options.hpp"

namespace widrow {

constexpr auto names_of(Decay /*tag*/) { return detail::names("inverse", "exponential", "linear"); }
void describe(detail::Fields& fields, Schedule& schedule);

}  // namespace widrow

namespace widrow::detail {

/// Lists whichever of the shared options the struct has.
template <class Options>
void describe_shared(Fields& fields, Options& o) {
  if constexpr (requires { o.learning_rate; }) {
    fields("learning_rate", o.learning_rate, positive);
    const auto* rates = std::get_if<std::vector<double>>(&o.learning_rate);
    fields.require(rates == nullptr || !rates->empty(), "learning_rate is an empty list");
  }
  if constexpr (requires { o.max_epochs; }) fields("max_epochs", o.max_epochs);
  if constexpr (requires { o.tol; }) fields("tol", o.tol, non_negative);
  if constexpr (requires { o.patience; }) fields("patience", o.patience, positive);
  if constexpr (requires { o.shuffle; }) fields("shuffle", o.shuffle);
  if constexpr (requires { o.bias; }) fields("bias", o.bias);
  if constexpr (requires { o.scale; }) fields("scale", o.scale);
  if constexpr (requires { o.random_state; }) fields("random_state", o.random_state);
  if constexpr (requires { o.n_threads; })
    fields("n_threads", o.n_threads, {.low = 1, .high = 1024});
}

/// By repeated squaring, which unlike std::pow gives the same bits everywhere.
double power(double base, std::size_t exponent);

/// The rate for the epoch that follows `epochs` others; `automatic` stands in for "auto".
double rate_at(const LearningRate& rate, std::size_t epochs, double automatic);

/// Fills `order` with the rows of the next epoch.
inline void next_order(std::span<std::uint32_t> order, bool shuffle, Stream& stream) {
  shuffle ? stream.permutation(order) : std::iota(order.begin(), order.end(), 0U);
}

struct StoppingRule {
  std::size_t max_epochs = 0;
  std::optional<double> tol;
  std::optional<std::size_t> patience;

  template <class Options>
  static StoppingRule of(const Options& options) {
    return {options.max_epochs, options.tol, options.patience};
  }
};

struct Epoch {
  /// May be gathered while the weights move. Not finite if the epoch diverged.
  double error;
  double learning_rate = 0;
  /// What `patience` watches, if not `error`.
  std::optional<double> watched{};
  /// Whether the call would keep these weights if it ended now, as reaching the goal requires.
  bool kept = true;
};

/// A part of a model that an epoch changes in place.
class Variable {
 public:
  /// Floating-point numbers must stay finite, or the epoch has diverged.
  template <class T>
  Variable(T* values, std::size_t count) : bytes(std::as_writable_bytes(std::span(values, count))) {
    if constexpr (std::is_floating_point_v<T>) {
      finite = [](std::span<const std::byte> all) {
        const auto* first = reinterpret_cast<const T*>(all.data());
        return all.size() == sizeof(T) ? std::isfinite(*first)
                                       : dense<T>().all_finite(first, all.size() / sizeof(T));
      };
    }
  }
  template <class T>
    requires std::is_trivially_copyable_v<T>
  Variable(T* value) : Variable(value, 1) {}

  std::span<std::byte> bytes;
  bool (*finite)(std::span<const std::byte>) = nullptr;
};

/// A learning rule on one call's data.
struct Training {
  /// All that `epoch` changes. It is put back if an epoch diverges or throws.
  std::initializer_list<Variable> state;
  FunctionRef<Epoch()> epoch;
  /// The error of the weights as they stand.
  FunctionRef<double()> error;
  /// What to try if the goal is missed.
  FunctionRef<std::string()> hint;
  /// The error of a model that has learned nothing, for a rule whose error can run away.
  double untrained_error = std::numeric_limits<double>::infinity();
  /// Brings what derives from `state` up to date, after that was put back.
  std::optional<FunctionRef<void()>> refresh{};
};

/// Tells a run that heads for infinity, before it overflows.
class Runaway {
 public:
  explicit Runaway(double untrained_error) : usual_(untrained_error) {}

  /// Takes each epoch's error in turn. `first_error` is that of the weights which the call started
  /// from, and is asked for in the first epoch or never.
  bool operator()(double error, FunctionRef<double()> first_error);

 private:
  double usual_;
  bool settled_ = false;
};

/// Decides when one model's training ends, and keeps its report.
class Epochs {
 public:
  /// Runs epochs until the call's end, the goal, a plateau or the callback. However it ends, the
  /// model is that of `report.epochs` whole epochs.
  void run(Report& report, const TrainingCall& request, const StoppingRule& rule,
           const Training& training);

  /// The steps of `run`, for a caller that drives many models together. `begin` returns the
  /// most epochs the call may run; `record` returns true if the call's run is over.
  static std::size_t begin(Report& report, const TrainingCall& request, const StoppingRule& rule);
  bool record(Report& report, const TrainingCall& request, const StoppingRule& rule,
              const Epoch& epoch, FunctionRef<double()> confirm);
  static void end(Report& report, const TrainingCall& request, const StoppingRule& rule,
                  FunctionRef<std::string()> hint);

  void persist(Archive& archive);

 private:
  std::optional<double> best_;
  std::size_t stalled_ = 0;
};

}  // namespace widrow::detail
