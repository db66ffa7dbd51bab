// One chain of a survey, and what it has seen.
#pragma once

#include "models/inverse_ising/kernels/walk.hpp"
#include "models/inverse_ising/states.hpp"
#include "platform/random.hpp"

namespace widrow::detail::inverse_ising {

/// What the samples of each level have shown.
struct Tallies {
  struct Level {
    /// The number of samples, and the sums of their Walking::Rates.
    double samples = 0;
    double up = 0;
    double down = 0;
    /// The number of those that a settled chain came upon by itself, and their sum of 1 / bias.
    double visits = 0;
    double mass = 0;

    void add(const Level& more);
    [[nodiscard]] bool frequented() const { return visits >= 32 && mass > 1e-200; }
  };

  /// ln(share of level k / share of level k - 1), by detailed balance.
  [[nodiscard]] double slope(std::size_t k) const;
  /// By mass where chains go often, since that allows for flips of assemblies, and from there on by
  /// the slopes.
  [[nodiscard]] Buffer<double> log_shares() const;
  /// Of the distribution, from the states that were tallied.
  [[nodiscard]] Triangle moments(const States& states) const;

  Buffer<Level> levels;
};

/// The units in which two valleys differ. Single flips seldom lead from one to the other, so these
/// are also tried all at once.
struct Assembly {
  struct Member {
    std::uint32_t unit;
    /// As Walk::signs, in one of the valleys.
    float sign;
    /// sign_i sum_j w_ij sign_j, over the members.
    float bond;
  };
  Buffer<Member> members;
  /// The sum of the bonds, with each pair once.
  float cohesion = 0;
};

class Walker {
 public:
  /// `weights` has the rows of Walk::weights and then one of biases, and must outlast this.
  Walker(const Matrix<float>& weights, std::size_t visible, Stream stream);
  Walker(const Walker&) = delete;
  Walker& operator=(const Walker&) = delete;

  /// Goes through all the levels, held between two at a time for at least `dwell` sweeps, and then
  /// returns to the state that it had at the level `home`.
  void drive(bool upward, std::size_t dwell, std::size_t home);
  /// Takes so many samples, `thin` sweeps apart, under a bias that it renews as it learns. `usual`
  /// holds the log of each level's share in the data.
  void roam(std::size_t samples, std::size_t thin, const Buffer<double>& usual,
            std::span<const Assembly> known);

  States states;
  Tallies tallies;
  /// Those between the valleys that `drive` passed.
  std::vector<Assembly> assemblies;

 private:
  [[nodiscard]] const float* row(std::size_t unit) const {
    return walk_.weights + unit * walk_.stride;
  }
  void sweep();
  void record(bool settled);
  void find_valley();
  void try_flipping(const Assembly& assembly);
  void choose_bias(const Buffer<double>& usual);

  const kernels::Walking* kernels_ = &kernels::use<kernels::Walking>();
  /// The fields, the signs and the noise.
  Matrix<float> rows_;
  /// The log of each level's bias, the differences of those, and 1 / bias.
  Buffer<double> biases_;
  Buffer<float> lifts_;
  Buffer<double> masses_;
  kernels::Walk walk_;
  /// The signs at the bottom of the latest valley.
  Buffer<float> valley_;
  Stream stream_;
  Pace pace_;
};

}  // namespace widrow::detail::inverse_ising
