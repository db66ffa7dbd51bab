// The moments that a fit must match, and how well the data knows them.
#pragma once

#include "models/inverse_ising/states.hpp"

namespace widrow::detail::inverse_ising {

/// All that inverse Ising needs of the rows: how often each pair of units was on together.
struct Counts {
  Counts() = default;
  /// From signs (rows, units).
  Counts(std::span<const std::int8_t> signs, std::size_t units);
  /// Whether each pair's counts could have come from rows of so many units, or from none.
  [[nodiscard]] bool possible(std::size_t units) const;

  double rows = 0;
  Triangle together;
};

class Target {
 public:
  Target(const Counts& counts, std::size_t visible);

  [[nodiscard]] std::size_t units() const { return active.size(); }
  [[nodiscard]] double mean(std::size_t unit) const { return moments[diagonal(unit)]; }
  /// The couplings of a unit, for each row in which it is active. From about 1, a machine that fits
  /// the noise of the pairs is a spin glass, with deep valleys far from any data.
  [[nodiscard]] double load() const {
    const auto n = static_cast<double>(units());
    return n * n / (rows * level_mean + n);
  }
  /// From here, holding back the noise of the pairs takes much of the room that the goal leaves.
  [[nodiscard]] bool heavy() const { return load() > 0.25; }
  /// The level from which a state is nothing like the data.
  [[nodiscard]] double far_level() const { return level_mean + 8 * std::sqrt(level_variance); }
  /// Of differences in moments, in standard errors.
  [[nodiscard]] Sizes errors(const Triangle& differences) const;
  [[nodiscard]] double error(const Triangle& differences) const {
    return errors(differences).larger();
  }

  /// The parameters of all units, from a machine's weights on signs. A hidden unit is active if on.
  [[nodiscard]] Triangle parameters(const Matrix<double>& weights) const;
  /// Changes those weights as `change` does the parameters of the visible units.
  void apply(const Triangle& change, Matrix<double>& weights) const;

  double rows;
  /// The sign of each visible unit's active state.
  Buffer<std::int8_t> active;
  Triangle moments;
  /// Of the number of active units. The variance is taken to be at least 1.
  double level_mean = 0;
  double level_variance = 0;

 private:
  /// The square of a moment's standard error.
  [[nodiscard]] double variance(std::size_t place) const;
};

/// Coordinates x in which the likelihood of independent units has the curvature 1 every way: a
/// coupling acts on the units less their means, and each term is scaled by its deviation.
class Whitening {
 public:
  /// With `stiffness`, a penalty on the couplings of so many times their curvature is included.
  explicit Whitening(const Target& target, double stiffness = 0);

  /// Of a term, in the parameters.
  [[nodiscard]] double curvature(std::size_t place) const {
    return 1 / (scales_[place] * scales_[place]);
  }
  [[nodiscard]] Triangle parameters(Triangle x) const;
  /// From the gradient in the parameters, that in x.
  [[nodiscard]] Triangle gradient(Triangle slopes) const;

 private:
  Buffer<double> means_;
  Triangle scales_;
};

}  // namespace widrow::detail::inverse_ising
