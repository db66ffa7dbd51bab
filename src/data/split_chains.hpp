// Whether Markov chains agree, and how many independent samples they are worth: the rank-normalised
// split R-hat and the bulk effective sample size of Vehtari, Gelman, Simpson, Carpenter and
// Buerkner (2021), which are the defaults of ArviZ and Stan.
#pragma once

#include <cstddef>
#include <span>

#include "platform/memory.hpp"

namespace widrow::detail {

/// The first and the second half of each of several series, by the ranks of their values.
class SplitChains {
 public:
  static constexpr std::size_t least_samples = 4;

  /// Each of `chains` holds so many finite samples.
  SplitChains(std::span<const double* const> chains, std::size_t samples);

  /// 1 if all samples are equal, and infinite if each half is constant but they differ.
  [[nodiscard]] double rhat() const;
  [[nodiscard]] double ess() const;

 private:
  std::size_t length_;
  /// The variance among all samples, and the mean of that within a half.
  struct Variances {
    double total = 0;
    double within = 0;
  };
  /// Fills `centered_` with the samples' scores, each less the mean of its half.
  Variances center(const Buffer<std::size_t>& levels, const Buffer<double>& scores);

  Buffer<double> centered_;
  Variances bulk_;
  /// Of the distances from the median.
  Variances tails_;
};

}  // namespace widrow::detail
