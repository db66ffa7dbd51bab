// Annealing with one bit to the read, for couplings that are small whole multiples of one number.
//
// A coupling of k quanta is k bonds, and a field is bonds to a unit that is always on. The random
// numbers are windows on a table: too coarse for statistics, but good enough for a search.
#pragma once

#include "models/solver/annealer.hpp"
#include "models/solver/kernels/multispin.hpp"

namespace widrow::detail {

class MultispinAnnealer {
 public:
  struct Read {
    /// Bit i is set if unit i is on.
    Buffer<std::uint64_t> bits;
    double energy = 0;
  };

  /// Whether it can take this bipolar problem, and would sweep its reads clearly faster.
  static bool beats(const Annealer& annealer);
  explicit MultispinAnnealer(const Problem& bipolar);

  /// These are as in Annealer.
  [[nodiscard]] static std::size_t reads() { return Kernels::reads; }
  [[nodiscard]] double sweep_work() const { return sweep_work_; }
  [[nodiscard]] std::vector<Read> cool(std::span<const Read* const> starts,
                                       const Temperatures& temperatures, std::size_t begin,
                                       std::size_t end, Task& task) const;
  [[nodiscard]] Candidate candidate(const Read& read) const;

 private:
  using Kernels = kernels::Multispin;
  class Allowances;

  void add_row(std::size_t unit, std::span<const std::pair<std::size_t, double>> couplings);
  /// Calls `body(graph)` for stretches of the first `count` rows.
  template <class Body>
  void for_stretches(std::size_t count, const Body& body) const;
  [[nodiscard]] std::vector<Read> unpacked(std::uint64_t* spins) const;

  const Problem* problem_;
  const Kernels* kernels_ = &kernels::use<Kernels>();
  double sweep_work_;
  /// Of 64 units, with the one that is always on.
  std::size_t blocks_;
  /// Those of the units, by their number of bonds, and last that of the one that is always on.
  Buffer<Kernels::Row> rows_;
  Buffer<Kernels::Bonds> bonds_;
  /// Each is counted from both its ends.
  double all_bonds_ = 0;
  /// The bits of a plane of allowances, in a random order.
  Buffer<std::uint16_t> places_;
};

}  // namespace widrow::detail
