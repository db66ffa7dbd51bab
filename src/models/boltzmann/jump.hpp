// A move from one of a machine's Valleys to another.
//
// A jump sets an assembly's members to their means in the valley that they are not in, and then
// draws each in turn by Gibbs's rule, which leads to a typical state of that valley. The way back
// is the same from the other side. The chance of either way is a product over the members, so the
// jump can be accepted exactly, as Hastings showed.
#pragma once

#include "models/boltzmann/valleys.hpp"
#include "platform/random.hpp"

namespace widrow::detail {

/// By Gibbs's rule, a move is made if its cost / T is below such a number.
void draw_logistic(Stream& stream, double* noise, std::size_t count);

class Jump {
 public:
  explicit Jump(const Couplings& couplings);

  /// Reads only the members' part of `now`. Returns the nats by which the jump passes Gibbs's rule,
  /// so it is to be made if that is positive.
  double propose(const Assembly& assembly, const Microstate& now, double beta, Stream& stream);
  /// A member's Microstate::steps after the jump.
  [[nodiscard]] double step(std::size_t unit) const { return trial_.steps[unit]; }

 private:
  void flip(std::size_t unit);
  /// Sweeps the members of `trial_`, which begin at the bottom of a side, and flips the k-th if
  /// `flips(k, cost / T)`. Returns ln of the outcome's weight relative to the bottom's, over the
  /// chance that Gibbs's rule leads to it.
  template <class Flips>
  double sweep_members(const Assembly& assembly, std::size_t side, double beta, const Flips& flips);

  /// Valid for the members of one assembly.
  Microstate trial_;
  /// By member.
  Buffer<double> noise_;
  Buffer<double> odds_;
  Buffer<double> far_fields_;
  Pace pace_;
};

}  // namespace widrow::detail
