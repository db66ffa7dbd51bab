#include "simd/dense.hpp"

#include "simd/elementary.hpp"
#include "simd/product.hpp"

namespace widrow::kernels {
namespace {

template <class T>
void transpose(const T* from, size_t from_row, size_t rows, size_t columns, T* to, size_t to_row) {
  constexpr size_t side = lanes<T>;
  if (rows < side || columns < side) {
    for (size_t i = 0; i < rows; ++i) {
      for (size_t j = 0; j < columns; ++j) to[j * to_row + i] = from[i * from_row + j];
    }
    return;
  }
  // The last squares overlap their neighbours.
  for (size_t top = 0; top < rows; top += side) {
    const size_t i = lesser(top, rows - side);
    for (size_t left = 0; left < columns; left += side) {
      const size_t j = lesser(left, columns - side);
      Vec<T> square[side];
      WIDROW_UNROLL
      for (size_t r = 0; r < side; ++r) square[r] = load(from + (i + r) * from_row + j);
      WIDROW_UNROLL
      for (size_t r = 0; r < side; ++r) __builtin_prefetch(from + (i + r + 16) * from_row + j);
      xsimd::transpose(square, square + side);
      WIDROW_UNROLL
      for (size_t r = 0; r < side; ++r) store(to + (j + r) * to_row + i, square[r]);
    }
  }
}

/// Copies a (rows, columns) part of `from` to rows that lie `to_row` apart.
template <class T>
void pack(Strided<T> from, size_t rows, size_t columns, T* to, size_t to_row) {
  if (from.column != 1 && from.row == 1) {
    return transpose(from.data, from.column, columns, rows, to, to_row);
  }
  for (size_t i = 0; i < rows; ++i, from.data += from.row, to += to_row) {
    if (from.column == 1) {
      for_vectors<T>(columns,
                     [=](size_t j, auto part) { store(to + j, part.load(from.data + j)); });
    } else {
      for (size_t j = 0; j < columns; ++j) to[j] = from.data[j * from.column];
    }
  }
}

/// What of an operand fits the first-level cache beside the others.
constexpr size_t resident_bytes = 24576;

/// For a product too thin to repay packing: pieces of `height` rows of c and `depth` rows of b.
template <class T>
void multiply_in_pieces(const Product<T>& p, size_t height, size_t depth) {
  for (size_t i = 0; i < p.m; i += height) {
    Product<T> part = p;
    part.m = lesser(height, p.m - i);
    part.c += i * p.c_row;
    if (p.start) part.start += i * p.start_row;
    for (size_t k = 0; k < p.k; k += depth) {
      part.k = lesser(depth, p.k - k);
      part.a.data = p.a.data + i * p.a.row + k * p.a.column;
      part.b.data = p.b.data + k * p.b.row;
      multiply_in_place(part);
      part.start = part.c;
      part.start_row = p.c_row;
    }
  }
}

template <class T>
constexpr size_t strip = tile_vectors * lanes<T>;

/// Lays a (rows, columns) part of b out as strips, each (rows, strip).
template <class T>
WIDROW_FLAT void pack_strips(Strided<T> b, size_t rows, size_t columns, bool negate, T* to) {
  constexpr size_t width = strip<T>;
  const size_t whole = b.column == 1 ? columns / width * width : 0;
  // A few rows at a time, so that both sides are read and written in runs of cache lines.
  for (size_t first = 0; first < rows; first += 8) {
    const size_t last = lesser(rows, first + 8);
    for (size_t j = 0; j < whole; j += width) {
      for (size_t k = first; k < last; ++k) {
        const T* from = b.data + k * b.row + j;
        WIDROW_UNROLL
        for (size_t v = 0; v < width; v += lanes<T>) {
          if (v % line<T> == 0) __builtin_prefetch(from + 8 * b.row + v);
          store(to + j * rows + k * width + v, load(from + v));
        }
      }
    }
  }
  for (size_t j = whole; j < columns; j += width) {
    pack<T>({b.data + j * b.column, b.row, b.column}, rows, lesser(width, columns - j),
            to + j * rows, width);
  }
  const size_t size = (columns + width - 1) / width * width * rows;
  for (size_t at = 0; negate && at < size; at += lanes<T>) {
    store(to + at, load(to + at) ^ Vec<T>(-0.0));
  }
}

/// `rows` rows of c from row i, for a b in strips. Each tile asks memory for the next tile of c,
/// and for its share of the next rows of a.
template <size_t rows, class T>
WIDROW_FLAT void product_band(Product<T> p, size_t i) {
  constexpr size_t width = strip<T>;
  const size_t strips = (p.n + width - 1) / width;
  const size_t share = (p.k / line<T> + strips) / strips * line<T>;
  const T* ahead = p.a.data + (i + rows) * p.a.row;
  const T* const end = ahead + p.k + line<T>;
  p.b.row = width;
  for (size_t j = 0; j < p.n; j += width, p.b.data += (p.k - 1) * width) {
    const T* next = p.c + i * p.c_row + (j + width < p.n ? j + 2 * width - 1 : rows * p.c_row);
    for (size_t at = 0; at < width; at += line<T>) {
      WIDROW_UNROLL
      for (size_t r = 0; r < rows; ++r) __builtin_prefetch(next + r * p.c_row - at);
    }
    for (const T* stop = lesser(end, ahead + share); ahead < stop; ahead += line<T>) {
      WIDROW_UNROLL
      for (size_t r = 0; r < rows; ++r) __builtin_prefetch(ahead + r * p.a.row, 0, 2);
    }
    if (j + width <= p.n) {
      product_tile<rows, tile_vectors>(p, i, j, AllLanes<T>{});
      continue;
    }
    const size_t vectors = (p.n - j + lanes<T> - 1) / lanes<T>;
    const FirstLanes<T> last(p.n - j - (vectors - 1) * lanes<T>);
    with_constant<tile_vectors>(vectors,
                                [&](auto v) { product_tile<rows, v.value>(p, i, j, last); });
  }
}

/// A block of b is packed to stay in the second-level cache, and a few rows of a at a time go
/// across it from the first. So a and c are read along their rows, and b once.
template <class T>
void multiply_packed(const Product<T>& p, T* work) {
  constexpr size_t most_depth = 384;
  constexpr size_t height = 192 / sizeof(T);      // of a, if it has to be packed too
  constexpr size_t pitch = most_depth + line<T>;  // off a power of two, to spread over the cache
  constexpr size_t room = product_work_bytes / sizeof(T) - height * pitch;
  const auto even = [](size_t n, size_t most) {
    return n <= most ? n : (n - 1) / ((n - 1) / most + 1) + 1;
  };
  const size_t depth = even(p.k, most_depth);
  const size_t span = even((p.n + strip<T> - 1) / strip<T>, room / strip<T> / depth) * strip<T>;
  for (size_t j = 0; j < p.n; j += span) {
    for (size_t k = 0; k < p.k; k += depth) {
      Product<T> part = p;
      part.n = lesser(span, p.n - j);
      part.k = lesser(depth, p.k - k);
      part.b.data = work;
      pack_strips<T>({p.b.data + k * p.b.row + j * p.b.column, p.b.row, p.b.column}, part.k, part.n,
                     p.subtract, work);
      const T* start = k > 0 ? p.c : p.start;
      part.start_row = k > 0 ? p.c_row : p.start_row;
      for (size_t i = 0; i < p.m; i += height) {
        const size_t m = lesser(height, p.m - i);
        part.a = {p.a.data + i * p.a.row + k * p.a.column, p.a.row, p.a.column};
        if (p.a.column != 1 && part.n > 2 * strip<T> && part.k > 32) {
          pack(part.a, m, part.k, work + room, pitch);
          part.a = {work + room, pitch};
        }
        part.c = p.c + i * p.c_row + j;
        part.start = start != nullptr ? start + i * part.start_row + j : nullptr;
        for (size_t r = 0, rows = 0; r < m; r += rows) {
          rows = m - r <= tile_rows ? m - r : lesser(tile_rows, (m - r + 1) / 2);
          with_constant<tile_rows>(rows, [&](auto count) { product_band<count.value>(part, r); });
        }
      }
    }
  }
}

template <class T>
void multiply(const Product<T>& p, T* work) {
  const bool plain = p.b.column == 1 && !p.subtract;
  const size_t b_row_bytes = p.b.row * sizeof(T);
  if (p.m == 0 || p.n == 0 || p.k == 0) return multiply_in_place(p);
  if (plain && p.m <= tile_rows) {
    if (p.k * p.n * sizeof(T) <= product_work_bytes) return multiply_in_place(p);
    // From far memory, b comes fastest along a few of its rows at a time.
    return multiply_in_pieces(p, p.m, 12 + resident_bytes / 4 / (p.n * sizeof(T)));
  }
  if (plain && p.k * b_row_bytes <= resident_bytes) {
    return multiply_in_pieces(p, 8 * tile_rows, p.k);
  }
  if (plain && p.m <= 16 * tile_rows && 48 * b_row_bytes <= resident_bytes) {
    return multiply_in_pieces(p, p.m, resident_bytes / b_row_bytes);
  }
  multiply_packed(p, work);
}

template <class T>
T squared_distance(const T* a, const T* b, size_t n) {
  PartialSums<T> sums;
  for_lines<T>(n, [&](size_t i, size_t k, auto part) {
    const Vec<T> difference = part.load(a + i) - part.load(b + i);
    sums.parts[k] = fused(difference, difference, sums.parts[k]);
  });
  return sums.total();
}

template <class T>
void standardize(const T* x, const T* offset, const T* factor, T* y, size_t rows, size_t n) {
  for (; rows > 0; --rows, x += n, y += n) {
    for_vectors<T>(n, [=](size_t i, auto part) {
      part.store(y + i, (part.load(x + i) - part.load(offset + i)) * part.load(factor + i));
    });
  }
}

template <class T>
bool all_finite(const T* x, size_t n) {
  Vec<T> seen(0);  // x - x is +0 unless x is NaN or infinite
  for_vectors<T>(n, [&](size_t i, auto part) {
    const Vec<T> value = part.load(x + i);
    seen |= value - value;  // NOLINT(misc-redundant-expression)
  });
  return xsimd::all(seen == Vec<T>(0));
}

template <class T, Vec<T> (*f)(Vec<T>)>
void map(const T* x, T* y, size_t n) {
  for_vectors<T>(n, [=](size_t i, auto part) { part.store(y + i, f(part.load(x + i))); });
}

template <class T>
constexpr Dense<T> dense{
    .multiply = multiply<T>,
    .dot = dot<T>,
    .squared_distance = squared_distance<T>,
    .add_scaled = add_scaled<T>,
    .standardize = standardize<T>,
    .transpose = transpose<T>,
    .all_finite = all_finite<T>,
    .exp = map<T, exp<T>>,
    .log = map<T, log<T>>,
    .logistic = map<T, logistic<T>>,
};

}  // namespace

WIDROW_KERNEL_TABLE(Dense<float>) = dense<float>;
WIDROW_KERNEL_TABLE(Dense<double>) = dense<double>;

}  // namespace widrow::kernels
