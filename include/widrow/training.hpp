// What all models share about training: learning rates, hooks and the report.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <variant>
#include <vector>

namespace widrow {

/// Stands for the option value "auto": the model chooses from the data.
enum class Auto : std::uint8_t { automatic };

enum class Decay : std::uint8_t {
  inverse,      ///< initial / (1 + decay t)
  exponential,  ///< initial decay^t
  linear,       ///< initial (1 - decay t)
};

/// A rate that falls with t, the number of whole periods of `every` epochs done, to `floor`.
struct Schedule {
  Decay schedule = Decay::inverse;
  double initial = 0.1;
  double decay = 0.1;
  std::size_t every = 1;
  double floor = 0;
};

/// "auto", a constant, a Schedule, or one rate an epoch (the last holds from then on).
using LearningRate = std::variant<Auto, double, Schedule, std::vector<double>>;

enum class Stop : std::uint8_t {
  goal,      ///< `tol` was reached.
  plateau,   ///< No progress for `patience` epochs.
  budget,    ///< The epochs ran out.
  callback,  ///< A hook ended the run.
  solved,    ///< The weights came from a formula, or from the caller.
};

struct Report {
  Stop stop = Stop::solved;
  /// Epochs since fit started afresh.
  std::size_t epochs = 0;
  /// The error of each epoch, oldest first: all of the latest call's, and at least the 1000
  /// before them. A model file keeps the last one only.
  std::vector<double> errors;
  /// Passing it as `random_state` repeats the run.
  std::uint64_t seed = 0;
  /// For solves: the numerical rank, the condition number, and the root mean squared residual.
  std::optional<std::size_t> rank;
  std::optional<double> condition;
  std::optional<double> residual;
  /// What the caller should know about the latest call. Python raises them as warnings.
  std::vector<std::string> warnings;
};

struct Progress {
  std::size_t epoch = 0;  ///< Epochs since fit started afresh.
  double error = 0;
  double learning_rate = 0;  ///< 0 where the rule has none.
};

/// Both run on the caller's thread. An exception from either reaches the caller.
struct Hooks {
  /// After each epoch, with the model readable. Return true to end the run.
  std::function<bool(const Progress&)> on_epoch{};
  /// About 20 times a second in a long call. Return true to throw Failure::interrupted.
  std::function<bool()> should_stop{};
};

}  // namespace widrow
