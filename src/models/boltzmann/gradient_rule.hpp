// Ackley, Hinton and Sejnowski's rule: w_ij += rate (<s_i s_j> clamped - <s_i s_j> free), at T = 1.
//
// It runs on signs in either coding, where the gradient is far better conditioned than on 0/1.
#pragma once

#include "models/boltzmann/contrast.hpp"

namespace widrow::detail {

/// The machine that learns. Exact statistics need only the couplings, so `problem` may lag then.
struct Learner {
  const Couplings& couplings;
  const Problem& problem;
};

class GradientRule {
 public:
  /// Up to here, enumerating takes no longer than sampling.
  static constexpr std::size_t exact_up_to = 14;

  /// Biases that fit the visible units' means, and random weights to the hidden ones.
  static Couplings first_couplings(const TrainingPatterns& patterns, std::size_t hidden,
                                   Coding coding, std::uint64_t seed, DType precision);

  /// Passes the couplings after one step to `accept`. If either throws, or the step diverges,
  /// nothing has changed.
  Epoch step(const Learner& machine, const TrainingPatterns& patterns,
             const BoltzmannOptions& options, const Report& report, DType precision,
             FunctionRef<void(Couplings&&)> accept);
  [[nodiscard]] double error(const Learner& machine, const TrainingPatterns& patterns,
                             const BoltzmannOptions& options, const Report& report) const;

  void persist(Archive& archive, std::size_t units);

 private:
  /// For "auto": running means of the gradient and of its square, and the weights they have had.
  struct Moments {
    Matrix<double> means;
    Matrix<double> squares;
    double mean_weight = 0;
    double square_weight = 0;
  };
  /// Turns the gradient into the direction of a step, and returns the moments that follow.
  [[nodiscard]] Moments adam(Matrix<double>& gradient) const;

  Moments moments_;
  /// The signs of the free-running chains, which carry on from one epoch to the next.
  Buffer<std::int8_t> chains_;
};

}  // namespace widrow::detail
