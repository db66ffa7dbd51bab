// How well a kernel with given length scales and ridge accounts for a sample of the points.
#pragma once

#include "linalg/minimize.hpp"
#include "models/rbf/interpolation.hpp"

namespace widrow::detail::rbf {

struct Hypothesis {
  RBFKernel kernel;
  int degree;
  double width;
  Buffer<double> stretch;  ///< Multiplies each input's length scale.
  double ridge;
  /// The centres of the network to come, whose least ridge is added.
  std::size_t order;
};

/// A place between the points, and a block of points that is as wide as the gap around that place.
/// The block starts with its middle point, which is the nearest to the place.
struct Gap {
  Buffer<double> place;
  Buffer<std::uint32_t> block;
};

class Sample {
 public:
  /// With a `constant` term in the tail, the targets may be shifted.
  Sample(Points points, bool constant);

  [[nodiscard]] const Points& points() const { return points_; }
  /// The usual distance between neighbours, and between any two points.
  [[nodiscard]] double spacing() const { return spacing_; }
  [[nodiscard]] double reach() const { return reach_; }
  [[nodiscard]] Sample of_outputs(std::span<const std::uint32_t> outputs) const;
  /// What each output was divided by.
  [[nodiscard]] const Buffer<double>& units() const { return units_; }
  /// Gaps that are far wider than the spacing, as between survey lines, if they are common and the
  /// inputs few.
  [[nodiscard]] std::vector<Gap> wide_gaps() const;
  /// Whether neighbours contradict each other, as those of parity do, more than noise would.
  [[nodiscard]] bool alternates() const;

 private:
  Points points_;
  Buffer<double> units_;
  double spacing_ = 0;
  double reach_ = 0;
};

/// The Gaussian process of a hypothesis, factored on a sample, which it borrows.
class Process {
 public:
  Process(const Sample& sample, Hypothesis hypothesis);

  /// Each output's negative log marginal likelihood; infinite if the system is singular.
  [[nodiscard]] Buffer<double> surprises() const;
  /// Their sum, by the logarithms of the width, of each stretch if asked, and of the ridge as a
  /// share of the kernel's amplitude.
  [[nodiscard]] Quadratic expand(bool stretches, bool ridge_given) const;

  /// The sum over the outputs of the logarithm of the squared mean absolute error on held-out
  /// points. A mean of squares would be settled by the few that have to be extrapolated.
  [[nodiscard]] double held_out_error() const;
  /// For each output, the multiple of the kernel that error bars need to cover the wide gaps in the
  /// data, or 0 if the likeliest does.
  [[nodiscard]] Buffer<double> variances_for(const std::vector<Gap>& gaps) const;

  /// One random sum of the outputs that vary, which can stand for them all.
  struct Blend {
    Buffer<double> targets;
    Buffer<double> weights;  ///< They are in proportion to the residuals.
    double outputs = 0;
  };
  [[nodiscard]] Blend blend() const;

 private:
  const Sample* sample_;
  Hypothesis hypothesis_;
  Points points_;  ///< Stretched.
  Monomials monomials_;
  Interpolation system_;
  std::optional<Evidence> evidence_;
};

}  // namespace widrow::detail::rbf
