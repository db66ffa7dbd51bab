#include "models/rbm/kernels/rbm.hpp"

#include "simd/elementary.hpp"
#include "simd/keyed_word.hpp"

namespace widrow::kernels {
namespace {

template <class T>
using Bits = typename Format<T>::Bits;

constexpr size_t band = 32;

/// A partial load of these marks the lanes in use.
template <class T>
constexpr T units[] = {1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1};

/// Bit k of masks[r] says whether a(i + r, first + k) is other than zero.
template <class T>
WIDROW_INLINE void find_nonzero(Strided<T> a, size_t i, size_t rows, size_t first, size_t depth,
                                std::uint64_t* masks) {
  const T* corner = a.data + i * a.row + first * a.column;
  if (a.column == 1) {
    for (size_t r = 0; r < rows; ++r) {
      std::uint64_t mask = 0;
      for_vectors<T>(depth, [&](size_t k, auto part) {
        mask |= (part.load(corner + r * a.row + k) != Vec<T>(0)).mask() << k;
      });
      masks[r] = mask;
    }
    return;
  }
  Bits<T> found[band];
  for_vectors<T>(rows, [&](size_t r, auto part) {
    Vec<Bits<T>> mask(0);
    for (size_t k = depth; k-- > 0;) {
      const Mask<T> set = part.load(corner + k * a.column + r) != Vec<T>(0);
      mask = mask + mask - bits_of(xsimd::bitwise_cast(set));
    }
    store(found + r, mask);
  });
  for (size_t r = 0; r < rows; ++r) masks[r] = found[r];
}

/// `rows` rows of c from (i, j), `vectors` wide, over the terms from `first` that the masks name.
template <size_t vectors, class T>
[[gnu::noinline]] void sparse_strip(const Product<T>& p, size_t i, size_t rows, size_t j,
                                    size_t first, const std::uint64_t* masks) {
  const T* start = first > 0 ? p.c : p.start;
  const size_t start_row = first > 0 ? p.c_row : p.start_row;
  const T* b = p.b.data + first * p.b.row + j;
  const size_t b_row = p.b.row;
  const size_t a_row = p.a.row;
  const size_t a_column = p.a.column;
  const size_t c_row = p.c_row;
  const T* a = p.a.data + i * a_row + first * a_column;
  const T* from = start + i * start_row + j;
  T* c = p.c + i * c_row + j;
  for (size_t r = 0; r < rows; ++r, a += a_row, from += start_row, c += c_row) {
    std::uint64_t mask = masks[r];
    if (mask == 0 && from == c) continue;
    Vec<T> sums[vectors];
    WIDROW_UNROLL
    for (size_t v = 0; v < vectors; ++v) sums[v] = load(from + v * lanes<T>);
    for (; mask != 0; mask &= mask - 1) {
      const size_t k = __builtin_ctzll(mask);
      const Vec<T> factor(a[k * a_column]);
      const T* row = b + k * b_row;
      WIDROW_UNROLL
      for (size_t v = 0; v < vectors; ++v)
        sums[v] = fused(factor, load(row + v * lanes<T>), sums[v]);
    }
    WIDROW_UNROLL
    for (size_t v = 0; v < vectors; ++v) store(c + v * lanes<T>, sums[v]);
  }
}

/// A tile of b stays in the first-level cache while a band of rows passes over it.
template <class T>
void sparse_multiply(const Product<T>& p) {
  constexpr size_t most = 12;
  const size_t depth = p.a.column == 1 && lanes<T> * sizeof(T) < 64 ? 64 : 32;
  const size_t vectors = (p.n + lanes<T> - 1) / lanes<T>;
  const size_t strips = (vectors + most - 1) / most;
  std::uint64_t masks[band];
  for (size_t i = 0; i < p.m; i += band) {
    const size_t rows = lesser(band, p.m - i);
    for (size_t first = 0; first < p.k; first += depth) {
      find_nonzero(p.a, i, rows, first, lesser(depth, p.k - first), masks);
      for (size_t done = 0, left = strips; left > 0; --left) {
        const size_t count = left == 1 ? vectors - done : (vectors - done) / left;
        with_constant<most>(count, [&](auto v) {
          sparse_strip<v.value>(p, i, rows, done * lanes<T>, first, masks);
        });
        done += count;
      }
    }
  }
}

template <class T>
size_t count_nonzero(const T* x, size_t n) {
  Vec<Bits<T>> counts(0);
  for_vectors<T>(n, [&](size_t i, auto part) {
    counts -= bits_of(xsimd::bitwise_cast(part.load(x + i) != Vec<T>(0)));
  });
  Bits<T> each[lanes<T>];
  store(each, counts);
  size_t total = 0;
  for (const size_t count : each) total += count;
  return total;
}

template <class T>
bool valid(const T* x, size_t n, bool bipolar) {
  const Vec<T> least(bipolar ? 1 : 0);
  const Vec<T> sign(bipolar ? -0.0 : 0.0);
  Mask<T> good(true);
  size_t i = 0;
  const auto check = [&](Vec<T> value) {
    value ^= value & sign;
    good = good & (value >= least) & (value <= Vec<T>(1));
  };
  for (; i + lanes<T> <= n; i += lanes<T>) check(load(x + i));
  for (; i < n; ++i) check(Vec<T>(x[i]));
  return xsimd::all(good);
}

/// u < 1 / (1 + e^-x) is tested as u (1 + e^-x) < 1, with u = (the word's top 31 bits + 1/2) /
/// 2^31.
template <class T>
void draw(const T* x, T* y, size_t n, std::uint32_t key_a, std::uint32_t key_b) {
  using Words = Vec<std::uint32_t>;
  constexpr std::uint32_t steps[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  Words index = load(steps);
  for (size_t i = 0; i < n; i += Words::size, index += Words(Words::size)) {
    const auto whole =
        xsimd::bitwise_cast<std::int32_t>(keyed_word(Words(key_a), Words(key_b), index) >> 1);
    T numbers[Words::size];
    if constexpr (sizeof(T) == 4) {
      store(numbers, xsimd::to_float(whole));
    } else {
      std::int32_t each[Words::size];
      store(each, whole);
      for (size_t k = 0; k < Words::size; ++k) numbers[k] = each[k];
    }
    const auto decide = [&](size_t k, auto part) {
      const Vec<T> held = xsimd::min(xsimd::max(-part.load(x + i + k), Vec<T>(-40)), Vec<T>(40));
      const Vec<T> scaled = (load(numbers + k) + Vec<T>(0.5)) * Exponential<T>(held).plus(1);
      part.store(y + i + k, xsimd::select(scaled <= Vec<T>(0x1p31), Vec<T>(1), Vec<T>(0)));
    };
    i + Words::size <= n ? for_vectors<T>(Words::size, decide) : for_vectors<T>(n - i, decide);
  }
}

template <class T>
void approach(T* y, T share, const T* x, size_t n) {
  for_vectors<T>(n, [=](size_t i, auto part) {
    const Vec<T> own = part.load(y + i);
    part.store(y + i, fused(Vec<T>(share), part.load(x + i) - own, own));
  });
}

/// ln(1 + e^x) = max(x, 0) + ln(1 + e^-|x|), and one logarithm serves a product of many of the
/// last. Each product is kept less 1, so that small terms are not lost.
template <class T>
double softplus_sum(const T* x, T factor, const T* w, size_t n) {
  constexpr size_t run = 64 * line<T>;
  double total = 0;
  for (size_t first = 0; first < n; first += run) {
    PartialSums<T> sums;
    PartialSums<T> excess;
    for_lines<T>(lesser(run, n - first), [&](size_t i, size_t k, auto part) {
      const Vec<T> z = fused(Vec<T>(factor), part.load(w + first + i), part.load(x + first + i));
      const Vec<T> size = xsimd::abs(z);
      const Exponential<T> e(-xsimd::min(size, Vec<T>(40)));
      const Vec<T> term = fused(e.scale, e.excess, e.scale) * part.load(units<T>);
      sums.parts[k] = fused(z + size, Vec<T>(0.5), sums.parts[k]);
      excess.parts[k] = fused(excess.parts[k], term, excess.parts[k] + term);
    });
    WIDROW_UNROLL
    for (size_t k = 0; k < PartialSums<T>::count; ++k) {
      const Vec<T> product = excess.parts[k] + Vec<T>(1);
      sums.parts[k] += log(product) + (excess.parts[k] - (product - Vec<T>(1))) / product;
    }
    total += sums.total();
  }
  return total;
}

template <class T>
constexpr Rbm<T> rbm{.sparse_multiply = sparse_multiply<T>,
                     .count_nonzero = count_nonzero<T>,
                     .valid = valid<T>,
                     .draw = draw<T>,
                     .approach = approach<T>,
                     .softplus_sum = softplus_sum<T>};

}  // namespace

WIDROW_KERNEL_TABLE(Rbm<float>) = rbm<float>;
WIDROW_KERNEL_TABLE(Rbm<double>) = rbm<double>;

}  // namespace widrow::kernels
