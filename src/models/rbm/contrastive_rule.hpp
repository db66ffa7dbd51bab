// How an RBM learns: by contrastive divergence, plain or with the automatic rule's refinements.
#pragma once

#include "data/sample_size.hpp"
#include "models/rbm/options.hpp"
#include "models/rbm/recent.hpp"

namespace widrow::detail {

/// What learning needs of an RBM.
template <class T>
struct Trainee {
  Layers<T>& layers;
  std::optional<Recent<T>>& recent;
  const RBMOptions& options;
  Report& report;
};

template <class T>
class ContrastiveRule {
 public:
  ContrastiveRule() = default;
  explicit ContrastiveRule(std::uint64_t seed) : stream_(seed, 0) {}

  /// The machine to start from, for patterns (rows, visible).
  static Layers<T> first_layers(const T* x, std::size_t rows, std::size_t visible,
                                std::size_t hidden, std::uint64_t seed);

  /// `x` holds values from 0 to 1.
  void train(const Trainee<T>& machine, const T* x, std::size_t rows, const TrainingCall& request);
  void persist(Archive& archive, const Layers<T>& layers);

 private:
  double share_of_batch(const WeightedRows<T>& patterns, std::size_t batch_size);
  [[nodiscard]] double whole_batches() const { return static_cast<double>(updates_) - shortfall_; }
  [[nodiscard]] double slowness(const Layers<T>& layers) const;
  [[nodiscard]] std::size_t chains_wanted(std::size_t batch) const;
  void run_chains(const Layers<T>& layers, const RBMOptions& options, const Contrasts<T>& work,
                  std::size_t m, Pace& pace);
  void step(Layers<T>& layers, std::optional<Recent<T>>& recent, const Contrasts<T>& work,
            std::size_t m, T rate);
  void average(Layers<T>& mean, std::size_t batches, std::size_t chain_steps) const;

  /// Under the automatic rule, the weights that take the steps. The machine's own are their mean.
  std::optional<Layers<T>> moving_;
  /// The hidden states of the persistent chains, in rows, of which `n_chains_` have begun.
  Buffer<T> chains_;
  std::size_t n_chains_ = 0;
  /// The first of those whose turn it is.
  std::size_t turn_ = 0;
  std::uint64_t updates_ = 0;
  /// What the updates on short calls have lacked of whole batches.
  double shortfall_ = 0;
  SampleSize size_;
  Stream stream_;
  Epochs epochs_;
};

}  // namespace widrow::detail
