// How replicas are shared out over vector lanes and threads.
#pragma once

#include "models/boltzmann/problem.hpp"

namespace widrow::detail {

/// How a job of independent items is best run. No result depends on it.
struct Plan {
  /// `items` of `replicas` each, for so many sweeps, in which the share `flips` of all tries flip.
  Plan(const Problem& problem, std::size_t items, std::size_t replicas, double sweeps,
       double flips = 0.2);

  /// Calls `body(begin, end)` for ranges of items that fill a vector, across threads.
  void run(FunctionRef<void(std::size_t, std::size_t)> body) const;

  std::size_t width;  ///< The bytes of a field.
  std::size_t lanes;  ///< The replicas of a vector, or 1 to put units in the lanes.
  /// The units whose full rows the replicas use in turn, or 0 if they go their own ways.
  std::size_t band = 0;

 private:
  std::size_t items_;
  std::size_t grain_;
  double work_;
};

}  // namespace widrow::detail
