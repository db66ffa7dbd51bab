// One chain of a survey.
#pragma once

#include "models/boltzmann/jump.hpp"
#include "models/inverse_ising/kernels/walk.hpp"
#include "models/inverse_ising/states.hpp"

namespace widrow::detail::inverse_ising {

/// A chain's samples, and the log of each level's weight as they tell it, less some constant.
struct Trail {
  States states;
  Buffer<double> logs;
};

class Walker {
 public:
  /// `weights` has the rows of Walk::weights and then one of biases, and `couplings` is the same
  /// machine. Both must outlast this.
  Walker(const Matrix<float>& weights, const Couplings& couplings, std::size_t visible,
         Stream stream);
  Walker(const Walker&) = delete;
  Walker& operator=(const Walker&) = delete;

  /// Is driven up through all the levels, and then returns to the state that it had at `home`. The
  /// weights follow from the rates of the flips between levels. A chain that is driven lags, so
  /// they err on the light side.
  Trail climb(std::size_t home);
  /// Takes so many samples, `thin` sweeps apart. `biases` holds the log of a factor on each level's
  /// weight. A level that it never reaches has the weight 0, and any other has a sample.
  Trail roam(std::size_t samples, std::size_t thin, const Buffer<double>& biases,
             std::span<const Assembly> assemblies);

 private:
  [[nodiscard]] States no_states() const { return {0, walk_.units, walk_.units - walk_.visible}; }
  void sweep();
  void record(States& states) const;
  void try_jump(const Assembly& assembly, const Buffer<double>& biases);

  const kernels::Walking* kernels_ = &kernels::use<kernels::Walking>();
  /// The fields, the signs and the noise.
  Matrix<float> rows_;
  Buffer<float> lifts_;
  kernels::Walk walk_;
  /// The chain's state as a Jump reads it.
  Microstate now_;
  Jump jump_;
  Stream stream_;
  Pace pace_;
};

}  // namespace widrow::detail::inverse_ising
