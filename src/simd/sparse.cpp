#include "simd/sparse.hpp"

#include "simd/simd.hpp"

namespace widrow::kernels {
namespace {

template <class T>
WIDROW_FLAT T dot_with(const SparseRow<T>& row, const T* dense) {
  T sums[line<T>] = {};
  for (size_t k = 0; k < row.count; ++k) {
    const std::uint32_t i = row.indices[k];
    sums[i % line<T>] = fused(row.values[k], dense[i], sums[i % line<T>]);
  }
  WIDROW_UNROLL
  for (size_t half = line<T> / 2; half > 0; half /= 2) {
    for (size_t i = 0; i < half; ++i) sums[i] += sums[half + i];
  }
  return sums[0];
}

/// The same in another order, whose four sums stay in registers.
template <class T>
WIDROW_INLINE T quick_dot(const SparseRow<T>& row, const T* dense) {
  T sums[4] = {};
  size_t k = 0;
  for (; k + 4 <= row.count; k += 4) {
    WIDROW_UNROLL
    for (size_t i = 0; i < 4; ++i)
      sums[i] = fused(row.values[k + i], dense[row.indices[k + i]], sums[i]);
  }
  for (; k < row.count; ++k) sums[0] = fused(row.values[k], dense[row.indices[k]], sums[0]);
  return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

/// Calls `body(first, end, column, vectors)` for tiles of the weights that a row meets: a range of
/// its nonzeros, and a constant number of vectors that fit in registers.
template <class T, class Body>
WIDROW_INLINE void for_sparse_tiles(size_t nonzeros, size_t outputs, const Body& body) {
  constexpr size_t together = 16;  // as many streams as the processor's prefetcher follows
  constexpr size_t most = 8;
  const size_t vectors = (outputs + lanes<T> - 1) / lanes<T>;
  const size_t step = vectors <= most ? nonzeros : together;
  for (size_t first = 0; first < nonzeros; first += step) {
    for (size_t v = 0; v < vectors; v += most) {
      with_constant<most>(vectors - v, [&](auto count) {
        body(first, lesser(nonzeros, first + step), v * lanes<T>, count);
      });
    }
  }
}

template <class T>
WIDROW_FLAT void add_sums(const Weights<T>& weights, const SparseRow<T>& given, T* sums) {
  constexpr size_t ahead = 24;
  const Weights<T> w = weights;
  const SparseRow<T> row = given;
  if (w.by_output) {
    for (size_t j = 0; j < w.outputs; ++j) sums[j] += quick_dot(row, w.values + j * w.stride);
    return;
  }
  for_sparse_tiles<T>(row.count, w.outputs, [&](size_t k, size_t end, size_t column, auto n) {
    Vec<T> held[n.value];
    WIDROW_UNROLL
    for (size_t v = 0; v < n.value; ++v) held[v] = load(sums + column + v * lanes<T>);
    for (; k < end; ++k) {
      const T* from = w.values + row.indices[k] * w.stride + column;
      const T* coming =
          w.values + row.indices[lesser(k + ahead, row.count - 1)] * w.stride + column;
      WIDROW_UNROLL
      for (size_t j = 0; j < n.value * lanes<T>; j += line<T>) __builtin_prefetch(coming + j);
      const Vec<T> x(row.values[k]);
      WIDROW_UNROLL
      for (size_t v = 0; v < n.value; ++v) held[v] = fused(x, load(from + v * lanes<T>), held[v]);
    }
    WIDROW_UNROLL
    for (size_t v = 0; v < n.value; ++v) store(sums + column + v * lanes<T>, held[v]);
  });
}

template <class T>
WIDROW_FLAT void add_steps(const Weights<T>& weights, const SparseRow<T>& given, const T* steps) {
  const Weights<T> w = weights;
  const SparseRow<T> row = given;
  if (w.by_output) {
    for (size_t j = 0; j < w.outputs; ++j) {
      const T step = steps[j];
      T* unit = w.values + j * w.stride;
      for (size_t k = 0; step != 0 && k < row.count; ++k)
        unit[row.indices[k]] = fused(row.values[k], step, unit[row.indices[k]]);
    }
    return;
  }
  for_sparse_tiles<T>(row.count, w.outputs, [&](size_t k, size_t end, size_t column, auto n) {
    Vec<T> held[n.value];
    WIDROW_UNROLL
    for (size_t v = 0; v < n.value; ++v) held[v] = load(steps + column + v * lanes<T>);
    for (; k < end; ++k) {
      T* to = w.values + row.indices[k] * w.stride + column;
      const Vec<T> x(row.values[k]);
      WIDROW_UNROLL
      for (size_t v = 0; v < n.value; ++v)
        store(to + v * lanes<T>, fused(x, held[v], load(to + v * lanes<T>)));
    }
  });
}

template <class T>
WIDROW_FLAT void coast(const Weights<T>& weights, size_t input, T* velocities, const T* change) {
  // What would soon turn subnormal, and slow every product it enters, becomes zero.
  const auto flushed = [](Vec<T> x) {
    return xsimd::select(xsimd::abs(x) < Vec<T>(sizeof(T) == 4 ? T(1e-30) : T(1e-290)), Vec<T>(0),
                         x);
  };
  const Vec<T> m[4] = {Vec<T>(change[0]), Vec<T>(change[1]), Vec<T>(change[2]), Vec<T>(change[3])};
  const auto move = [&](size_t at, auto part) {
    const Vec<T> w = part.load(weights.values + at);
    const Vec<T> v = velocities != nullptr ? part.load(velocities + at) : Vec<T>(0);
    part.store(weights.values + at, flushed(w + fused(m[0], w, m[1] * v)));
    if (velocities != nullptr) part.store(velocities + at, flushed(v + fused(m[2], w, m[3] * v)));
  };
  const Weights<T> w = weights;
  if (w.by_output) {
    for (size_t j = 0; j < w.outputs; ++j) move(j * w.stride + input, FirstLanes<T>(1));
  } else {
    for (size_t j = 0; j < w.outputs; j += lanes<T>) move(input * w.stride + j, AllLanes<T>{});
  }
}

template <class T>
constexpr Sparse<T> sparse{dot_with<T>, add_sums<T>, add_steps<T>, coast<T>};

}  // namespace

WIDROW_KERNEL_TABLE(Sparse<float>) = sparse<float>;
WIDROW_KERNEL_TABLE(Sparse<double>) = sparse<double>;

}  // namespace widrow::kernels
