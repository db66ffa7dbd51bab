// The gradient of the likelihood: <s_i s_j> clamped to the patterns, less <s_i s_j> running free.
#pragma once

#include "models/boltzmann/options.hpp"
#include "models/boltzmann/problem.hpp"
#include "models/boltzmann/signs.hpp"

namespace widrow::detail {

struct Contrast {
  Matrix<double> gradient;
  double error = 0;
  /// The signs at which the free-running chains have ended, if there were any.
  Buffer<std::int8_t> chains{};
};

Contrast exact_contrast(const Matrix<double>& weights, const TrainingPatterns& patterns);
/// For the epoch that follows those of the report. The free phase goes on from `chains`.
Contrast sampled_contrast(const Problem& problem, const TrainingPatterns& patterns,
                          const BoltzmannOptions& options, const Buffer<std::int8_t>& chains,
                          const Report& report);

}  // namespace widrow::detail
