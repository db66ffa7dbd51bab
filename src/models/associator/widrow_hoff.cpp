#include "models/associator/widrow_hoff.hpp"

#include <cmath>

#include "data/column_moments.hpp"
#include "models/associator/online.hpp"
#include "models/associator/patterns.hpp"
#include "models/linear/sequence.hpp"

namespace widrow::detail {
namespace {

/// Below this share of |G|^2, an error found from the moments is rounding, and reads as 0.
constexpr double unresolved = 1e-13;
/// A rise of the error by less than this many roundings of |G|^2 may be rounding itself.
constexpr double roundings = 1024;

/// The sum of squared errors that tol="auto" stands for. It follows the targets' spread, so that
/// matching a large mean is not taken for success; their size serves if they have no spread.
template <class T>
double automatic_goal(const Examples<T>& data, double targets) {
  constexpr double share = 1e-8;
  constexpr double rounding = 16 * std::numeric_limits<T>::epsilon();
  Buffer<double> means(data.outputs);
  double total = 0;
  double spread = 0;
  if (data.sparse_y) {
    const ColumnMoments moments(data.y_rows(), true);
    for (std::size_t j = 0; j < data.outputs; ++j) spread += moments.variance(j);
    spread *= total_weight(data);
  }
  paced(data.sparse_y ? 0 : data.rows, data.outputs, [&](std::size_t i) {  // Welford's recurrence
    const double weight = data.weights != nullptr ? data.weights[i] : 1;
    if (weight == 0) return;
    total += weight;
    const double pull = weight / total;
    for (std::size_t j = 0; j < data.outputs; ++j) {
      const double gap = data.y[i * data.outputs + j] - means[j];
      means[j] += pull * gap;
      spread += weight * (1 - pull) * gap * gap;
    }
  });
  return spread > 0 ? std::max(share * spread, rounding * rounding * targets) : share * targets;
}

/// Whether no input of any row that counts differs from zero.
template <class T>
bool silent(const Examples<T>& data) {
  const WeightedRows<T> x = data.x_rows();
  for (std::size_t row = 0; row < x.rows; ++row) {
    const auto sounds = [](T value) { return value != 0; };
    if (x.weight(row) > 0 && std::any_of(x.begin(row), x.end(row), sounds)) return false;
  }
  return true;
}

template <class T>
double squared_targets(const Examples<T>& data) {
  if (!data.sparse_y) return sum_of_squares(data.y, data.rows, data.outputs, data.weights);
  const WeightedRows<T> y = data.y_rows();
  double sum = 0;
  for (std::size_t row = 0; row < y.rows; ++row)
    y.for_nonzeros(row, [&](std::size_t /*j*/, double v) { sum += y.weight(row) * v * v; });
  return sum;
}

/// Whether the batch rule's moments, which its closed form needs, take no more than a moment.
template <class T>
bool moments_come_cheap(const Examples<T>& data) {
  return static_cast<double>(data.rows) * static_cast<double>(data.inputs + data.outputs) *
             static_cast<double>(std::min(data.rows, data.inputs) + 100) <
         2e9;
}

/// |f|^2 of each scaled pattern, with a 1 if `bias`, times its sample weight.
template <class T>
std::span<const double> lengths_of(const LinearMap<T>& map, const Examples<T>& data,
                                   const std::optional<SparseRule<T>>& sparse, bool bias,
                                   Scratch& scratch) {
  const std::size_t n = data.inputs;
  auto* lengths = scratch.take<double>(data.rows);
  for (std::size_t row = 0; sparse && row < data.rows; ++row) {
    const double weight = data.x_rows().weight(row);
    lengths[row] = weight > 0 ? weight * (sparse->patterns().length(row) + (bias ? 1 : 0)) : 0;
  }
  if (sparse) return {lengths, data.rows};
  const auto measure = [&](std::size_t first, std::size_t last) {
    Scratch inner;
    const T* f = map.scaler.apply(data.x + first * n, last - first, inner);
    for (std::size_t row = first; row < last; ++row, f += n) {
      const T quick = dense<T>().dot(f, f, n);
      const double squares = std::isnormal(quick) ? quick : sum_of_squares<T>(f, 1, n, nullptr);
      const double weight = data.weights != nullptr ? data.weights[row] : 1;
      lengths[row] = weight > 0 ? weight * (squares + (bias ? 1 : 0)) : 0;
    }
  };
  parallel_ranges(data.rows, 1 + 16384 / n, 8 * static_cast<double>(data.rows * (n + 16)), measure);
  return {lengths, data.rows};
}

/// Refuses patterns of a size whose inverse T cannot hold.
template <class T>
void expect_rate_for(double size, const Examples<T>& data) {
  if (!std::isnormal(static_cast<T>(1 / size)) && !silent(data)) {
    refuse("X is too far from 1 in size for a learning rate to be held; rescale it");
  }
}

}  // namespace

double constant_rate(const LearningRate& rate, double automatic) {
  if (!std::holds_alternative<Auto>(rate) && !std::holds_alternative<double>(rate)) {
    refuse("the closed form needs a constant learning_rate, or \"auto\"; this one is a schedule");
  }
  return rate_at(rate, 0, automatic);
}

template <class T>
auto WidrowHoff<T>::plan(const LinearMap<T>& map, const Examples<T>& data,
                         const DeltaOptions& options, Scratch& scratch) const -> Plan {
  Plan plan;
  if (data.sparse_x || !options.salience.empty())
    plan.sparse.emplace(data, map.scaler, options.bias, options.salience, scratch);
  if (!options.online) {
    if (!plan.sparse || moments_come_cheap(data)) {
      plan.moments = Moments(PatternRows<T>{data, map.scaler, options.bias, true}, data.rows,
                             data.inputs + (options.bias ? 1 : 0), data.outputs);
    }
    const double tolerance = sizeof(T) == 4 ? 1e-6 : 1e-12;
    plan.largest_eigenvalue = plan.moments.summed() ? plan.moments.largest_eigenvalue(tolerance)
                              : plan.sparse
                                  ? plan.sparse->largest_correlation(tolerance)
                                  : largest_correlation(data, map.scaler, options.bias, tolerance);
    expect_rate_for(plan.largest_eigenvalue, data);
  } else if (std::holds_alternative<Auto>(options.learning_rate)) {
    const std::span<const double> lengths =
        lengths_of(map, data, plan.sparse, options.bias, scratch);
    const double longest = std::max(std::ranges::max(lengths), online_rate_.length());
    if (longest > 0 || options.salience.empty()) expect_rate_for(longest, data);
    plan.lengths = lengths.data();
  }
  return plan;
}

template <class T>
double WidrowHoff<T>::batch_step(LinearMap<T>& map, const Examples<T>& data, const Plan& plan,
                                 bool bias, double rate, double targets) const {
  if (!moments_.summed() && plan.sparse) {
    LinearMap<T> before = map;
    return plan.sparse->errors(before, &map, static_cast<T>(rate));
  }
  Scratch scratch;
  if (!moments_.summed()) {
    const std::size_t size = data.rows * data.outputs;
    T* errors = scratch.take<T>(size);
    const double squares = squared_errors(map, data, errors);
    for (std::size_t i = 0; i < size; ++i) errors[i] *= static_cast<T>(rate);
    map.add_outer(data.x, errors, data.rows, bias);
    return squares;
  }
  const std::size_t n = data.inputs + (bias ? 1 : 0);
  auto* w = scratch.take<double>(data.outputs * n);
  map.read(w, n, n);
  const double squares = targets - moments_.step(w, rate);
  map.write(w, n, n);
  return squares < unresolved * targets ? 0 : squares;
}

template <class T>
double WidrowHoff<T>::online_epoch(LinearMap<T>& map, const Examples<T>& data, const Plan& plan,
                                   const DeltaOptions& options,
                                   std::span<const std::uint32_t> order, double rate) {
  const bool automatic = std::holds_alternative<Auto>(options.learning_rate);
  history_.reserve(map, order.size());
  Scratch scratch;
  const SparseLayer<T> layer =
      plan.sparse ? plan.sparse->layer(map, scratch) : map.sparse_layer({}, false, scratch);
  const auto learn = [&](std::span<const std::uint32_t> rows, double now) {
    const double held = std::min<double>(now, automatic ? std::numeric_limits<T>::max() : now);
    const auto trials = [&](std::span<const std::uint32_t> some) {
      return plan.sparse
                 ? plan.sparse->learn(layer, some, static_cast<T>(held))
                 : learn_online(map, sequence_of(data, map.scaler, some, held, options.bias));
    };
    return history_.follow(map, rows, trials, [&] { layer.settle(); });
  };
  const std::size_t inputs = data.inputs + (options.bias ? 1 : 0);
  const double squares =
      automatic ? online_rate_.present(order, plan.lengths, inputs, learn) : learn(order, rate);
  layer.settle();
  return squares;
}

template <class T>
void WidrowHoff<T>::run(Plan plan, LinearMap<T>& map, const Examples<T>& data,
                        const DeltaOptions& options, std::size_t outputs, Report& report,
                        const TrainingCall& request) {
  moments_ = std::move(plan.moments);
  const bool automatic = std::holds_alternative<Auto>(options.learning_rate);
  const std::size_t inputs = data.inputs + (options.bias ? 1 : 0);
  batch_rate_.begin(plan.largest_eigenvalue);
  const double cases = total_weight(data) * static_cast<double>(outputs);
  const double targets = squared_targets(data);
  StoppingRule rule{options.max_epochs, std::nullopt, options.patience};
  if (options.tol && !request.epochs) {
    const double* given = std::get_if<double>(&*options.tol);
    rule.tol = given != nullptr ? *given : automatic_goal(data, targets) / cases;
  }

  Scratch scratch;
  const std::span order(scratch.take<std::uint32_t>(data.rows), data.rows);
  TouchedWeights<T> touched(
      map, plan.sparse && options.online ? plan.sparse->patterns() : SparsePatterns<T>(), data.rows,
      scratch);
  history_.begin(map, options.record_every);
  const auto put_back = [&] { touched.exchange(); };
  const auto risen = [&](double squares) {
    const double slack = roundings * std::numeric_limits<T>::epsilon() * targets;
    return !report.errors.empty() && squares > report.errors.back() * cases + slack;
  };
  const auto epoch = [&]() -> Epoch {
    const double rate = rate_at(options.learning_rate, report.epochs, batch_rate_.value());
    if (options.online) {
      touched.keep();
      next_order(order, options.shuffle, stream_);
      const double squares = online_epoch(map, data, plan, options, order, rate);
      return {touched.finite() ? squares / cases : NAN, automatic ? online_rate_.value() : rate};
    }
    const double squares = batch_step(map, data, plan, options.bias, rate, targets);
    if (automatic && risen(squares)) {
      Scratch inner;
      std::iota(order.begin(), order.end(), 0U);
      batch_rate_.surprise(order, lengths_of(map, data, plan.sparse, options.bias, inner).data(),
                           inputs, squares);
    }
    return {squares / cases, rate};
  };
  const auto hint = []() -> std::string {
    return "Noisy targets may allow no less; rule=\"pinv\" gives the limit at once";
  };
  epochs_.run(report, request, rule,
              {.state = {{map.matrix.data(), touched ? 0 : map.matrix.size()},
                         &stream_,
                         &online_rate_,
                         &batch_rate_,
                         &history_.count},
               .epoch = epoch,
               .error =
                   [&] {
                     return (plan.sparse ? plan.sparse->errors(map) : squared_errors(map, data)) /
                            cases;
                   },
               .hint = hint,
               .untrained_error = automatic ? HUGE_VAL : targets / cases,  // "auto" is stable
               .refresh = put_back});

  if (options.online || report.errors.empty()) return;
  const double rate = rate_at(options.learning_rate, report.epochs, batch_rate_.value());
  if (rate * plan.largest_eigenvalue > 2) {
    report.warnings.push_back(message("the weights are diverging: learning_rate=", rate,
                                      " is above the bound ", 2 / plan.largest_eigenvalue));
  }
}

template <class T>
void WidrowHoff<T>::persist(Archive& archive, bool online, std::size_t inputs,
                            std::size_t outputs) {
  moments_.persist(archive, inputs, outputs);
  online ? online_rate_.persist(archive) : batch_rate_.persist(archive);
  archive("stream", stream_);
  epochs_.persist(archive);
}

template class WidrowHoff<float>;
template class WidrowHoff<double>;

}  // namespace widrow::detail
