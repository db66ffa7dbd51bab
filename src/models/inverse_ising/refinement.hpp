// Brings a machine's means and pair moments to within the data's sampling error.
//
// Only the parameters among the visible units move. The likelihood is concave in those whatever
// hidden units there are, and is greatest where the moments match.
#pragma once

#include "models/boltzmann/options.hpp"
#include "models/inverse_ising/survey.hpp"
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
  /// Chains that are driven quickly make a remote valley too light, and all alike, so that the
  /// noise does not show it.
  [[nodiscard]] bool credits(const Survey& survey, const Course& course) const;

  Target target;
  bool exact;
  /// The penalty on the couplings, for one row.
  double ridge;
  std::optional<double> tolerance;
  double least_sweeps;
  double most_sweeps;
  /// Enough for about ten sweeps at each level. The error in the log of a valley's weight is 3 at
  /// two sweeps and 1 at three, and is lost in the noise at ten.
  double careful_sweeps;
};

/// How a machine stands against the data.
struct Finding {
  /// The mean squared difference between the machine's and the data's products of signs.
  double squared_error;
  /// Target::error of the moments.
  double residual;
  /// The same of the loss's gradient, which allows for the penalty's pull.
  double distance;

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
  Outcome epoch(Matrix<double>& weights, const Task& task, std::uint64_t seed);

  void persist(Archive& archive, std::size_t units);

 private:
  Outcome sampled_epoch(Matrix<double>& weights, const Task& task, std::uint64_t seed);
  /// The goal is for `distance`, and progress is that of `watched`.
  std::optional<Stop> judge(double distance, double watched, const Task& task, double sweeps);
  /// Adjusts the damping. If the latest step woke a valley that its survey had not seen, cuts it to
  /// a third and returns true.
  bool take_back(const Triangle& slopes, double distance);
  void plan(double sweeps, const Course& latest);

  Course next_;
  double damping_ = 0.25;
  /// The latest step, and the loss's slope along it and the distance where it began.
  Triangle step_;
  double slope_ = 0;
  double latest_ = 0;
  /// The least distance, or 0 before any.
  double best_ = 0;
  std::size_t stalled_ = 0;
};

}  // namespace widrow::detail::inverse_ising
