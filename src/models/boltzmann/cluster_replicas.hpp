// Replicas that move by Swendsen and Wang's update. A sweep bonds each satisfied pair with the
// chance 1 - exp(-2 |K| / T), and then offers each cluster of bonded units a flip, by Gibbs's rule
// for what that costs in the fields. A cluster that holds a clamped unit stays.
#pragma once

#include "models/boltzmann/bonds.hpp"
#include "platform/random.hpp"

namespace widrow::detail {

/// Its members do what those of Replicas do. Its memory lies in the Scratch that it is given.
class ClusterReplicas {
 public:
  ClusterReplicas(const Bonds& bonds, std::size_t count, Scratch& scratch);

  /// `known` is borrowed.
  void place(std::size_t r, Stream stream, const std::int8_t* signs, const std::int8_t* known);
  void begin() {}

  /// Once for each replica, in order, while the Scratch is the thread's newest.
  void set_temperature(std::size_t r, double temperature);
  [[nodiscard]] Stream& stream(std::size_t r) { return baths_[r].stream; }
  void exchange(std::size_t a, std::size_t b) { std::swap(baths_[a], baths_[b]); }

  void sweep();

  void unpack(std::int8_t* const* targets) const;
  void measure(double* energies, double* sums) const;

 private:
  /// What a replica gives up in an exchange.
  struct Bath {
    double temperature;
    const std::uint32_t* chances;
    Stream stream;
  };

  [[nodiscard]] std::int8_t* values(std::size_t r) const { return values_ + r * stride_; }
  /// Sets the coin of each cluster's first unit, in a machine with fields.
  void weigh_clusters(std::size_t r);
  void pin_clusters(const std::int8_t* known);

  const Bonds* bonds_;
  const kernels::SpinClusters* kernels_;
  kernels::BondGraph graph_;
  Scratch* scratch_;
  std::size_t count_;
  std::size_t stride_;
  std::int8_t off_;
  std::int8_t* values_;
  /// Null for a replica with no clamped unit.
  const std::int8_t** known_;
  Bath* baths_;
  std::uint64_t* links_;
  std::uint32_t* parents_;
  std::int8_t* coins_;
  Pace pace_;
};

}  // namespace widrow::detail
