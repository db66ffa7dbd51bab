// Newton's steps on the likelihood, for the parameters among the visible units.
#pragma once

#include "models/inverse_ising/survey.hpp"

namespace widrow::detail::inverse_ising {

/// The loss is ln Z - theta . target + ridge / 2 times the sum of the squared couplings.
struct Loss {
  const Target& target;
  double ridge;
  /// Where it stands.
  const Triangle& theta;

  /// Adds the penalty's gradient at `at` to `slopes`.
  void add_penalty(const Triangle& at, Triangle& slopes) const {
    for_pairs(target.units(), [&](std::size_t, std::size_t, std::size_t place) {
      slopes[place] += ridge * at[place];
    });
  }
  [[nodiscard]] Triangle gradient(Triangle moments) const {
    add_scaled(moments, -1, target.moments);
    add_penalty(theta, moments);
    return moments;
  }
};

/// The change of parameters that the survey foresees to be best, with a further cost of
/// damping / 2 times its squared length in the coordinates of Whitening; or the share `trust` of
/// it.
Triangle sampled_step(const Loss& loss, const Survey& survey, double damping, double trust);

/// A machine that has run away shows little else, so this only weakens its couplings together.
Triangle calming_step(const Loss& loss, const Survey& survey);

/// All the moments of a machine that is small enough to enumerate.
class ExactMoments {
 public:
  /// `weights` are on signs, and must outlast this.
  ExactMoments(const Matrix<double>& weights, const Target& target);

  [[nodiscard]] Triangle moments() const;
  /// A change of parameters that lowers the loss, or zeros if rounding hides any gain.
  [[nodiscard]] Triangle step(const Loss& loss) const;

 private:
  const Matrix<double>* weights_;
  /// The state_number of the pattern with no unit active.
  std::size_t silence_ = 0;
  double log_silence_;
  /// For each term of a Triangle, the set of its units.
  Buffer<std::size_t> sets_;
  /// For each set of units, the chance that all are active.
  Buffer<double> chances_;
};

}  // namespace widrow::detail::inverse_ising
