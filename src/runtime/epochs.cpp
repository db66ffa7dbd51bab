#include "runtime/epochs.hpp"

#include <chrono>
#include <cmath>
#include <utility>

#include "platform/threads.hpp"

namespace widrow {

void describe(detail::Fields& fields, Schedule& schedule) {
  fields("schedule", schedule.schedule);
  fields("initial", schedule.initial, detail::positive);
  fields("decay", schedule.decay, detail::non_negative);
  fields("every", schedule.every, detail::positive);
  fields("floor", schedule.floor, detail::non_negative);
  fields.require(
      schedule.schedule != Decay::exponential || (schedule.decay > 0 && schedule.decay <= 1),
      "the decay of an exponential schedule must be above 0 and at most 1");
}

namespace detail {
namespace {

/// Errors of earlier calls are dropped down to this many, so endless training takes no more memory.
constexpr std::size_t history = 1000;
/// A fall of the error by less than this share is no progress.
constexpr double least_progress = 1e-4;

double decayed(const Schedule& s, std::size_t epochs) {
  const std::size_t periods = epochs / s.every;
  const double fall = s.decay * static_cast<double>(periods);
  if (s.schedule == Decay::exponential) return s.initial * power(s.decay, periods);
  return s.schedule == Decay::inverse ? s.initial / (1 + fall) : s.initial * (1 - fall);
}

/// The state that an epoch started from.
class Snapshot {
 public:
  explicit Snapshot(const Training& training) : training_(&training) {
    std::size_t size = 0;
    for (const Variable& variable : training.state) size += variable.bytes.size();
    bytes_ = scratch_.take<std::byte>(size);
  }

  void take() {
    std::byte* to = bytes_;
    for (const Variable& variable : training_->state)
      to = std::ranges::copy(variable.bytes, to).out;
  }
  /// Puts it back, and holds the later state in its place.
  void exchange() {
    std::byte* with = bytes_;
    for (const Variable& variable : training_->state)
      with = std::swap_ranges(variable.bytes.begin(), variable.bytes.end(), with);
    if (training_->refresh) (*training_->refresh)();
    exchanged_ = !exchanged_;
  }
  void restore() {
    if (!exchanged_) exchange();
  }
  double error() {
    exchange();
    const double error = training_->error();
    exchange();
    return error;
  }

 private:
  const Training* training_;
  Scratch scratch_;
  std::byte* bytes_;
  bool exchanged_ = false;
};

/// Listens for Ctrl-C between epochs. The briefest take only ten times as long as reading the
/// clock, so epochs of under a millisecond go sixteen to a poll.
class EpochPace {
 public:
  void operator()() {
    if (--left_ > 0) return;
    poll();
    const auto now = std::chrono::steady_clock::now();
    left_ = now - std::exchange(polled_, now) < std::chrono::milliseconds(1) ? 16 : 1;
  }

 private:
  int left_ = 1;
  std::chrono::steady_clock::time_point polled_;
};

bool finite(const Variable& variable) {
  return variable.finite == nullptr || variable.finite(variable.bytes);
}

[[noreturn]] void refuse_diverged(const Report& report) {
  fail(Failure::diverged, "training diverged in epoch ", report.epochs + 1,
       "; the model keeps its last good weights. Lower learning_rate, or scale the data");
}

}  // namespace

bool Runaway::operator()(double error, FunctionRef<double()> first_error) {
  // Outputs a thousand times further off than those of both an untrained model and the first
  // weights are no passing overshoot.
  constexpr double further = 1e3;
  if (!std::isfinite(error)) return true;
  // Short of this, the first weights' error would hardly move the limit, and is not worked out.
  if (!std::exchange(settled_, true) && error > further * usual_) {
    usual_ = std::max(usual_, first_error());
  }
  return error > further * further * usual_;
}

double power(double base, std::size_t exponent) {
  double result = 1;
  for (; exponent > 0; exponent /= 2, base *= base) {
    if (exponent % 2 == 1) result *= base;
  }
  return result;
}

double rate_at(const LearningRate& rate, std::size_t epochs, double automatic) {
  if (const auto* constant = std::get_if<double>(&rate)) return *constant;
  if (const auto* schedule = std::get_if<Schedule>(&rate)) {
    return std::max(schedule->floor, decayed(*schedule, epochs));
  }
  const auto* rates = std::get_if<std::vector<double>>(&rate);
  return rates != nullptr ? (*rates)[std::min(epochs, rates->size() - 1)] : automatic;
}

std::size_t Epochs::begin(Report& report, const TrainingCall& request, const StoppingRule& rule) {
  auto& errors = report.errors;
  if (errors.size() >= 2 * history && !request.resumed)
    errors.erase(errors.begin(), errors.end() - history);
  report.stop = Stop::budget;
  return request.epochs.value_or(rule.max_epochs);
}

bool Epochs::record(Report& report, const TrainingCall& request, const StoppingRule& rule,
                    const Epoch& epoch, FunctionRef<double()> confirm) {
  ++report.epochs;
  report.errors.push_back(epoch.error);
  const double watched = epoch.watched.value_or(epoch.error);
  const bool progress = !best_ || watched < *best_ - least_progress * std::abs(*best_);
  if (progress) best_ = watched;
  stalled_ = progress ? 0 : stalled_ + 1;

  if (request.epochs) return false;
  if (rule.tol && epoch.kept && epoch.error <= *rule.tol && confirm() <= *rule.tol) {
    report.stop = Stop::goal;
  } else if (rule.patience && stalled_ >= *rule.patience) {
    report.stop = Stop::plateau;
    best_.reset();  // a later run gets its full patience
  }
  return report.stop != Stop::budget;
}

void Epochs::end(Report& report, const TrainingCall& request, const StoppingRule& rule,
                 FunctionRef<std::string()> hint) {
  if (request.epochs || !rule.tol || rule.max_epochs == 0 || report.stop != Stop::budget) return;
  report.warnings.push_back(message("tol=", *rule.tol,
                                    " was not reached in max_epochs=", rule.max_epochs,
                                    "; the error is ", report.errors.back(), ". ", hint()));
}

void Epochs::run(Report& report, const TrainingCall& request, const StoppingRule& rule,
                 const Training& training) {
  const Stop earlier = report.stop;
  const std::size_t most = begin(report, request, rule);
  // Single steps never allocate again. A population's members are too many for that much room.
  if (request.epochs == 1 && !request.resumed) report.errors.reserve(2 * history);
  Snapshot before(training);
  Runaway ran_away(training.untrained_error);
  const auto whole_epoch = [&](bool first) {
    before.take();
    try {
      const Epoch epoch = training.epoch();
      if (!std::ranges::all_of(training.state, finite) ||
          ran_away(epoch.error, [&] { return before.error(); })) {
        refuse_diverged(report);
      }
      return epoch;
    } catch (...) {
      before.restore();
      if (first && !request.resumed) report.stop = earlier;
      throw;
    }
  };
  EpochPace pace;
  for (std::size_t done = 0; done < most && report.stop == Stop::budget; ++done) {
    if (done > 0) pace();
    const Epoch last = whole_epoch(done == 0);
    const bool over = record(report, request, rule, last, training.error);
    if (request.on_epoch({report.epochs, last.error, last.learning_rate}) && !over) {
      report.stop = Stop::callback;
    }
  }
  end(report, request, rule, training.hint);
}

void Epochs::persist(Archive& archive) {
  archive("plateau.best", best_);
  archive("plateau.epochs", stalled_);
}

}  // namespace detail
}  // namespace widrow
