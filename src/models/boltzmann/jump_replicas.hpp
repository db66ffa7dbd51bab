// Replicas that follow each Gibbs sweep with Jumps between the machine's Valleys.
#pragma once

#include <map>

#include "models/boltzmann/jump.hpp"
#include "models/boltzmann/problem.hpp"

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

  void flip(std::size_t unit);
  void try_jump(const Assembly& assembly, Bath& bath);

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
  Jump jump_;
  Buffer<double> noise_;
  Pace pace_;
};

}  // namespace widrow::detail
