// How a Boltzmann machine learns: by inverse Ising if it can, and otherwise by the gradient rule.
// Either way a fit ends with a check of the visible units' moments against the data's.
#pragma once

#include <memory>

#include "models/boltzmann/gradient_rule.hpp"
#include "models/inverse_ising/refinement.hpp"

namespace widrow::detail {

/// What learning needs of a machine.
struct Pupil {
  /// Null before the first `adopt`, which replaces it.
  const std::shared_ptr<const Problem>& problem;
  FunctionRef<void(Couplings&&)> adopt;
  Report& report;
  const BoltzmannOptions& options;
  Coding coding;
  DType precision;

  [[nodiscard]] Matrix<double> weights() const { return weights_on_signs(problem->couplings); }
  void take(const Matrix<double>& on_signs) const {
    adopt(couplings_of(on_signs, coding, precision));
  }
};

class Learning {
 public:
  void train(const Pupil& machine, TrainingPatterns& patterns, const TrainingCall& request);
  void persist(Archive& archive, std::size_t units);

 private:
  void invert(const Pupil& machine, const TrainingPatterns& patterns, const TrainingCall& request);
  void follow_gradient(const Pupil& machine, const TrainingPatterns& patterns,
                       const TrainingCall& request);
  /// The final check of the gradient rule, and the work that it calls for.
  void finish(const Pupil& machine, const TrainingPatterns& patterns) const;

  GradientRule rule_;
  /// Empty in a file from before inverse Ising, which goes on by the gradient rule alone.
  std::optional<inverse_ising::Refinement> refinement_{std::in_place};
  /// For inverse Ising: of all the rows so far, and a hash of the latest call's.
  inverse_ising::Counts counts_;
  std::uint64_t latest_rows_ = 0;
  Epochs epochs_;
};

}  // namespace widrow::detail
