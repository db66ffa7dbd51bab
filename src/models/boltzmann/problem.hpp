// Couplings, with the forms of them that sweeps and energies run on. It never changes.
#pragma once

#include "models/boltzmann/couplings.hpp"
#include "models/boltzmann/kernels/sweeps.hpp"

namespace widrow::detail {

class Problem {
 public:
  explicit Problem(Couplings given);

  [[nodiscard]] std::size_t units() const { return couplings.units(); }
  [[nodiscard]] double mean_degree() const { return couplings.mean_degree(); }
  /// Whether sweeps may list the chances of the few costs that a flip can have. A short sweep would
  /// not repay their exponentials.
  [[nodiscard]] bool has_levels() const { return exact && width < 4 && units() >= 64; }
  [[nodiscard]] kernels::SpinGraph graph() const;
  /// In float64, from the couplings. `states` (rows, units) holds values in the machine's coding.
  void energies(const std::int8_t* states, std::size_t rows, double* out) const;
  /// The states that a dense machine's `energies` likes to take together.
  static constexpr std::size_t energy_rows = 144;
  /// One state's energy, in multiply-adds.
  [[nodiscard]] double energy_work() const;

  Couplings couplings;
  /// No flip adds more to the energy.
  double greatest_cost = 0;
  /// What one whole unit of a field stands for.
  double quantum = 1;
  /// Every coefficient is a whole number of quanta.
  bool exact = false;
  /// Exact, in at most 16 bits, and no float64 sum of the coefficients rounds.
  bool countable = false;
  /// The size in bytes of the narrowest type that holds the fields.
  std::size_t width = 4;
  /// No field is larger.
  std::int32_t reach = 0;
  /// 1 if all fields always have the parity of `reach`, otherwise 0.
  int parity_shift = 0;
  /// The fields when every unit is off.
  Buffer<std::int32_t> resting;

 private:
  void choose_quantum();
  void round_to_quanta();
  void fill_matrices();

  Buffer<std::int16_t> linear_;
  Buffer<std::int32_t> steps_;
  Buffer<std::uint64_t> ahead_;
  float margin_ = 0;
  Buffer<std::byte> rows_;
  std::size_t stride_ = 0;
  /// Where each row passes the diagonal.
  Buffer<std::uint32_t> middles_;
  /// For a dense machine, the triangle of J above the diagonal.
  Matrix<double> upper_;
};

}  // namespace widrow::detail
