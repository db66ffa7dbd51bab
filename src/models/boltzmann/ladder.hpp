// Inverse temperatures that lie equally far apart, as the machine's own energies measure it.
//
// A step of d beta, over which the mean energy falls by dE, has the length sqrt(d beta dE). For a
// short step that is d beta times the deviation of the energy, the thermodynamic length. Equal
// steps give a ladder equal swap rates, and importance sampling the least variance.
#pragma once

#include <vector>

#include "models/boltzmann/sampler.hpp"

namespace widrow::detail {

/// Rising inverse temperatures.
class Betas {
 public:
  /// A first guess of so many steps: geometric, but for betas too small to matter to any flip.
  Betas(const Problem& problem, double first, double last, std::size_t steps);

  [[nodiscard]] std::size_t steps() const { return values_.size() - 1; }
  double operator[](std::size_t k) const { return values_[k]; }
  /// From the first to each, given the mean energy at each.
  [[nodiscard]] std::vector<double> distances(std::span<const double> energies) const;
  /// Becomes so many steps of equal length between the same ends. Returns, for each new beta, the
  /// nearest of the old.
  std::vector<std::size_t> respace(const std::vector<double>& distances, std::size_t steps);

 private:
  std::vector<double> values_;
};

/// Temperatures from ends[0] to ends[1], of which neighbours swap about half the time.
std::vector<double> choose_ladder(const Sampler& sampler, const std::vector<double>& ends,
                                  ChainUpdate update, std::uint64_t seed);

}  // namespace widrow::detail
