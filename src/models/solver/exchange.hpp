// Annealing by moves of several units that keep the penalties satisfied.
//
// In a group, a unit that is on changes places with one that is off. Where groups cross, as the
// rows and columns of a permutation do, a second pair restores the crossing groups, and on a tour a
// part may be reversed (2-opt). In an inequality, up to three members flip, and the slack follows.
// No move has to climb a penalty, so the temperatures can be those of the objective.
#pragma once

#include "models/solver/routes.hpp"
#include "models/solver/task.hpp"

namespace widrow::detail {

class Exchanger {
 public:
  Exchanger(Constraints constraints, const Deadline& deadline);

  /// The best state of one cooling that takes about so much work.
  Signs run(double work, Task& task) const;
  /// A few moves for each unit.
  [[nodiscard]] double least_work() const;

 private:
  class Chain;

  /// The group of `unit` that is not `group`, or none.
  [[nodiscard]] std::uint32_t crossing(std::uint32_t unit, std::uint32_t group) const {
    const auto [first, second] = constraints_.groups[unit];
    return first == group ? second : first;
  }
  /// The unit that two groups share, or none.
  [[nodiscard]] std::uint32_t shared(std::uint32_t group, std::uint32_t other) const;
  void fill_slack(Signs& signs) const;

  /// The members of each group are in the order of their crossing groups.
  Constraints constraints_;
  Memberships memberships_;
  std::vector<Route> routes_;
  /// The units on in each group, if all groups are so large that single flips beat exchanges.
  std::vector<double> counts_;
  /// All but the slack units.
  Buffer<std::uint32_t> movable_;
  /// Of the moves that lead uphill from a local minimum.
  double median_cost_ = 0;
  double cold_ = 0;
};

}  // namespace widrow::detail
