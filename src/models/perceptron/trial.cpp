#include "models/perceptron/trial.hpp"

#include <cmath>

#include "models/linear/sequence.hpp"
#include "models/perceptron/kernels/perceptron.hpp"
#include "models/perceptron/sparse.hpp"
#include "runtime/epochs.hpp"

namespace widrow::detail {
namespace {

/// A run presents about so many patterns: as many as the classifier's own patience waits for.
constexpr std::size_t presentations = 20'000;
/// Enough to show an effect in one row of a thousand by four standard errors.
constexpr std::size_t most_rows = 16'384;
/// Enough to show five points of accuracy so, if two maps differ on a third of the rows.
constexpr std::size_t pilot_rows = 4096;

/// Whether each column's deviation is within a factor of 2 of its bulk's spread. Then it has no
/// tails to speak of, and the maps hardly differ.
template <class T>
bool alike(const Scaler<T>& soft, const Scaler<T>& standard) {
  return std::ranges::equal(soft.factor, standard.factor,
                            [](T a, T b) { return a <= 2 * b && b <= 2 * a; });
}

template <class T>
bool mostly_zeros(const WeightedRows<T>& x, std::span<const std::uint32_t> rows) {
  std::size_t count = 0;
  paced(rows.size(), x.width(), [&](std::size_t i) {
    const std::size_t row = rows[i];
    count += x.sparse ? x.sparse[row].count
                      : std::count_if(x.begin(row), x.end(row), [](T v) { return v != 0; });
  });
  return 8 * count < rows.size() * x.columns;
}

/// The averaged perceptron of rows [first, first + count) of scaled data. Their inputs are
/// `sparse`, unless that is empty.
template <class T>
LinearMap<T> trained(const Examples<T>& data, const SparsePatterns<T>& sparse, std::size_t first,
                     std::size_t count, std::size_t epochs,
                     const PerceptronClassifierOptions& options) {
  Buffer<std::uint32_t> order(epochs * count);
  Stream stream(0, 0);
  for (std::size_t at = 0; at < order.size(); at += count)
    stream.permutation(std::span(order).subspan(at, count));
  for (std::uint32_t& row : order) row += static_cast<std::uint32_t>(first);

  LinearMap<T> map(data.inputs, data.outputs, true);
  Scratch scratch;
  T* delays = scratch.take<T>(map.matrix.size());
  std::fill_n(delays, map.matrix.size(), T(0));
  Buffer<double> mistakes(data.outputs);
  const kernels::Units<T> all{map.matrix.data(), data.inputs, data.outputs, map.matrix.stride()};
  const auto sequence =
      sequence_of(data, map.scaler, order, rate_at(options.learning_rate, 0, 1), options.bias);
  typename kernels::Perceptron<T>::Rule rule{static_cast<T>(options.margin), data.outputs > 1,
                                             delays, 0};
  const auto learn = [&](const auto& units, const auto& part, std::size_t /*unit*/,
                         std::size_t before, T* work) {
    rule.patterns_before = before;
    kernels::use<kernels::Perceptron<T>>().learn(units, part, rule, mistakes.data(), work);
  };
  if (sparse) {
    SparseUnits<T>(all, sparse, data.y_rows(), scratch).learn(sequence, rule, mistakes.data());
  } else {
    present_to_units<T>(all, sequence, false, learn);
  }
  dense<T>().add_scaled(map.matrix.data(), -1 / static_cast<T>(order.size()), delays,
                        map.matrix.size());
  return map;
}

/// For each row of scaled data, its weight if a run on the other half gets it wrong, or else 0. A
/// `pilot` is one epoch, and judges the first half only.
template <class T>
Buffer<double> held_out_mistakes(const Examples<T>& data, const SparsePatterns<T>& sparse,
                                 bool pilot, const PerceptronClassifierOptions& options) {
  const std::size_t n = data.outputs;
  Buffer<double> mistakes(data.rows);
  const auto judge = [&](std::size_t first, std::size_t count, std::size_t others) {
    const std::size_t taught = data.rows - count;
    const std::size_t epochs = pilot ? 1 : std::clamp<std::size_t>(presentations / taught, 2, 20);
    const LinearMap<T> map = trained(data, sparse, others, taught, epochs, options);
    Scratch scratch;
    const std::size_t width = data.x_rows().width();
    const SparseLayer<T> layer =
        map.answering_layer(sparse.rest, sparse ? count * width : 0, scratch);
    const std::span sums(scratch.take<T>(padded<T>(n)), n);
    paced(count, width * n, [&](std::size_t i) {
      const std::size_t row = first + i;
      sparse ? layer.sums(sparse[row], sums.data())
             : map.apply(data.x + row * data.inputs, sums.data(), 1);
      const T* y = data.y + row * n;
      const bool right =
          n == 1 ? (sums[0] > 0) == (*y > 0) : y[std::ranges::max_element(sums) - sums.begin()] > 0;
      mistakes[row] = right ? 0 : data.weights[row];
    });
  };
  const std::size_t half = data.rows / 2;
  judge(0, half, half);
  if (!pilot) judge(half, data.rows - half, 0);
  return mistakes;
}

/// The rows that maps are tried on.
template <class T>
class Sample {
 public:
  Sample(const Examples<T>& data, std::span<const std::uint32_t> rows)
      : x_(data.inputs, static_cast<bool>(data.sparse_x)), y_(data.outputs, false) {
    paced(rows.size(), data.x_rows().width(), [&](std::size_t i) {
      x_.add(data.x_rows(), rows[i]);
      y_.add(data.y_rows(), rows[i]);
      weights_.push_back(static_cast<T>(data.x_rows().weight(rows[i])));
    });
  }

  [[nodiscard]] Buffer<double> mistakes_under(const Scaler<T>& scaler, bool pilot,
                                              const PerceptronClassifierOptions& options) const {
    Examples<T> some = Examples<T>::of(x_.table(weights_.data()), y_.table(), false);
    Scratch scratch;
    SparsePatterns<T> sparse;
    if (some.sparse_x) {
      sparse = SparseScaling<T>(scaler, scratch).patterns(some.sparse_x, some.rows, scratch);
    } else {
      some.x = scaler.apply(some.x, some.rows, scratch);
    }
    return held_out_mistakes(some, sparse, pilot, options);
  }

 private:
  RowStore<T> x_;
  RowStore<T> y_;
  Buffer<T> weights_;
};

/// The weight of the mistakes that one map avoids and another makes, less the reverse.
struct Saving {
  Saving(const Buffer<double>& own, const Buffer<double>& other) {
    for (std::size_t i = 0; i < own.size(); ++i) {
      weight += other[i] - own[i];
      variance += (other[i] - own[i]) * (other[i] - own[i]);
    }
  }
  [[nodiscard]] bool exceeds(double standard_errors) const {
    return weight > standard_errors * std::sqrt(variance);
  }

  double weight = 0;
  double variance = 0;  ///< If neither map is better: McNemar's.
};

}  // namespace

template <class T>
Scaling best_scaling(const Scalers<T>& scalers, const Examples<T>& data,
                     std::span<const std::uint32_t> rows,
                     const PerceptronClassifierOptions& options) {
  using enum Scaling;
  const auto of = [&](Scaling scaling) -> auto& {
    return scalers.at(static_cast<std::size_t>(scaling));
  };
  if (rows.size() < 2 || alike(of(soft), of(standard))) return soft;
  Buffer<std::uint32_t> drawn(rows.size());
  Stream(0, 1).permutation(drawn);
  drawn.resize(std::min(drawn.size(), most_rows));
  for (std::uint32_t& row : drawn) row = rows[row];

  // Rows that were weighted with care are so much better as they are that a pilot shows it.
  // They have no wild values then, which are all that the clipped map is for.
  const bool diluted = mostly_zeros(data.x_rows(), drawn);
  if (diluted) {
    const Sample<T> few(data, std::span(drawn).first(std::min(drawn.size(), pilot_rows)));
    const Buffer<double> own = few.mistakes_under(of(identity), true, options);
    const auto beaten = [&](Scaling other) {
      return Saving(own, few.mistakes_under(of(other), true, options)).exceeds(4);
    };
    if (beaten(soft) && beaten(standard)) return identity;
  }

  const Sample<T> sample(data, drawn);
  const Buffer<double> usual = sample.mistakes_under(of(soft), false, options);
  Scaling best = soft;
  double most_saved = 0;
  for (const Scaling scaling : {clipped, standard, identity}) {
    if (scaling == identity && !diluted) break;
    const Saving saving(sample.mistakes_under(of(scaling), false, options), usual);
    if (saving.weight <= most_saved || !saving.exceeds(1)) continue;
    best = scaling;
    most_saved = saving.weight;
  }
  return best;
}

#define WIDROW_INSTANTIATE(T)                                          \
  template Scaling best_scaling(const Scalers<T>&, const Examples<T>&, \
                                std::span<const std::uint32_t>,        \
                                const PerceptronClassifierOptions&);
WIDROW_INSTANTIATE(float)
WIDROW_INSTANTIATE(double)
#undef WIDROW_INSTANTIATE

}  // namespace widrow::detail
