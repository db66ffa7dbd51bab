// What a fitted RBM does with the caller's arrays.
#pragma once

#include "models/boltzmann/arguments.hpp"
#include "models/rbm/layers.hpp"
#include "models/rbm/options.hpp"
#include "models/rbm/recent.hpp"

namespace widrow::detail {

/// Rows of `view` from `first` as values from 0 to 1: `x` itself, or for -1/+1 a copy.
template <class T>
const T* unit_values(const T* x, std::size_t first, std::size_t rows, const View& view,
                     std::string_view name, Coding coding, Scratch& scratch);

/// The parameters, and the operations on them.
template <class T>
class Rbm : public Impl {
 public:
  [[nodiscard]] Array hidden_means(const Inputs& arrays) const;
  [[nodiscard]] Array visible_means(const Inputs& arrays) const;
  [[nodiscard]] Array free_energies(const Inputs& arrays) const;
  [[nodiscard]] Results log_likelihoods(const Inputs& arrays, const EstimateOptions& given) const;
  [[nodiscard]] Results partition(const Inputs& arrays, const LogPartitionArguments& given) const;
  [[nodiscard]] Array pseudo_likelihoods(const Inputs& arrays) const;
  /// The pseudo-likelihood from one unit a row, which the fit's seed picks.
  [[nodiscard]] Array score_samples(const Inputs& arrays) const;
  [[nodiscard]] Array sample(const Inputs& arrays, const RBMSampleOptions& options) const;

 protected:
  RBMOptions options_;
  Layers<T> layers_;
  /// Empty in a file from before it was kept, which goes on with plain steps and random starts.
  std::optional<Recent<T>> recent_;
  Coding coding_ = Coding::binary;

 private:
  /// Calls `body(row, v, net)` with each pattern's values and the hidden units' net inputs.
  void for_patterns(const View& x, double passes,
                    FunctionRef<void(std::size_t, const T*, const T*)> body) const;
  /// `score(row, v, net)` for each pattern.
  [[nodiscard]] Array scores(const Inputs& arrays, double passes,
                             FunctionRef<double(std::size_t, const T*, const T*)> score) const;
};

}  // namespace widrow::detail
