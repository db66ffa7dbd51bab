// Copies of a machine that sweep together, each with its own state, temperature and stream.
#pragma once

#include <widrow/boltzmann.hpp>

#include "models/boltzmann/plan.hpp"

namespace widrow::detail {

/// Its memory lies in the Scratch that it is given.
class Replicas {
 public:
  Replicas(const Problem& problem, const Plan& plan, std::size_t count, FlipRule rule,
           Scratch& scratch);

  /// Sets replica r from `signs`, where 0 (or a null pointer) draws a random state from `stream`,
  /// and clamps the units flagged in `known`. The rest of the stream drives its sweeps.
  void place(std::size_t r, Stream stream, const std::int8_t* signs, const std::int8_t* known);
  /// Once, after every replica is placed.
  void begin();

  /// For one replica under Gibbs's rule, or for all under either.
  void set_temperature(std::size_t r, double temperature);
  void set_temperature(double temperature);
  [[nodiscard]] Stream& stream(std::size_t r) { return streams_[r]; }
  /// Exchanges the temperatures and streams, which is as good as exchanging the states.
  void exchange(std::size_t a, std::size_t b);

  void sweep();

  /// Writes the values of replica r to targets[r], or to row r of `states`.
  void unpack(std::int8_t* const* targets) const;
  void unpack(std::int8_t* states) const;
  /// Each replica's energy, and the sum of its values.
  void measure(double* energies, double* sums) const;

 private:
  struct Context;

  /// From unit `begin` on.
  [[nodiscard]] kernels::SpinBlock block_at(std::size_t block, std::size_t begin = 0) const;
  /// Calls `body(graph, block, begin)` as if each stretch of units were a machine without edges.
  template <class Body>
  void for_stretches(std::size_t block, const Body& body) const;
  /// Where a replica's first unit lies; the others follow `lanes_` apart.
  [[nodiscard]] std::size_t origin(std::size_t r) const;
  [[nodiscard]] std::size_t replica_in(std::size_t block, std::size_t lane) const;
  [[nodiscard]] bool decide(std::size_t r, std::size_t unit) const;
  void choose_levels();
  template <class Pass>
  void run(Pass pass);
  template <class Body>
  decltype(auto) with_fields(const Body& body) const;

  const Problem* problem_;
  const kernels::Boltzmann* kernels_;
  kernels::SpinGraph graph_;
  std::size_t count_;
  std::size_t width_;
  std::size_t lanes_;
  std::size_t blocks_;
  std::size_t block_size_;
  FlipRule rule_;
  bool gibbs_ = true;
  std::byte* fields_;
  std::byte* marks_;
  Stream* streams_;
  double* temperatures_;
  std::uint32_t* key_a_;
  std::uint32_t* key_b_;
  float* scales_;
  std::int16_t* chances_;
  kernels::Levels levels_;
  bool levels_stale_ = true;
  /// About the elements that the visit of one unit touches.
  std::size_t unit_work_;
  /// The units of one kernel call.
  std::size_t stretch_;
  Pace pace_;
};

}  // namespace widrow::detail
