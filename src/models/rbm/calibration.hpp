// The last touch to a long training: visible biases under which chains keep the data's means.
//
// The mean of the weights that took the steps favours some classes of patterns a little, since no
// chain has ever run on it. So some do now, while a small offset to the biases pushes them back.
#pragma once

#include "models/rbm/recent.hpp"

namespace widrow::detail {

/// `x` is (rows, visible), from 0 to 1. The chains make `budget` steps in all, and if that is too
/// few for them to lose their classes, nothing is done.
template <class T>
void calibrate(Layers<T>& layers, const Recent<T>& recent, const T* x, std::size_t rows,
               double budget, std::uint64_t seed);

}  // namespace widrow::detail
