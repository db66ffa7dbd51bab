#include "models/rbf/noise.hpp"

#include <algorithm>

#include "models/rbf/solve.hpp"
#include "models/rbf/tiling.hpp"

namespace widrow::detail::rbf {

template <class T>
Noise::Noise(const Points& points, const Examples<T>& data, std::span<const double> shares)
    : scatter_(data.outputs) {
  double rows = 0;
  paced(data.rows, 1, [&](std::size_t i) {
    const double weight = data.weights != nullptr ? data.weights[i] : 1;
    if (weight > 0) row_slack_ += ((shares.empty() ? 1 : shares[i]) / weight - row_slack_) / ++rows;
  });
  distinct_share_ = static_cast<double>(points.size()) / rows;
  for (std::size_t j = 0; j < data.outputs; ++j) scatter_[j] = scatter_within(points, data, j);
}

// The ridge tells the noise. If repeated rows show more, the two are pooled by their numbers.
template <class T>
void Noise::give_error_bars(const Points& points, Network<T>& net) const {
  for (std::size_t j = 0; j < net.variance.size(); ++j) {
    const double told = net.variance[j] * net.ridge_of(j) * row_slack_;
    net.noise.push_back(std::max(told, distinct_share_ * told + scatter_[j]));
    if (!least_variance.empty()) net.variance[j] = std::max(net.variance[j], least_variance[j]);
  }
  const auto finite = [](const auto& v) { return dense<double>().all_finite(v.data(), v.size()); };
  if (!finite(net.variance) || !finite(net.noise) || !finite(points.slack) ||
      std::ranges::min(points.slack) == 0) {
    net.variance = net.noise = {};
  } else if (std::ranges::count(points.slack, 1.0) != std::ssize(points.slack)) {
    net.slack = points.slack;
  }
}

template <class T>
Dataset<T> local_means(const Points& points, const T* x, std::size_t most) {
  Dataset<T> means;
  const std::size_t run = noise_run(points, most);
  if (run == 1) return means;
  const Tiling tiling(points.z, run);
  const std::size_t inputs = points.z.columns();
  Buffer<double> mean(inputs + points.y.columns());
  const auto average = [&](std::span<const std::uint32_t> members) {
    double total = 0;
    std::ranges::fill(mean, 0.0);
    for (const std::uint32_t i : members) {
      total += points.weights[i];
      for (std::size_t j = 0; j < mean.size(); ++j) {
        const double value = j < inputs ? x[points.row[i] * inputs + j] : points.y[i][j - inputs];
        mean[j] += points.weights[i] / total * (value - mean[j]);
      }
    }
    means.x.insert(means.x.end(), mean.data(), mean.data() + inputs);
    means.y.insert(means.y.end(), mean.data() + inputs, mean.data() + mean.size());
    means.weights.push_back(static_cast<T>(total));
  };
  // The usual cell was found to hold noise alone, which says nothing of far wider ones.
  const double widest = 2 * median_of(tiling.diameters());
  paced(tiling.size(), run * mean.size(), [&](std::size_t k) {
    if (tiling.diameters()[k] <= widest) return average(tiling.points(k));
    for (const std::uint32_t& i : tiling.points(k)) average({&i, 1});
  });
  return means;
}

#define WIDROW_INSTANTIATE(T)                                                        \
  template Noise::Noise(const Points&, const Examples<T>&, std::span<const double>); \
  template void Noise::give_error_bars(const Points&, Network<T>&) const;            \
  template Dataset<T> local_means(const Points&, const T*, std::size_t);
WIDROW_INSTANTIATE(float)
WIDROW_INSTANTIATE(double)
#undef WIDROW_INSTANTIATE

}  // namespace widrow::detail::rbf
