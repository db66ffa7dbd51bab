// One chain of a survey, and what it has seen.
#pragma once

#include "models/inverse_ising/kernels/walk.hpp"
#include "models/inverse_ising/states.hpp"
#include "platform/random.hpp"

namespace widrow::detail::inverse_ising {

/// What a chain's samples show of the flips between a level and the one below.
struct Link {
  /// ln(the upper level's share / the lower's), by detailed balance.
  [[nodiscard]] double slope() const { return exact_log(up / lower * upper / down) - lift; }

  /// The bias under which the rates are taken. If it makes the two levels about equal, most of the
  /// rates' noise cancels from link to link (Bennett's acceptance ratio).
  float lift = 0;
  /// The number of samples at either level, and the sums of their Walking::Rates.
  double lower = 0;
  double upper = 0;
  double up = 0;
  double down = 0;
};

/// How one or more chains have come upon a level by themselves, once they had settled.
struct Visits {
  /// So many tell the mass to 3%.
  static constexpr double sure_trips = 1024;

  [[nodiscard]] bool frequent() const { return trips >= 16 && mass > 1e-200; }

  double samples = 0;
  /// Over all sweeps: the trips from home that led here, and the sum of 1 / bias.
  double trips = 0;
  double mass = 0;
};

/// The log of each level's share. It goes by mass where visits are frequent, since that allows for
/// flips of assemblies, and from there on by the slopes, of which the k-th leads up to level k.
/// Slopes carry the error of a mass to all the levels beyond, so they go on from the latest level
/// with `sure` trips, or a quarter of the most that any has.
Buffer<double> level_shares(const Buffer<Visits>& visits, const Buffer<double>& slopes,
                            double sure = Visits::sure_trips);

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
  Walker(const Matrix<float>& weights, std::size_t visible, std::size_t home, Stream stream);
  Walker(const Walker&) = delete;
  Walker& operator=(const Walker&) = delete;

  /// Goes through all the levels, held between two at a time for at least `dwell` sweeps, and then
  /// returns to the state that it had at the level `home`.
  void drive(bool upward, std::size_t dwell);
  /// Takes so many samples, `thin` sweeps apart, under a bias that it renews as it learns. `usual`
  /// holds the log of each level's share in the data.
  void roam(std::size_t samples, std::size_t thin, const Buffer<double>& usual,
            std::span<const Assembly> known);
  [[nodiscard]] Buffer<double> slopes() const;
  [[nodiscard]] Buffer<double> log_shares() const { return level_shares(visits, slopes()); }

  States states;
  /// Link k leads up to level k. The first and the last lead nowhere.
  Buffer<Link> links;
  Buffer<Visits> visits;
  /// Those between the valleys that `drive` passed.
  std::vector<Assembly> assemblies;

 private:
  [[nodiscard]] const float* row(std::size_t unit) const {
    return walk_.weights + unit * walk_.stride;
  }
  void sweep();
  void record();
  void note_visit();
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
  std::size_t home_;
  /// Twice the times that the chain has been at home or passed it, and 1 more while it is above.
  std::size_t trip_ = 2;
  /// That of each level's latest visit.
  Buffer<std::size_t> last_trips_;
  /// Room for an assembly's members.
  std::vector<const Assembly::Member*> sorted_;
  Stream stream_;
  Pace pace_;
};

}  // namespace widrow::detail::inverse_ising
