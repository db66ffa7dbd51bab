// A change of parameters adds some e to the log of each sample's weight. Reweighting by exp(e)
// would foresee the new ln Z, but among many units one sample soon takes all the weight. So e is
// taken to be normal within each Stratum:
//
//   ln Z gains ln sum_k share_k exp(mean_k(e) + variance_k(e) / 2).
//
// That is convex, agrees with Newton's method to second order, and still sees a valley of bursts
// that is about to swallow the machine.
#pragma once

#include "models/inverse_ising/shares.hpp"
#include "models/inverse_ising/survey.hpp"

namespace widrow::detail::inverse_ising {

class Forecast {
 public:
  /// From a survey at `theta`. Keeps about `most` of its samples, since curvature need not be known
  /// as well as the gradient.
  Forecast(const Survey& survey, const Target& target, Triangle theta, std::size_t most);

  /// As they would be after the moves so far.
  [[nodiscard]] Triangle moments() const;
  /// Moves along `direction` by best_length, and returns that. `slope` is the whole loss's, which
  /// the moments tell better than these samples' own e does.
  double move(const Triangle& direction, double slope, double curvature);

 private:
  States states_;
  Triangle theta_;
  /// Of the strata that are kept, and where their rows lie.
  std::vector<Share> shares_;
  Buffer<std::size_t> starts_{0};
  /// Multiplies a stratum's variance. In a burst nearly every unit is saturated, so e is far from
  /// normal unless it is kept small.
  Buffer<double> cautions_;
  /// Each sample's e, less the mean of its stratum.
  Buffer<double> gains_;
};

}  // namespace widrow::detail::inverse_ising
