// Moves the chains of a Checkpoint on. Plain sampling is tempering with a ladder of one rung.
#pragma once

#include <mutex>

#include "models/boltzmann/bonds.hpp"
#include "models/boltzmann/checkpoint.hpp"

namespace widrow::detail {

/// Where the results go; null for those that are not kept. A series is one rung of one chain.
struct Records {
  std::size_t samples = 0;
  std::int8_t* states = nullptr;
  double* energies = nullptr;
  double* magnetizations = nullptr;
  double* overlaps = nullptr;
  double* swap_rates = nullptr;
  /// Signs (rungs, units) that overlaps are taken with, in place of a twin's.
  const std::int8_t* reference = nullptr;
};

/// One for a call. Its threads may share it.
class Sampler {
 public:
  explicit Sampler(const Problem& problem) : problem_(&problem) {}

  [[nodiscard]] const Problem& problem() const { return *problem_; }
  /// Built when they are first needed.
  [[nodiscard]] const Bonds& bonds() const;
  /// About the cycles of one replica's sweep among many. It is the same on every processor, so
  /// budgets may be counted in it.
  [[nodiscard]] double sweep_cycles(ChainUpdate update) const;

  /// Takes each chain through what is left of its burn-in, and then through its samples.
  void advance(Checkpoint& chains, const Records& records) const;

 private:
  /// For chains that all have the same update and the same burn-in left.
  void advance_alike(Checkpoint& chains, std::span<const std::size_t> members,
                     const Records& records) const;

  const Problem* problem_;
  mutable std::mutex building_;
  mutable std::optional<Bonds> bonds_;
};

}  // namespace widrow::detail
