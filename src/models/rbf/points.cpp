#include "models/rbf/points.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "data/distinct.hpp"

namespace widrow::detail::rbf {
namespace {

/// Columns whose spreads are within this factor of each other are taken to share a unit.
constexpr double like_spreads = 2;
/// A column's spread is judged from about this many rows.
constexpr std::size_t spread_sample = 2048;
/// A constant column tells nothing, so its length scale is this many times any size in sight.
constexpr double ignored = 1e6;
/// A point is another's twin within this share of the distance to its 32nd neighbour.
constexpr double twin_share = 0.02;
constexpr std::size_t crowd = 32;
/// Stands in for a point's ridge of 0, which would make its precision infinite.
constexpr double least_ridge_share = 1e-30;

struct BoundingBox {
  explicit BoundingBox(std::size_t columns) : low(columns, HUGE_VAL), high(columns, -HUGE_VAL) {}

  /// Takes in the rows whose weight is not 0.
  template <class T>
  void include(const T* x, std::size_t rows, const T* weights = nullptr) {
    const std::size_t n = low.size();
    paced(rows, n, [&](std::size_t i) {
      if (weights != nullptr && weights[i] == 0) return;
      for (std::size_t j = 0; j < n; ++j) {
        low[j] = std::min<double>(low[j], x[i * n + j]);
        high[j] = std::max<double>(high[j], x[i * n + j]);
      }
    });
  }

  Buffer<double> low;
  Buffer<double> high;
};

/// The deviation of evenly spread values with the same range, once a twentieth of the distinct
/// values is trimmed from each end. A column's own deviation would let one outlier crush it, and
/// would magnify one that is nearly always the same, such as a pixel at the edge of a picture.
template <class T>
double spread_of(const Examples<T>& data, std::size_t column, double range) {
  Buffer<double> values;
  for (std::size_t i = 0; i < data.rows; i += (data.rows / spread_sample) | 1) {
    if (data.weights == nullptr || data.weights[i] > 0)
      values.push_back(data.x[i * data.inputs + column]);
  }
  std::ranges::sort(values);
  const std::size_t count = std::unique(values.begin(), values.end()) - values.begin();
  if (count >= 8) {
    const std::size_t cut = std::max<std::size_t>(count / 20, 1);
    range = (values[count - 1 - cut] - values[cut]) * static_cast<double>(count - 1) /
            static_cast<double>(count - 1 - 2 * cut);
  }
  return range / std::sqrt(12.0);
}

template <class T>
Buffer<T> even_lengths(const Examples<T>& data, const BoundingBox& box) {
  Buffer<double> spreads(data.inputs);
  double least = HUGE_VAL;
  double most = 0;
  Pace pace;
  for (std::size_t j = 0; j < data.inputs; ++j, pace(spread_sample)) {
    const double range = box.high[j] - box.low[j];
    if (range <= 2 * std::numeric_limits<T>::epsilon() * std::abs(box.low[j])) continue;
    spreads[j] = spread_of(data, j, range);
    least = std::min(least, spreads[j]);
    most = std::max(most, spreads[j]);
  }
  // Distances are squared, and some kernels raise them further, so the unit must be moderate.
  const bool shared = most <= like_spreads * least && most < 1e6 && most > 1e-6;
  Buffer<T> lengths(data.inputs, 1);
  for (std::size_t j = 0; most > 0 && j < data.inputs; ++j) {
    const double unused = std::min(ignored * std::max({std::abs(box.low[j]), most, 1.0}), 1e30);
    lengths[j] = static_cast<T>(spreads[j] == 0 ? unused : shared ? 1 : spreads[j]);
  }
  return lengths;
}

/// Room for `count` points, none of which is there yet.
void reserve(Points& points, std::size_t count) {
  points.weights.reserve(count);
  points.slack.reserve(count);
  points.row.reserve(count);
}

}  // namespace

Points Points::subset(std::span<const std::uint32_t> chosen) const {
  Points part;
  part.z = gather(z.data(), z.columns(), chosen);
  part.y = gather(y.data(), y.columns(), chosen);
  part.epsilon = epsilon;
  reserve(part, chosen.size());
  paced(chosen.size(), 8, [&](std::size_t k) {
    part.weights.push_back(weights[chosen[k]]);
    part.slack.push_back(slack[chosen[k]]);
    part.row.push_back(row[chosen[k]]);
  });
  return part;
}

Buffer<std::uint32_t> numbers(std::size_t count) {
  Buffer<std::uint32_t> all = cleared<std::uint32_t>(count);
  paced(count, 1, [&](std::size_t i) { all[i] = static_cast<std::uint32_t>(i); });
  return all;
}

double Points::typical_slack() const {
  Buffer<double> some;
  for (std::size_t i = 0; i < size(); i += size() / spread_sample + 1) some.push_back(slack[i]);
  return median_of(std::move(some));
}

Points Points::stretched(std::span<const double> stretch) const {
  Points result = *this;
  paced(size(), stretch.size(), [&](std::size_t i) {
    std::transform(z[i], z[i] + z.columns(), stretch.data(), result.z[i], std::divides{});
  });
  return result;
}

Points Points::sorted() const {
  Buffer<std::uint32_t> order = numbers(size());
  std::ranges::stable_sort(order, [this](std::uint32_t a, std::uint32_t b) {
    return std::lexicographical_compare(z[a], z[a] + z.columns(), z[b], z[b] + z.columns());
  });
  return subset(order);
}

Points Points::sample(std::size_t count) const {
  Buffer<std::uint32_t> order = numbers(size());
  count = std::min(count, size());
  Stream stream(0, 0);
  paced(count, 8, [&](std::size_t i) {
    std::swap(order[i], order[i + stream.below(static_cast<std::uint32_t>(size() - i))]);
  });
  return subset({order.data(), count});
}

Points Points::without_twins() const {
  const PackedPoints<double> all(z);
  const std::size_t rank = std::min(crowd, size() / 4);
  Buffer<std::uint32_t> owners(size());
  const double work = 4 * all.row_work() * static_cast<double>(size());
  parallel_ranges(size(), 8, work, [&](std::size_t first, std::size_t last) {
    Scratch scratch;
    auto* distances = scratch.take<double>(8 * all.width());
    all.distances(z[first], last - first, distances);
    for (std::size_t i = first; i < last; ++i, distances += all.width()) {
      const std::size_t nearest = i > 0 ? arithmetic<double>().least(distances, i) : 0;
      const double reach = distances[nearest] / (twin_share * twin_share);
      const auto around =
          std::count_if(distances, distances + size(), [=](double d) { return d <= reach; });
      owners[i] = static_cast<std::uint32_t>(std::cmp_less_equal(around, rank) ? nearest : i);
    }
  });
  Buffer<std::uint32_t> kept;
  for (std::uint32_t i = 0; i < size(); ++i) {
    if (owners[i] == i) kept.push_back(i);
  }
  Points rest = subset(kept);
  for (std::uint32_t i = 0; i < size(); ++i) {
    if (owners[i] == i) continue;
    owners[i] = owners[owners[i]];
    const std::size_t at = std::ranges::lower_bound(kept, owners[i]) - kept.begin();
    rest.weights[at] += weights[i];
    rest.slack[at] = 1 / (1 / rest.slack[at] + 1 / slack[i]);
  }
  return rest;
}

Buffer<double> Points::even_out_targets() {
  Buffer<double> spreads(y.columns());
  const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
  for (std::size_t j = 0; j < y.columns(); ++j) {
    double shift = 0;
    double& spread = spreads[j];
    for (std::size_t i = 0; i < size(); ++i) shift += weights[i] / total * (y[i][j] - y[0][j]);
    for (std::size_t i = 0; i < size(); ++i) {
      spread += weights[i] / total * std::abs(y[i][j] - y[0][j] - shift);
    }
    for (std::size_t i = 0; spread > 0 && i < size(); ++i) y[i][j] /= spread;
  }
  return spreads;
}

template <class T>
Points distinct_points(const Examples<T>& data, const InputMap<T>& map,
                       std::span<const double> shares) {
  Points points;
  points.z = Matrix<double>(data.rows, data.inputs);
  points.y = Matrix<double>(data.rows, data.outputs);
  points.epsilon = std::numeric_limits<T>::epsilon();
  reserve(points, data.rows);
  Buffer<double>& precision = points.slack;  // its inverse, until the end
  Scratch scratch;
  const T* z = map.apply(data.x, data.rows, scratch);
  // For each row the first that equals it, and then its point.
  auto* places = scratch.take<std::uint32_t>(data.rows);
  group_equal_rows<T>({z, nullptr, data.rows, data.inputs, 0}, data.weights,
                      [=](std::uint32_t row, std::uint32_t first) { places[row] = first; });
  paced(data.rows, data.inputs + data.outputs + 16, [&](std::size_t i) {
    const double weight = data.weights != nullptr ? data.weights[i] : 1;
    if (weight == 0) return;
    const auto next = static_cast<std::uint32_t>(points.row.size());
    const std::uint32_t at = places[i] = places[i] == i ? next : places[places[i]];
    if (at == next) {
      std::copy_n(z + i * data.inputs, data.inputs, points.z[at]);
      points.row.push_back(static_cast<std::uint32_t>(i));
      points.weights.push_back(0);
      precision.push_back(0);
    }
    const double own = shares.empty() ? weight : weight / std::max(shares[i], least_ridge_share);
    points.weights[at] += weight;
    precision[at] += own;
    for (std::size_t j = 0; j < data.outputs; ++j) {
      points.y[at][j] += own / precision[at] * (data.y[i * data.outputs + j] - points.y[at][j]);
    }
  });
  paced(precision.size(), 1, [&](std::size_t i) { points.slack[i] = 1 / precision[i]; });
  if (points.row.size() == data.rows) return points;
  return points.subset(numbers(points.row.size()));
}

template <class T>
InputMap<T> map_for(const Examples<T>& data, const Matrix<T>& centers, Buffer<T> length_scale) {
  BoundingBox box(data.inputs);
  box.include(data.x, data.rows, data.weights);
  box.include(centers.data(), centers.rows());
  // The point of the box nearest to 0. Taking it off makes no value larger, so it adds no more
  // rounding than the value has.
  Buffer<T> offset(data.inputs);
  for (std::size_t j = 0; j < data.inputs; ++j) {
    offset[j] = static_cast<T>(std::clamp(0.0, box.low[j], box.high[j]));
  }
  if (length_scale.empty()) length_scale = even_lengths(data, box);
  return {std::move(offset), std::move(length_scale)};
}

Buffer<double> neighbour_distances(const Matrix<double>& z, std::size_t count) {
  const PackedPoints<double> all(z);
  Buffer<double> result(count);
  const double work = all.row_work() * static_cast<double>(count);
  parallel_ranges(count, 8, work, [&](std::size_t first, std::size_t last) {
    Scratch scratch;
    double* block = scratch.take<double>((last - first) * all.width());
    all.distances(z[first], last - first, block);
    for (std::size_t i = first; i < last; ++i, block += all.width()) {
      std::array<double, 4> nearest{HUGE_VAL, HUGE_VAL, HUGE_VAL, HUGE_VAL};
      for (const double distance : std::span(block, all.size())) {
        if (distance >= nearest.back() || distance == 0) continue;
        double moving = distance;
        for (double& kept : nearest)
          moving = std::max(moving, std::exchange(kept, std::min(kept, moving)));
      }
      for (const double distance : nearest) {
        if (distance < HUGE_VAL) result[i] = std::sqrt(distance);
      }
    }
  });
  return result;
}

double spacing_of(const Matrix<double>& z) {
  return median_of(neighbour_distances(z, std::min<std::size_t>(z.rows(), 512)));
}

double extent_of(const Matrix<double>& z) {
  BoundingBox box(z.columns());
  box.include(z.data(), z.rows());
  return std::sqrt(dense<double>().squared_distance(box.low.data(), box.high.data(), z.columns()));
}

#define WIDROW_INSTANTIATE(T)                                             \
  template Points distinct_points(const Examples<T>&, const InputMap<T>&, \
                                  std::span<const double>);               \
  template InputMap<T> map_for(const Examples<T>&, const Matrix<T>&, Buffer<T>);
WIDROW_INSTANTIATE(float)
WIDROW_INSTANTIATE(double)
#undef WIDROW_INSTANTIATE

}  // namespace widrow::detail::rbf
