// Brings a machine's means and pair moments to within the data's sampling error.
//
// Only the parameters among the visible units move. The likelihood is concave in those whatever
// hidden units there are, and is greatest where the moments match.
#pragma once

#include "models/boltzmann/options.hpp"
#include "models/inverse_ising/target.hpp"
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

  [[nodiscard]] bool within(double limit) const { return std::min(residual, distance) <= limit; }
};

/// Samples until the moment error is known well. `weights` are on signs.
Finding check(const Matrix<double>& weights, const Task& task, std::uint64_t seed);

/// What carries on from one epoch to the next.
class Refinement {
 public:
  struct Outcome {
    /// Of the weights that the epoch was given.
    Finding finding;
    /// Set if there is no more to gain, and then the weights have stayed as they were.
    std::optional<Stop> stop;
  };
  Outcome epoch(Matrix<double>& weights, const Task& task, std::uint64_t seed);

  void persist(Archive& archive, std::size_t units);

 private:
  std::optional<Stop> judge(const Finding& finding, const Task& task, double sweeps);

  double sweeps_ = 0;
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
