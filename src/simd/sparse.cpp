#include "simd/sparse.hpp"

#include <limits>
#include <utility>

#include "simd/simd.hpp"

namespace widrow::kernels {
namespace {

template <class T>
WIDROW_FLAT size_t flaws(const SparseRow<T>& given) {
  const SparseRow<T> row = given;
  const auto odd = [&](size_t k) -> unsigned {
    const T size = row.values[k] < 0 ? -row.values[k] : row.values[k];
    return !((size > 0) & (size <= std::numeric_limits<T>::max()));
  };
  const auto of = [&](size_t k) { return odd(k) + (row.indices[k] <= row.indices[k - 1]); };
  constexpr size_t block = 256;  // at -O2 only loops of a known length are vectorised
  size_t all = row.count > 0 ? odd(0) : 0;
  size_t k = 1;
  for (; k + block <= row.count; k += block) {
    unsigned some = 0;
    for (size_t i = 0; i < block; ++i) some += of(k + i);
    all += some;
  }
  for (; k < row.count; ++k) all += of(k);
  return all;
}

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

/// By single loads, since the instruction that gathers is slower on many processors.
template <class T, size_t... lane>
WIDROW_INLINE Vec<T> picked(const T* from, const std::uint32_t* at,
                            std::index_sequence<lane...> /*lanes*/) {
  return typename Vec<T>::register_type{from[at[lane]]...};
}

/// The same in another order, whose sums stay in registers.
template <class T>
WIDROW_INLINE T quick_dot(const SparseRow<T>& row, const T* dense) {
  PartialSums<T> sums;
  size_t k = 0;
  for (; k + line<T> <= row.count; k += line<T>) {
    WIDROW_UNROLL
    for (size_t v = 0; v < sums.count; ++v) {
      const size_t at = k + v * lanes<T>;
      const Vec<T> met = picked(dense, row.indices + at, std::make_index_sequence<lanes<T>>{});
      sums.parts[v] = fused(load(row.values + at), met, sums.parts[v]);
    }
  }
  T rest = 0;
  for (; k < row.count; ++k) rest += row.values[k] * dense[row.indices[k]];
  return sums.total() + rest;
}

/// For weights by output: each sum is one chain, as it is for weights by input.
template <class T>
WIDROW_INLINE void add_chains(const Weights<T>& w, const SparseRow<T>& row, T* sums) {
  constexpr size_t together = 4;
  for (size_t first = 0; first < w.outputs; first += together) {
    const auto unit = [&](size_t j) { return lesser(first + j, w.outputs - 1); };
    T held[together];
    WIDROW_UNROLL
    for (size_t j = 0; j < together; ++j) held[j] = sums[unit(j)];
    for (size_t k = 0; k < row.count; ++k) {
      WIDROW_UNROLL
      for (size_t j = 0; j < together; ++j)
        held[j] = fused(row.values[k], w.values[unit(j) * w.stride + row.indices[k]], held[j]);
    }
    WIDROW_UNROLL
    for (size_t j = 0; j < together; ++j) sums[unit(j)] = held[j];
  }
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
    if (w.outputs > 2) return add_chains(w, row, sums);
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
WIDROW_FLAT void coast(const Coasting<T>& layer, size_t input, const T* change, T x,
                       const T* steps) {
  // What would soon turn subnormal, and slow every product it enters, becomes zero.
  const auto flushed = [](Vec<T> v) {
    return xsimd::select(xsimd::abs(v) < Vec<T>(sizeof(T) == 4 ? T(1e-30) : T(1e-290)), Vec<T>(0),
                         v);
  };
  const Vec<T> m[4] = {Vec<T>(change[0]), Vec<T>(change[1]), Vec<T>(change[2]), Vec<T>(change[3])};
  const Coasting<T> l = layer;
  const auto move = [&](size_t at, size_t j, auto part) {
    const Vec<T> w = part.load(l.weights.values + at);
    const Vec<T> v = l.velocities != nullptr ? part.load(l.velocities + at) : Vec<T>(0);
    Vec<T> next = flushed(w + fused(m[0], w, m[1] * v));
    Vec<T> speed = flushed(v + fused(m[2], w, m[3] * v));
    if (steps != nullptr) {
      next = fused(Vec<T>(l.reach * x), part.load(steps + j), next);
      speed = fused(Vec<T>(x), part.load(steps + j), speed);
    }
    if (l.free != nullptr) {
      const Mask<T> held = part.load(l.free + at) == Vec<T>(0);
      next = xsimd::select(held, w, next);
      speed = xsimd::select(held, Vec<T>(0), speed);
    }
    part.store(l.weights.values + at, next);
    if (l.velocities != nullptr) part.store(l.velocities + at, speed);
  };
  const Weights<T>& w = l.weights;
  if (w.by_output) {
    for (size_t j = 0; j < w.outputs; ++j) move(j * w.stride + input, j, FirstLanes<T>(1));
  } else {
    for (size_t j = 0; j < w.outputs; j += lanes<T>) move(input * w.stride + j, j, AllLanes<T>{});
  }
}

template <class T>
constexpr Sparse<T> sparse{flaws<T>, dot_with<T>, add_sums<T>, add_steps<T>, coast<T>};

}  // namespace

WIDROW_KERNEL_TABLE(Sparse<float>) = sparse<float>;
WIDROW_KERNEL_TABLE(Sparse<double>) = sparse<double>;

}  // namespace widrow::kernels
