#include "models/rbf/patches.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "models/rbf/tiling.hpp"

namespace widrow::detail::rbf {
namespace {

/// About what data gets that is just too large for one system, in many inputs.
constexpr std::size_t largest_patch = 6000;

/// Evenly numbered points, each with the point nearest to it.
Buffer<std::pair<std::uint32_t, std::uint32_t>> neighbouring_pairs(const Matrix<double>& z) {
  constexpr std::size_t count = 128;
  Buffer<std::uint32_t> chosen = numbers(count);
  for (std::uint32_t& i : chosen) i *= static_cast<std::uint32_t>(z.rows() / count);
  const PackedPoints<double> packed(gather(z.data(), z.columns(), chosen));
  Buffer<std::pair<std::uint32_t, std::uint32_t>> pairs(count);
  Buffer<double> least(count, HUGE_VAL);
  Buffer<double> distances(count);
  paced(z.rows(), count * z.columns(), [&](std::size_t i) {
    packed.distances(z[i], 1, distances.data());
    for (std::size_t k = 0; k < count; ++k) {
      if (distances[k] >= least[k] || i == chosen[k]) continue;
      least[k] = distances[k];
      pairs[k] = {chosen[k], static_cast<std::uint32_t>(i)};
    }
  });
  return pairs;
}

// Where many inputs matter, cuts across a few of them part most neighbours, and a patch is little
// better than a random sample. One that keeps a share s of its points' nearest neighbours is as
// dense as s times all the points. Patches grow until that is as many as the largest holds.
std::size_t patch_size(const Points& points) {
  std::size_t size = affordable_patch(points);
  if (points.z.columns() <= few_inputs) return size;
  const auto pairs = neighbouring_pairs(points.z);
  Buffer<std::size_t> cell_of(points.size());
  for (; size < largest_patch; size = std::min(size + size / 4, largest_patch)) {
    const Tiling tiling(points.z, size);
    for (std::size_t k = 0; k < tiling.size(); ++k) {
      for (const std::uint32_t i : tiling.points(k)) cell_of[i] = k;
    }
    const std::size_t kept = std::ranges::count_if(
        pairs, [&](auto pair) { return cell_of[pair.first] == cell_of[pair.second]; });
    if (kept * points.size() >= pairs.size() * largest_patch) break;
  }
  return size;
}

}  // namespace

// All patches together take 2 points size^2 / 3 operations. That is held at what the largest single
// system takes, or in few inputs at a tenth of it, until the patches are as small as they may be.
std::size_t affordable_patch(const Points& points) {
  const std::size_t inputs = points.z.columns();
  const bool few = inputs <= few_inputs;
  const double affordable = std::sqrt((few ? 3e9 : 3e11) / static_cast<double>(points.size()));
  return std::max(static_cast<std::size_t>(affordable), few ? 64 + 32 * inputs * inputs : 1024);
}

template <class T>
double lay_patches(const Points& points, const T* x, const InputMap<T>& map, Patchwork<T>& result,
                   FunctionRef<double(const Points&, Network<T>&)> solve) {
  const std::size_t inputs = points.z.columns();
  const std::size_t size = patch_size(points);
  const Tiling tiling(points.z, size / 2);
  result.patches.resize(tiling.size());
  result.cells = Matrix<double>(tiling.size(), 2 * inputs);
  result.margins = Matrix<double>(tiling.size(), inputs);
  Buffer<double> returned(tiling.size());
  for_patches(tiling.size(), size, [&](std::size_t p) {
    const auto [members, reach] = tiling.around(tiling.box(p), size, inputs <= few_inputs);
    for (std::size_t k = 0; k < 2 * inputs; ++k) {
      const double length = map.length_scale()[k % inputs];
      const double face = tiling.box(p)[k] * length + map.offset()[k % inputs];
      result.cells[p][k] =
          std::clamp(face, -std::numeric_limits<double>::max(), std::numeric_limits<double>::max());
      // A network is poor near the edge of its points, so its say ends halfway there.
      result.margins[p][k % inputs] =
          std::max(reach / 2 * length, std::numeric_limits<double>::min());
    }
    Points own = points.subset(members);
    Network<T>& net = result.patches[p];
    net.centers = gather(x, inputs, own.row);
    const Examples<T> rows{net.centers.data(), nullptr, nullptr, own.size(), inputs, 0, false};
    net.map = map_for(rows, {}, map.length_scale());
    own.z = converted<double>(net.map.apply(net.centers));
    returned[p] = solve(own, net);
  });
  return std::ranges::max(returned);
}

#define WIDROW_INSTANTIATE(T)                                                             \
  template double lay_patches(const Points&, const T*, const InputMap<T>&, Patchwork<T>&, \
                              FunctionRef<double(const Points&, Network<T>&)>);
WIDROW_INSTANTIATE(float)
WIDROW_INSTANTIATE(double)
#undef WIDROW_INSTANTIATE

}  // namespace widrow::detail::rbf
