// The Hebbian and Widrow-Hoff rules on sparse patterns.
#pragma once

#include "models/linear/linear_map.hpp"
#include "runtime/supervised.hpp"

namespace widrow::detail {

/// One call's patterns, as a map scales them.
template <class T>
class SparseRule {
 public:
  /// X may be dense. It lasts as long as `scratch`. `salience` is empty for ones.
  SparseRule(const Examples<T>& data, const Scaler<T>& scaler, bool bias,
             std::span<const double> salience, Scratch& scratch);

  [[nodiscard]] const SparsePatterns<T>& patterns() const { return patterns_; }
  [[nodiscard]] SparseLayer<T> layer(LinearMap<T>& map, Scratch& scratch,
                                     bool answers = true) const {
    return map.sparse_layer(patterns_.rest, bias_, scratch, answers);
  }

  /// As learn_online does.
  double learn(const SparseLayer<T>& layer, std::span<const std::uint32_t> order, T rate) const;
  /// The weighted sum of the squared errors of `map`. Unless `into` is null, it gains `rate` times
  /// the outer products of the weighted errors and the patterns.
  double errors(LinearMap<T>& map, LinearMap<T>* into = nullptr, T rate = 0) const;
  /// The same with the targets in place of the errors.
  void add_products(LinearMap<T>& into) const;
  /// As largest_correlation does.
  [[nodiscard]] double largest_correlation(double tolerance) const;

 private:
  /// Shows the rows to `from`, or to a layer of zeros if that is null, and teaches `into`, unless
  /// that is null. Returns the weighted sum of the squared errors.
  double present(const SparseLayer<T>* from, const SparseLayer<T>* into,
                 std::span<const std::uint32_t> order, T rate) const;
  [[nodiscard]] std::span<const std::uint32_t> all_rows(Scratch& scratch) const;

  SparsePatterns<T> patterns_;
  WeightedRows<T> targets_;
  std::size_t inputs_;
  bool bias_;
};

/// The weights that a few sparse patterns can change, so that undoing an epoch does not take a copy
/// of them all.
template <class T>
class TouchedWeights {
 public:
  /// It is empty if they are not few.
  TouchedWeights(LinearMap<T>& map, const SparsePatterns<T>& patterns, std::size_t rows,
                 Scratch& scratch);

  explicit operator bool() const { return !inputs_.empty(); }
  void keep();
  /// Swaps the map's weights with those that were kept.
  void exchange();
  [[nodiscard]] bool finite() const;

 private:
  Matrix<T>* matrix_;
  std::span<std::uint32_t> inputs_;
  T* kept_ = nullptr;
};

}  // namespace widrow::detail
