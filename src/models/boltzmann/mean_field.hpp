// Independent units that stand for one valley of a machine at some temperature: each has the mean
// that the others' means give it.
#pragma once

#include "models/boltzmann/microstate.hpp"

namespace widrow::detail {

class MeanField {
 public:
  /// With every free unit on, or off. `clamped` is as in Conditions, and is borrowed.
  MeanField(const Couplings& couplings, double beta, std::span<const std::int8_t> clamped, bool on);

  /// The same machine, begun afresh.
  [[nodiscard]] MeanField with_all(bool on) const { return {*couplings_, beta_, clamped_, on}; }

  [[nodiscard]] const Couplings& couplings() const { return *couplings_; }
  [[nodiscard]] std::size_t units() const { return means_.size(); }
  [[nodiscard]] bool is_free(std::size_t unit) const {
    return clamped_.empty() || clamped_[unit] == 0;
  }
  [[nodiscard]] double mean(std::size_t unit) const { return means_[unit]; }
  [[nodiscard]] double field(std::size_t unit) const { return fields_[unit]; }
  /// The unit's likelier value, and the other.
  [[nodiscard]] double mode(std::size_t unit) const {
    return 2 * means_[unit] > 1 + off_ ? 1 : off_;
  }
  [[nodiscard]] double rarer(std::size_t unit) const { return 1 + off_ - mode(unit); }
  /// Every unit at its mode.
  [[nodiscard]] Microstate bottom() const;
  /// About ln of the valley's part of Z: minus its free energy over T.
  [[nodiscard]] double log_weight() const;
  /// How many units differ from another's, counted in shares.
  [[nodiscard]] double distance(const MeanField& other) const;
  /// Jeffreys's divergence from another that has settled, in nats: one unit's part, and the whole.
  [[nodiscard]] double divergence(const MeanField& other, std::size_t unit) const;
  [[nodiscard]] double divergence(const MeanField& other) const;
  /// Whether they are two valleys. Two normal laws this far apart have just two peaks between them.
  [[nodiscard]] bool is_apart(const MeanField& other) const { return divergence(other) > 4; }

  void set(std::size_t unit, double mean);
  /// Updates the units in turn until they stay. Returns about the cycles that this took.
  double settle();

 private:
  const Couplings* couplings_;
  double beta_;
  double off_;
  std::span<const std::int8_t> clamped_;
  Buffer<double> means_;
  Buffer<double> fields_;
  /// The field that gave each mean; infinite for one that was set.
  Buffer<double> heard_;
  Pace pace_;
};

}  // namespace widrow::detail
