// Tunes candidates for a network on samples of the points, and judges them there.
#pragma once

#include "models/rbf/likelihood.hpp"
#include "models/rbf/search.hpp"

namespace widrow::detail::rbf {

/// A ridge of this many times the kernel's amplitude leaves only the tail.
constexpr double most_ridge_share = 1e4;

/// Sets of outputs that share a ridge.
using Groups = std::vector<Buffer<std::uint32_t>>;

struct Candidate {
  RBFKernel kernel;
  bool stretched;
  /// The logarithms of the width, of each stretch, and of each group's ridge as a share of the
  /// kernel's amplitude.
  Buffer<double> logs;
  // What Tuner::judged found.
  double surprise = HUGE_VAL;
  double error = HUGE_VAL;

  /// It has no ridge, and nothing to tune.
  [[nodiscard]] bool exact() const { return logs.back() == -HUGE_VAL; }
};

/// A candidate with its process on each sample.
struct Trial {
  Candidate candidate;
  std::vector<std::unique_ptr<Process>> processes{};
  double surprise = 0;  ///< The negative log posterior.
};

/// Keeps the likelier of the two, and returns by how much that is `other`.
inline double prefer(Trial& trial, Trial other) {
  const double gain = trial.surprise - other.surprise;
  if (gain > 0) trial = std::move(other);
  return gain;
}

class Tuner {
 public:
  /// The parts are taken for independent. Climbs end at steps of `tolerance` nats an output.
  Tuner(const Search& search, std::span<const Points> parts, double tolerance);
  /// For the candidates of an `earlier` round.
  Tuner(const Tuner& earlier, std::span<const Points> parts, double tolerance);

  /// The points of all parts.
  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] std::size_t inputs() const { return inputs_; }
  [[nodiscard]] double spacing() const { return spacing_; }
  [[nodiscard]] double reach() const { return reach_; }
  [[nodiscard]] const Sample& first_sample() const { return samples_[0]; }
  [[nodiscard]] int degree_of(RBFKernel kernel) const {
    return std::max(search_->degree.value_or(0), least_degree(kernel));
  }

  /// With every stretch 1, and every ridge this share of the kernel's amplitude.
  [[nodiscard]] Candidate at(RBFKernel kernel, bool stretched, double width, double share) const;
  [[nodiscard]] Trial trial_of(Candidate c) const;

  // Places to start from.
  [[nodiscard]] Trial afresh(RBFKernel kernel, bool stretched) const;
  void admit_noise(Trial& trial) const;
  void borrow(Trial& trial, const Candidate& lender) const;

  [[nodiscard]] Trial climbed(Trial trial) const;
  /// If the residuals hide detail along an input or two, climbs from there too.
  void seek_detail(Trial& trial) const;
  [[nodiscard]] Candidate tuned(Trial trial) const { return judged(climbed(std::move(trial))); }
  [[nodiscard]] Candidate judged(Trial trial) const;

  [[nodiscard]] Choice choice_of(const Candidate& c) const;
  /// As Candidate::error, for a choice that was made elsewhere.
  [[nodiscard]] double error_of(const Choice& choice) const;

 private:
  void take(std::span<const Points> parts);
  [[nodiscard]] Groups groups_by_noise() const;
  [[nodiscard]] Buffer<double> least_variance(const Candidate& c) const;
  [[nodiscard]] std::size_t parts() const { return samples_.size() / groups_.size(); }
  [[nodiscard]] Hypothesis hypothesis(const Candidate& c, std::size_t group) const;
  [[nodiscard]] Quadratic expand(const Trial& trial) const;

  const Search* search_;
  double tolerance_;
  std::size_t inputs_;
  std::size_t outputs_;
  Groups groups_;
  std::vector<Sample> samples_;  ///< For each part, one a group.
  std::size_t size_ = 0;
  double spacing_ = 1;
  double reach_ = 1;
  double slack_ = 1;
};

}  // namespace widrow::detail::rbf
