// Brings a machine's means and pair moments to within the data's sampling error.
//
// Only the parameters among the visible units move. The likelihood is concave in those whatever
// hidden units there are, and is greatest where the moments match.
#pragma once

#include "models/boltzmann/options.hpp"
#include "models/inverse_ising/step.hpp"
#include "runtime/archive.hpp"

namespace widrow::detail::inverse_ising {

/// Up to here, enumerating takes about as long as sampling.
constexpr std::size_t exact_up_to = 20;

/// What one call asks for.
struct Task {
  /// `paid_rows` bounds the work of an epoch, so that a short batch of a stream is quick.
  Task(const Counts& counts, std::size_t visible, const BoltzmannOptions& options,
       double paid_rows);

  /// The moment error beyond which a fit has failed.
  [[nodiscard]] double limit() const { return tolerance.value_or(1); }
  /// That to work for, when an epoch takes so many sweeps.
  [[nodiscard]] double goal(double sweeps) const;

  Target target;
  bool exact;
  /// The penalty on the couplings, for one row.
  double ridge;
  std::optional<double> tolerance;
  double least_sweeps;
  double most_sweeps;
};

/// How a machine stands against the data.
struct Finding {
  /// The mean squared difference between the machine's and the data's products of signs.
  double squared_error;
  /// Target::error of the moments.
  double residual;
  /// The same of the loss's gradient, which allows for the penalty's pull.
  double distance;
  /// That, and twice its standard error.
  double bound;

  [[nodiscard]] bool within(double limit) const { return std::min(residual, distance) <= limit; }
};

/// Samples until the moment error is known well. `weights` are on signs.
Finding check(const Matrix<double>& weights, const Task& task, std::uint64_t seed);

/// What carries on from one epoch to the next.
class Refinement {
 public:
  struct Outcome {
    /// Of the weights that the epoch was given; if it stops, of those that it leaves.
    Finding finding;
    /// Set if there is no more to gain.
    std::optional<Stop> stop;
    bool moved;
  };
  /// The first survey takes at least so many sweeps.
  explicit Refinement(double sweeps = 0) : sweeps_(sweeps) {}

  Outcome epoch(Matrix<double>& weights, const Task& task, std::uint64_t seed);

  void persist(Archive& archive, std::size_t units);

 private:
  /// The machine with the least bound so far.
  struct Best {
    void compare(const Finding& latest, std::size_t size);

    Finding finding{};
    /// The change that would lead back to it, or nothing before any survey.
    Triangle way_back;
    /// In epochs.
    std::size_t age = 0;
  };

  Outcome sampled_epoch(Matrix<double>& weights, const Task& task, std::uint64_t seed);
  Triangle choose_change(const Loss& loss, const Survey& survey, const Task& task);
  /// It is `stuck` if the latest step gained less than a tenth.
  void plan_sweeps(const Survey& survey, double distance, bool stuck, const Task& task);
  /// Adjusts the damping. If the latest step woke a valley that its survey had not seen, cuts it to
  /// a third and returns true.
  bool take_back(const Triangle& slopes, double distance);
  std::optional<Stop> judge(const Finding& finding, const Task& task, double sweeps);

  /// For the next survey.
  double sweeps_;
  double damping_ = 0.25;
  /// The latest step, and the loss's slope along it and the distance where it began.
  Triangle step_;
  double slope_ = 0;
  double latest_ = 0;
  /// The distance when it last fell by a tenth, or 0 before any, and the epochs since then.
  double mark_ = 0;
  std::size_t stalled_ = 0;
  Best best_;
};

}  // namespace widrow::detail::inverse_ising
