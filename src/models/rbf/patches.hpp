// Shares large data among overlapping patches.
#pragma once

#include "models/rbf/patchwork.hpp"
#include "models/rbf/points.hpp"

namespace widrow::detail::rbf {

/// The points of a patch, half of which are its cell's, as far as the cost decides.
std::size_t affordable_patch(const Points& points);

/// Gives `result` its cells, its margins and each patch's centres and map, and has `solve` do the
/// rest on the patch's points. `points` are rows of `x` under `map`. Returns the most that `solve`
/// returned.
template <class T>
double lay_patches(const Points& points, const T* x, const InputMap<T>& map, Patchwork<T>& result,
                   FunctionRef<double(const Points&, Network<T>&)> solve);

}  // namespace widrow::detail::rbf
