// LinearAssociator.
#include <cmath>

#include "data/column_moments.hpp"
#include "data/sample_size.hpp"
#include "models/associator/cosine.hpp"
#include "models/associator/earlier_rows.hpp"
#include "models/associator/patterns.hpp"
#include "models/associator/sparse_least_squares.hpp"
#include "models/associator/widrow_hoff.hpp"
#include "models/kinds.hpp"
#include "models/linear/one_layer.hpp"
#include "models/linear/sequence.hpp"
#include "platform/pace.hpp"

namespace widrow::detail {
namespace {

using enum AssociatorRule;

/// Whether some column's mean dwarfs its spread, so that W x and the bias would cancel.
template <class T>
bool far_from_origin(const Examples<T>& data, const Buffer<double>& means) {
  constexpr double dwarfs = 16;
  Buffer<double> spread(data.inputs);
  for (std::size_t i = 0; i < std::min<std::size_t>(data.rows, 32); ++i) {
    for (std::size_t j = 0; j < data.inputs; ++j) {
      spread[j] += std::abs(data.x_rows().at(i, j) - means[j]) / 32;
    }
  }
  return !std::equal(spread.begin(), spread.end(), means.begin(),
                     [](double s, double mean) { return std::abs(mean) <= dwarfs * s; });
}

template <class T>
class LinearAssociatorImpl : public OneLayer<T> {
  using OneLayer<T>::map_;
  using typename OneLayer<T>::Part;

 public:
  static void declare(Table<LinearAssociatorImpl> table) {
    using Self = LinearAssociatorImpl;
    OneLayer<T>::declare(table);
    table.from_weights({"weights", "bias"}, &Self::from_weights);
    table.operation("cosines", {"X", "y"}, &Self::cosines);
    table.operation("weights_at", {}, arguments<Steps>, &Self::weights_at);
    table.array("learning_rate", &Self::learning_rate).when(&Self::iterative);
    const auto recorded = [](const Self& m) { return static_cast<bool>(m.delta_.history()); };
    table.array("weight_history", [](const Self& m) { return m.delta_.history().weights(m.map_); })
        .when(recorded);
    table.array("bias_history", [](const Self& m) { return m.delta_.history().biases(m.map_); })
        .when(recorded);
  }

  void configure(const LinearAssociatorOptions& options) { options_ = options; }

  void learn(const Examples<T>& data, const TrainingCall& request) override {
    Scaling scaling = scaling_with(data);
    if (options_.rule == pinv) return solve(data, std::move(scaling));
    if (options_.rule == hebb) return add_products(data, std::move(scaling));
    auto options = DeltaOptions::of(options_, options_.bias);
    options.record_every = options_.record_every.value_or(0);
    if (options_.salience) {
      options.salience = *options_.salience;
      if (options.salience.size() != data.inputs) {
        refuse("salience has ", options.salience.size(), " values, but X has ", data.inputs,
               " columns; give one for each");
      }
    }
    const bool fresh = !this->fitted || scaling.scaler;
    LinearMap<T> map;
    if (fresh) {
      map = this->fitted ? map_ : LinearMap<T>(data.inputs, data.outputs);
      if (this->fitted) map.carry(scaling.columns, map.matrix);
      map.scaler = std::move(scaling.scaler);
    }
    Scratch scratch;
    auto plan = delta_.plan(fresh ? map : map_, data, options, scratch);
    if (fresh) adopt(std::move(map), data.flat, std::move(scaling));
    delta_.run(std::move(plan), map_, data, options, data.outputs, this->report, request);
  }

  void from_weights(const Inputs& arrays) {
    if (arrays.find("bias")) expect_learned_bias();
    adopt(LinearMap<T>::from(arrays), arrays.at("weights").rank() == 1);
  }

  [[nodiscard]] Array learning_rate() const {
    const double automatic = delta_.automatic_rate(options_.rule == widrow_hoff);
    return Array::scalar(rate_at(options_.learning_rate, this->report.epochs, automatic));
  }

  void set(Part part, const View& values) override {
    if (part == Part::bias) expect_learned_bias();
    map_.set(part, values);
    earlier_ = {};
    sparse_rows_ = {};
  }

  void persist(Archive& archive) override {
    this->persist_shape(archive);
    map_.persist(archive, this->inputs, this->outputs);
    earlier_.persist(archive, this->inputs, this->outputs);
    sparse_rows_.persist(archive, this->inputs, this->outputs);
    delta_.history().persist(archive, map_);
    moments_.persist(archive, "seen.moments", this->inputs);
    if (moments_) size_.persist(archive, "seen.size");
    archive.require(!moments_ || map_.scaler, "seen");
    if (!iterative()) return;
    delta_.persist(archive, options_.rule == widrow_hoff, this->inputs + (options_.bias ? 1 : 0),
                   this->outputs);
  }

 private:
  /// What a batch makes of the map of `scale`. It is empty if the map stays as it is.
  struct Scaling {
    SampleSize size;
    ColumnMoments moments;
    Scaler<T> scaler;
    Buffer<Rescaling> columns;  ///< From the earlier map, if there is one.
  };

  [[nodiscard]] bool iterative() const {
    return options_.rule == widrow_hoff || options_.rule == batch;
  }

  void expect_learned_bias() const {
    if (iterative() && !options_.bias) refuse("a Widrow-Hoff rule needs bias=True to hold a bias");
  }

  [[nodiscard]] Scaling scaling_with(const Examples<T>& data) const {
    Scaling next;
    if (this->fitted ? !moments_ : !options_.scale) return next;
    const WeightedRows<T> x = data.x_rows();
    next.size = size_;
    double share = 0;
    if (iterative()) {
      const BatchSize batch(x, data.y_rows());
      share = next.size.add(batch, moments_.excludes(x, size_.share_of(batch)));
    } else {  // these rules count a row again each time that it is given
      const double weight = total_weight(data);
      share = weight / (next.size.rows += weight);
    }
    if (iterative() && share == 0) return next;
    next.moments = moments_.blended(ColumnMoments(x, options_.bias), share);
    next.scaler = next.moments.template scaler<T>();
    next.columns = map_.scaler.in_terms_of(next.scaler);
    return next;
  }

  void adopt(LinearMap<T> map, bool one_dimension, Scaling scaling = {}) {
    if (!dense<T>().all_finite(map.matrix.data(), map.matrix.size())) {
      refuse("the weights for this data overflow the model's type; rescale X or y");
    }
    map_ = std::move(map);
    size_ = scaling.size;
    moments_ = std::move(scaling.moments);
    if (this->fitted) return;
    delta_.start(this->report.seed);
    this->adopt_shape(map_.inputs(), map_.outputs(), one_dimension);
  }

  void add_products(const Examples<T>& data, Scaling scaling) {
    LinearMap<T> map = this->fitted ? map_ : LinearMap<T>(data.inputs, data.outputs);
    if (scaling.scaler) map.scaler = std::move(scaling.scaler);
    // The weights are sums of y times the scaled x, and the bias is the sum of y.
    for (std::size_t i = 0; i < scaling.columns.size(); ++i) {
      const auto [gain, shift] = scaling.columns[i];
      for (std::size_t j = 0; j < data.outputs; ++j) {
        T& weight = map.as_units() ? map.matrix[j][i] : map.matrix[i][j];
        weight = static_cast<T>((weight - shift * map.bias(j)) / gain);
      }
    }
    Scratch scratch;
    if (data.sparse_x) {
      SparseRule<T>(data, map.scaler, options_.bias, {}, scratch).add_products(map);
      return adopt(std::move(map), data.flat, std::move(scaling));
    }
    T* weighted = data.weights != nullptr ? scratch.take<T>(data.rows * data.outputs) : nullptr;
    paced(weighted != nullptr ? data.rows : 0, data.outputs, [&](std::size_t row) {
      for (std::size_t i = row * data.outputs; i < (row + 1) * data.outputs; ++i) {
        weighted[i] = data.y[i] * data.weights[row];
      }
    });
    map.add_outer(data.x, weighted != nullptr ? weighted : data.y, data.rows, options_.bias);
    adopt(std::move(map), data.flat, std::move(scaling));
  }

  /// A ridge acts on the columns as they are scaled now, so it is left out of what is kept.
  Solution solve_rescaled(LeastSquares added, const Buffer<Rescaling>& columns,
                          EarlierRows& next) const {
    const double ridge = std::exchange(added.ridge, 0);
    Solution solution = earlier_.rescaled(columns, added.bias).solve(added, next);
    if (ridge == 0) return solution;
    added.rows = 0;
    added.ridge = ridge;
    EarlierRows unused;
    return next.rescaled({}, added.bias).solve(added, unused);
  }

  void solve_by_steps(LinearMap<T> map, const Examples<T>& data, Scaling scaling) {
    SparseLeastSquares all = sparse_rows_;
    all.add(data);
    const SparseLeastSquares::Outcome outcome = all.solve(map, options_.ridge, options_.bias);
    adopt(std::move(map), data.flat, std::move(scaling));
    sparse_rows_ = std::move(all);
    this->report.residual = outcome.residual;
    if (outcome.converged) return;
    this->report.warnings.emplace_back(
        "X is too ill-conditioned for least squares to converge on sparse rows; give a ridge");
  }

  void solve(const Examples<T>& data, Scaling scaling) {
    if (this->fitted && !earlier_ && !sparse_rows_) {
      refuse(
          "rule=\"pinv\" cannot add rows to weights that were given; call fit, or use "
          "rule=\"widrow_hoff\"");
    }
    LinearMap<T> map(data.inputs, data.outputs);
    if (options_.scale) map.scaler = scaling.scaler ? scaling.scaler : map_.scaler;
    if (sparse_rows_ || (!earlier_ && SparseLeastSquares::suits(data)))
      return solve_by_steps(std::move(map), data, std::move(scaling));
    const PatternRows<T> rows{data, map.scaler, false, false};
    const Buffer<double> weights(data.weights, data.weights + (data.weights ? data.rows : 0));
    const LeastSquares added{.rows = data.rows,
                             .inputs = data.inputs,
                             .outputs = data.outputs,
                             .source = rows,
                             .weights = data.weights ? weights.data() : nullptr,
                             .ridge = options_.ridge,
                             .bias = options_.bias,
                             .epsilon = std::numeric_limits<T>::epsilon()};
    EarlierRows next;
    const Solution solution =
        scaling.scaler ? solve_rescaled(added, scaling.columns, next) : earlier_.solve(added, next);
    map.write(solution.weights.data(), solution.weights.stride(), data.inputs, true);
    Buffer<double> lag(solution.means.begin(), solution.means.begin() + data.inputs);
    if (options_.bias && !map.scaler && far_from_origin(data, lag)) {
      map.scaler = {Buffer<T>(lag.begin(), lag.end()), Buffer<T>(data.inputs, 1)};
      for (std::size_t i = 0; i < data.inputs; ++i) lag[i] -= map.scaler.offset[i];
    }
    for (std::size_t j = 0; options_.bias && j < data.outputs; ++j) {
      const double at_mean = dense<double>().dot(solution.weights[j], lag.data(), data.inputs);
      map.bias(j) = static_cast<T>(solution.means[data.inputs + j] - at_mean);
    }
    adopt(std::move(map), data.flat, std::move(scaling));
    earlier_ = std::move(next);
    this->report.rank = solution.rank;
    this->report.condition = solution.condition;
    this->report.residual = solution.residual;
  }

  [[nodiscard]] Array cosines(const Inputs& arrays) const {
    const View& x = this->patterns(arrays);
    const View& y = arrays.at("y");
    const std::size_t width = this->outputs;
    expect_targets(y, "y", x.rows());
    if (y.columns() != width) expect_shape(y, "y", {x.rows(), width});
    Array result = Array::of<T>({x.rows()});
    T* out = result.values<T>().data();
    map_.apply_to_all(x, nullptr, [&](T* responses, std::size_t first, std::size_t rows) {
      Scratch scratch;
      const T* targets = rows_as<T>(y, "y", first, rows, scratch);
      this->expect_finite(responses, first, rows, width);
      for (std::size_t i = 0; i < rows; ++i) {
        out[first + i] = cosine(responses + i * width, targets + i * width, width);
      }
    });
    return result;
  }

  [[nodiscard]] Results weights_at(const Inputs& /*arrays*/, const Steps& given) const {
    const std::size_t steps = given.t.value_or(0);
    if (!delta_.moments()) {
      refuse(
          "weights_at is the closed form of rule=\"batch\"; fit with that rule first, and "
          "max_epochs=0 if you need nothing else. A large X must be dense for it");
    }
    const double rate = constant_rate(options_.learning_rate, delta_.automatic_rate(false));
    const Matrix<double> w = delta_.moments().weights_at(steps, rate);
    LinearMap<T> map(this->inputs, this->outputs);
    map.scaler = map_.scaler;
    map.write(w.data(), w.stride(), w.columns());
    if (!dense<T>().all_finite(map.matrix.data(), map.matrix.size())) {
      fail(Failure::diverged, "the batch rule has diverged by step ", steps,
           "; lower learning_rate");
    }
    Results results("result", map.get(Part::weights));
    if (options_.bias) results.add("bias", map.get(Part::bias));
    return results;
  }

  LinearAssociatorOptions options_;
  /// Of all the data so far. Empty if there is no scaling, or one that stays as it is.
  SampleSize size_;
  ColumnMoments moments_;
  EarlierRows earlier_;
  SparseLeastSquares sparse_rows_;  ///< In their place, if the first were long and sparse.
  WidrowHoff<T> delta_;
};

}  // namespace

Kind linear_associator_kind() {
  return kind_of<LinearAssociatorOptions, LinearAssociatorImpl>("LinearAssociator",
                                                                {"salience", "record_every"});
}

}  // namespace widrow::detail
