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

/// Whether each column's deviation is within a factor of 2 of its bulk's spread. Then it has no
/// tails to speak of, and the maps hardly differ.
template <class T>
bool alike(const Scaler<T>& soft, const Scaler<T>& standard) {
  return std::ranges::equal(soft.factor, standard.factor,
                            [](T a, T b) { return a <= 2 * b && b <= 2 * a; });
}

template <class T>
bool mostly_zeros(const WeightedRows<T>& x) {
  const std::size_t count = std::count_if(x.begin(0), x.begin(x.rows), [](T v) { return v != 0; });
  return 8 * count < x.rows * x.columns;
}

/// The averaged perceptron of rows [first, first + count) of scaled data. Their inputs are
/// `sparse`, unless that is empty.
template <class T>
LinearMap<T> trained(const Examples<T>& data, const SparsePatterns<T>& sparse, std::size_t first,
                     std::size_t count, const PerceptronClassifierOptions& options) {
  const std::size_t epochs = std::clamp<std::size_t>(presentations / count, 2, 20);
  Buffer<std::uint32_t> order(epochs * count);
  Stream stream(0, 0);
  for (std::size_t at = 0; at < order.size(); at += count)
    stream.permutation(std::span(order).subspan(at, count));
  for (std::uint32_t& row : order) row += static_cast<std::uint32_t>(first);

  LinearMap<T> map(data.inputs, data.outputs, true);
  Buffer<T> delays(map.matrix.size());
  Buffer<double> mistakes(data.outputs);
  const kernels::Units<T> all{map.matrix.data(), data.inputs, data.outputs, map.matrix.stride()};
  const auto sequence =
      sequence_of(data, map.scaler, order, rate_at(options.learning_rate, 0, 1), options.bias);
  typename kernels::Perceptron<T>::Rule rule{static_cast<T>(options.margin), data.outputs > 1,
                                             delays.data(), 0};
  const auto learn = [&](const auto& units, const auto& part, std::size_t /*unit*/,
                         std::size_t before, T* work) {
    rule.patterns_before = before;
    kernels::use<kernels::Perceptron<T>>().learn(units, part, rule, mistakes.data(), work);
  };
  if (sparse) {
    learn_from_sparse<T>(all, sequence, sparse, data.y_rows(), rule, mistakes.data());
  } else {
    present_to_units<T>(all, sequence, false, learn);
  }
  dense<T>().add_scaled(map.matrix.data(), -1 / static_cast<T>(order.size()), delays.data(),
                        delays.size());
  return map;
}

/// For each row of scaled data, its weight if a run on the other half gets it wrong, or else 0.
template <class T>
Buffer<double> held_out_mistakes(const Examples<T>& data, const SparsePatterns<T>& sparse,
                                 const PerceptronClassifierOptions& options) {
  const std::size_t half = data.rows / 2;
  const std::size_t n = data.outputs;
  std::array maps{trained(data, sparse, half, data.rows - half, options),
                  trained(data, sparse, 0, half, options)};
  Buffer<double> mistakes(data.rows);
  Scratch scratch;
  const std::array layers{maps[0].sparse_layer(sparse.rest, false, scratch),
                          maps[1].sparse_layer(sparse.rest, false, scratch)};
  const std::span sums(scratch.take<T>(padded<T>(n)), n);
  paced(data.rows, data.x_rows().width() * n, [&](std::size_t row) {
    const std::size_t k = row < half ? 0 : 1;
    sparse ? layers.at(k).sums(sparse[row], sums.data())
           : maps.at(k).apply(data.x + row * data.inputs, sums.data(), 1);
    const T* y = data.y + row * n;
    const bool right =
        n == 1 ? (sums[0] > 0) == (*y > 0) : y[std::ranges::max_element(sums) - sums.begin()] > 0;
    mistakes[row] = right ? 0 : data.weights[row];
  });
  return mistakes;
}

}  // namespace

template <class T>
Scaling best_scaling(const Scalers<T>& scalers, const Examples<T>& data,
                     std::span<const std::uint32_t> rows,
                     const PerceptronClassifierOptions& options) {
  const auto of = [&](Scaling scaling) -> auto& {
    return scalers.at(static_cast<std::size_t>(scaling));
  };
  if (rows.size() < 2 || alike(of(Scaling::soft), of(Scaling::standard))) return Scaling::soft;
  Buffer<std::uint32_t> drawn(rows.size());
  Stream(0, 1).permutation(drawn);
  drawn.resize(std::min(drawn.size(), most_rows));
  RowStore<T> x(data.inputs, static_cast<bool>(data.sparse_x));
  RowStore<T> y(data.outputs, false);
  Buffer<T> weights;
  paced(drawn.size(), data.x_rows().width(), [&](std::size_t i) {
    x.add(data.x_rows(), rows[drawn[i]]);
    y.add(data.y_rows(), rows[drawn[i]]);
    weights.push_back(static_cast<T>(data.x_rows().weight(rows[drawn[i]])));
  });
  const auto mistakes_under = [&](Scaling scaling) {
    const Scaler<T>& scaler = of(scaling);
    Examples<T> some = Examples<T>::of(x.table(weights.data()), y.table(), data.flat);
    Scratch scratch;
    if (!some.sparse_x) {
      some.x = scaler.apply(some.x, some.rows, scratch);
      return held_out_mistakes<T>(some, {}, options);
    }
    const SparseScaling<T> sparse(scaler, scratch);
    return held_out_mistakes(some, sparse.patterns(some.sparse_x, some.rows, scratch), options);
  };

  const Buffer<double> usual = mistakes_under(Scaling::soft);
  Scaling best = Scaling::soft;
  double most_saved = 0;
  for (const Scaling scaling : {Scaling::clipped, Scaling::standard, Scaling::identity}) {
    if (scaling == Scaling::identity && !mostly_zeros(x.table())) break;
    const Buffer<double> mistakes = mistakes_under(scaling);
    double saved = 0;
    double variance = 0;  // of `saved`, if neither map is better: McNemar's
    for (std::size_t i = 0; i < usual.size(); ++i) {
      saved += usual[i] - mistakes[i];
      variance += (usual[i] - mistakes[i]) * (usual[i] - mistakes[i]);
    }
    if (saved <= std::max(most_saved, std::sqrt(variance))) continue;
    best = scaling;
    most_saved = saved;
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
