// Population annealing (Hukushima and Iba). Reads cool together in stages, and between stages those
// of low energy multiply at the expense of the others.
#pragma once

#include "models/solver/multispin.hpp"
#include "models/solver/rounds.hpp"

namespace widrow::detail {

class PopulationAnnealing {
 public:
  /// It borrows the annealer, whose problem is bipolar.
  explicit PopulationAnnealing(const Annealer& annealer);

  /// The `count` best reads of a run of about so much work. A round is one stage of one vector of
  /// reads.
  Candidates run(double work, std::size_t count, Rounds& rounds, Stream& stream) const;
  [[nodiscard]] double least_work() const;

 private:
  const Annealer* annealer_;
  /// Takes the annealer's place where it is faster.
  std::optional<MultispinAnnealer> multispin_;
};

}  // namespace widrow::detail
