// Replicas that follow each Gibbs sweep with jumps between the machine's Valleys.
//
// A jump sets an assembly's members to their means in the valley that they are not in, and then
// draws each in turn by Gibbs's rule, which leads to a typical state of that valley. The way back
// is the same from the other side. The chance of either way is a product over the members, so the
// jump can be accepted exactly, as Hastings showed.
#pragma once

#include <map>

#include "models/boltzmann/problem.hpp"
#include "models/boltzmann/valleys.hpp"
#include "platform/random.hpp"

namespace widrow::detail {

/// Its members do what those of Replicas do.
class JumpReplicas {
 public:
  /// It finds the valleys for each replica's temperature and clamped units, unless some are given.
  JumpReplicas(const Problem& problem, std::size_t count, const Valleys* given = nullptr);

  /// `known` is borrowed.
  void place(std::size_t r, Stream stream, const std::int8_t* signs, const std::int8_t* known);
  void begin() {}

  /// After `place`.
  void set_temperature(std::size_t r, double temperature);
  [[nodiscard]] Stream& stream(std::size_t r) { return baths_[r].stream; }
  void exchange(std::size_t a, std::size_t b) { std::swap(baths_[a], baths_[b]); }

  void sweep();

  void unpack(std::int8_t* const* targets) const;
  void measure(double* energies, double* sums) const;

 private:
  /// What a replica gives up in an exchange.
  struct Bath {
    double beta = 1;
    const Valleys* valleys = nullptr;
    Stream stream;
  };

  /// Fills `noise_`. By Gibbs's rule, a flip is made if its cost / T is below its noise.
  void draw_noise(Stream& stream, std::size_t count);
  void flip(Microstate& state, std::size_t unit);
  void try_jump(const Assembly& assembly, Bath& bath);
  /// Sweeps the members of `trial_`, which begin at the bottom of a side, and flips the k-th if
  /// `flips(k, cost / T)`. Returns ln of the outcome's weight relative to the bottom's, over the
  /// chance that Gibbs's rule leads to it.
  template <class Flips>
  double sweep_members(const Assembly& assembly, std::size_t side, double beta, const Flips& flips);

  const Problem* problem_;
  const Valleys* given_;
  /// By temperature and clamped units.
  std::map<std::pair<double, Buffer<std::int8_t>>, Valleys> found_;
  std::int8_t off_;
  /// (replicas, units)
  Buffer<std::int8_t> values_;
  std::vector<const std::int8_t*> known_;
  std::vector<Bath> baths_;
  /// The replica whose turn it is.
  Microstate now_;
  /// Valid for the members of one assembly.
  Microstate trial_;
  /// By member.
  Buffer<double> noise_;
  Buffer<double> odds_;
  Buffer<double> far_fields_;
  Pace pace_;
};

}  // namespace widrow::detail
