// What the perceptron and the Widrow-Hoff rule share in showing patterns to a LinearMap.
#pragma once

#include <algorithm>
#include <numeric>
#include <span>

#include "models/linear/linear_map.hpp"
#include "platform/pace.hpp"
#include "runtime/supervised.hpp"

namespace widrow::detail {

template <class T>
double total_weight(const Examples<T>& data) {
  return data.weights ? std::accumulate(data.weights, data.weights + data.rows, 0.0)
                      : static_cast<double>(data.rows);
}

template <class T>
kernels::Sequence<T> sequence_of(const Examples<T>& data, const Scaler<T>& scaler,
                                 std::span<const std::uint32_t> order, double rate, bool bias) {
  return {.x = data.x,
          .y = data.y,
          .y_row = data.outputs,
          .weights = data.weights,
          .order = order.data(),
          .count = order.size(),
          .offset = scaler ? scaler.offset.data() : nullptr,
          .factor = scaler.factor.data(),
          .rate = static_cast<T>(rate),
          .bias = bias};
}

/// Calls `body(units, part, first output, first pattern, work)` for parts of the sequence in order.
/// `independent` units are shared out among threads. The parts depend on
/// the shape alone.
template <class T, class Body>
void present_to_units(const kernels::Units<T>& all, const kernels::Sequence<T>& sequence,
                      bool independent, const Body& body) {
  const std::size_t size = (all.inputs + 64) * all.outputs;
  const std::size_t part_rows = std::clamp<std::size_t>((std::size_t{1} << 24) / size, 1, 4096);
  const double work = static_cast<double>(size) * static_cast<double>(sequence.count);
  const std::size_t groups = independent && work >= parallel_from ? thread_count() : 1;
  parallel_ranges(all.outputs, (all.outputs + groups - 1) / groups, work,
                  [&](std::size_t first, std::size_t last) {
                    const kernels::Units<T> units{all.weights + first * all.stride, all.inputs,
                                                  last - first, all.stride};
                    Scratch scratch;
                    T* memory = scratch.take<T>(2 * (all.stride + all.outputs));
                    kernels::Sequence<T> part = sequence;
                    part.y += first;
                    Pace pace;
                    for (std::size_t t = 0; t < sequence.count; t += part_rows) {
                      pace(t > 0 ? part_rows * size : 0);
                      part.order = sequence.order + t;
                      part.count = std::min(part_rows, sequence.count - t);
                      body(units, part, first, t, memory);
                    }
                  });
}

}  // namespace widrow::detail
