#include "kernels/dense.hpp"

#include "kernels/elementary.hpp"
#include "kernels/product.hpp"

namespace widrow::kernels {
namespace {

template <class T>
void transpose(const T* from, size_t from_row, size_t rows, size_t columns, T* to, size_t to_row) {
  constexpr size_t side = lanes<T>;
  for (size_t i = 0; i < rows; i += side) {
    size_t j = 0;
    for (; i + side <= rows && j + side <= columns; j += side) {
      Vec<T> square[side];
      WIDROW_UNROLL
      for (size_t r = 0; r < side; ++r) square[r] = load(from + (i + r) * from_row + j);
      xsimd::transpose(square, square + side);
      WIDROW_UNROLL
      for (size_t r = 0; r < side; ++r) store(to + (j + r) * to_row + i, square[r]);
    }
    for (; j < columns; ++j) {
      for (size_t r = i; r < lesser(rows, i + side); ++r)
        to[j * to_row + r] = from[r * from_row + j];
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

/// A strip of b stays in the first-level cache, and a block of a in the second.
template <class T>
void multiply(const Product<T>& p, T* work) {
  constexpr size_t width = tile_vectors * lanes<T>;
  constexpr size_t depth = lesser<size_t>(256, resident_bytes / (width * sizeof(T)));
  constexpr size_t pitch = depth + line<T>;  // off a power of two, to spread over the cache sets
  constexpr size_t height = (product_work_bytes / sizeof(T) - depth * width) / pitch / 24 * 24;
  const bool plain = p.b.column == 1 && !p.subtract;
  const size_t b_row_bytes = p.b.row * sizeof(T);
  if (p.m == 0 || p.k == 0 || (plain && p.m <= tile_rows)) return multiply_in_place(p);
  if (plain && p.k * b_row_bytes <= resident_bytes)
    return multiply_in_pieces(p, 8 * tile_rows, p.k);
  if (plain && p.m <= 16 * tile_rows && 24 * b_row_bytes <= resident_bytes) {
    return multiply_in_pieces(p, p.m, resident_bytes / b_row_bytes);
  }

  T* const strip = work;
  T* const block = work + depth * width;
  const size_t passes = (p.k + depth - 1) / depth;
  const size_t step = (p.k + passes - 1) / passes;
  for (size_t i = 0; i < p.m; i += height) {
    for (size_t k = 0; k < p.k; k += step) {
      Product<T> part = p;
      part.m = lesser(height, p.m - i);
      part.k = lesser(step, p.k - k);
      part.a.data += i * p.a.row + k * p.a.column;
      if (p.a.column != 1 && p.n > 4 * width && part.k > 32) {
        pack(part.a, part.m, part.k, block, pitch);
        part.a = {block, pitch};
      }
      part.b = {strip, width};
      part.start_row = k > 0 ? p.c_row : p.start_row;
      for (size_t j = 0; j < p.n; j += width) {
        part.n = lesser(width, p.n - j);
        pack<T>({p.b.data + k * p.b.row + j * p.b.column, p.b.row, p.b.column}, part.k, part.n,
                strip, width);
        for (size_t at = 0; p.subtract && at < part.k * width; at += lanes<T>) {
          store(strip + at, load(strip + at) ^ Vec<T>(-0.0));
        }
        part.c = p.c + i * p.c_row + j;
        if (k > 0) {
          part.start = part.c;
        } else if (p.start) {
          part.start = p.start + i * p.start_row + j;
        }
        multiply_in_place(part);
      }
    }
  }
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
