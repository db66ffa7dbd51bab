// A problem, ready to be annealed a vector of reads at a time.
#pragma once

#include "models/boltzmann/cooling.hpp"
#include "models/boltzmann/problem.hpp"
#include "models/solver/task.hpp"

namespace widrow::detail {

Candidate with_energy(const Problem& problem, Signs signs);

/// About the numbers that one pass over the couplings deals with.
inline double elements_in(const Couplings& c) {
  return static_cast<double>(4 * c.units() + c.values.size());
}

class Annealer {
 public:
  using Read = Candidate;

  /// It borrows the problem, and the mask of the units that stay as a start has them.
  Annealer(const Problem& problem, const FlipLandscape& landscape, const std::int8_t* known);
  explicit Annealer(const Problem& problem)
      : Annealer(problem, FlipLandscape(problem.couplings), nullptr) {}

  [[nodiscard]] const Problem& problem() const { return *problem_; }
  [[nodiscard]] const Couplings& couplings() const { return problem_->couplings; }
  [[nodiscard]] Candidate measured(Signs signs) const {
    return with_energy(*problem_, std::move(signs));
  }
  /// The work of one sweep of all the reads.
  [[nodiscard]] double sweep_work() const { return sweep_work_; }

  [[nodiscard]] std::size_t reads() const { return reads_; }
  /// Those of `anneal`.
  [[nodiscard]] Temperatures temperatures(std::size_t sweeps) const;
  [[nodiscard]] const FlipLandscape& landscape() const { return landscape_; }

  /// The reads after the sweeps [begin, end), the best first. Those without a start begin at
  /// random.
  Candidates cool(std::span<const Read* const> starts, const Temperatures& temperatures,
                  std::size_t begin, std::size_t end, Task& task) const;
  [[nodiscard]] static Candidate candidate(const Read& read) { return read; }

 private:
  const Problem* problem_;
  const std::int8_t* known_;
  FlipLandscape landscape_;
  /// As many as fill 32 bytes, whatever vectors this processor has.
  std::size_t reads_;
  double sweep_work_;
};

}  // namespace widrow::detail
