#pragma once

#include "models/associator/automatic_rate.hpp"
#include "models/associator/history.hpp"
#include "models/associator/moments.hpp"
#include "models/associator/options.hpp"
#include "models/associator/sparse_rule.hpp"
#include "runtime/supervised.hpp"

namespace widrow::detail {

/// The options that the two associators give the Widrow-Hoff rules.
struct DeltaOptions {
  bool online;
  bool bias;
  const LearningRate& learning_rate;
  std::size_t max_epochs;
  AssociatorGoal tol;
  std::optional<std::size_t> patience;
  bool shuffle;
  std::span<const double> salience{};  ///< Empty for ones.
  std::size_t record_every = 0;

  template <class Options>
  static DeltaOptions of(const Options& o, bool bias) {
    return {o.rule == AssociatorRule::widrow_hoff,
            bias,
            o.learning_rate,
            o.max_epochs,
            o.tol,
            o.patience,
            o.shuffle};
  }
};

/// The online and batch Widrow-Hoff rules, with what they keep between calls.
template <class T>
class WidrowHoff {
 public:
  /// What a call works out from its data before it changes anything.
  struct Plan {
    Moments moments;
    double largest_eigenvalue = 0;
    const double* lengths = nullptr;  ///< Of the patterns, for the online rule's automatic rate.
    std::optional<SparseRule<T>> sparse;  ///< For sparse data, and for any with saliences.
  };
  /// The plan lasts as long as `scratch`.
  [[nodiscard]] Plan plan(const LinearMap<T>& map, const Examples<T>& data,
                          const DeltaOptions& options, Scratch& scratch) const;

  void start(std::uint64_t seed) { stream_ = Stream(seed, 0); }
  /// Errors are means over `outputs` outputs, which may be more than the map has.
  void run(Plan plan, LinearMap<T>& map, const Examples<T>& data, const DeltaOptions& options,
           std::size_t outputs, Report& report, const TrainingCall& request);

  /// Of the latest call's data; empty for the online rule, and for long sparse rows.
  [[nodiscard]] const Moments& moments() const { return moments_; }
  [[nodiscard]] const WeightHistory<T>& history() const { return history_; }
  [[nodiscard]] WeightHistory<T>& history() { return history_; }
  /// What "auto" stands for now.
  [[nodiscard]] double automatic_rate(bool online) const {
    return online ? online_rate_.value() : batch_rate_.value();
  }

  void persist(Archive& archive, bool online, std::size_t inputs, std::size_t outputs);

 private:
  double batch_step(LinearMap<T>& map, const Examples<T>& data, const Plan& plan, bool bias,
                    double rate, double targets) const;
  double online_epoch(LinearMap<T>& map, const Examples<T>& data, const Plan& plan,
                      const DeltaOptions& options, std::span<const std::uint32_t> order,
                      double rate);

  Moments moments_;
  OnlineRate online_rate_;
  BatchRate batch_rate_;
  WeightHistory<T> history_;
  Stream stream_;
  Epochs epochs_;
};

/// The rate of equation 2.8, which must not change between epochs.
double constant_rate(const LearningRate& rate, double automatic);

}  // namespace widrow::detail
