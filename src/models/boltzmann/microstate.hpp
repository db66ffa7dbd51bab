// One state of a machine, with the field on each of its units.
#pragma once

#include <utility>

#include "models/boltzmann/couplings.hpp"

namespace widrow::detail {

struct Microstate {
  /// What a flip adds to the energy.
  [[nodiscard]] double cost(std::size_t unit) const { return steps[unit] * fields[unit]; }
  [[nodiscard]] bool is_on(std::size_t unit) const { return steps[unit] < 0; }
  void flip(std::size_t unit) {
    couplings->pass_on(unit, std::exchange(steps[unit], -steps[unit]), fields.data());
  }

  const Couplings* couplings = nullptr;
  /// What a flip adds to each unit's value.
  Buffer<double> steps;
  Buffer<double> fields;
};

}  // namespace widrow::detail
