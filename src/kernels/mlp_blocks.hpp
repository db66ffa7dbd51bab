// A first layer that learns online, in blocks of patterns. For kernel sources only.
//
// With d_s the step that pattern s asks of the layer's units, the plain rule gives
// W_t x_t = W_0 x_t + sum over s < t of d_s (x_s . x_t). So one matrix product finds a block's
// sums, a short correction brings each up to date, and another product makes the block's changes
// to W. This is the pattern-by-pattern rule, at the speed of the products.
#pragma once

#include "kernels/mlp_rows.hpp"
#include "kernels/product.hpp"

namespace widrow::kernels {
namespace {

/// Asks for coming rows a few cache lines at a time, since a burst would stall the processor.
template <class T>
class Lookahead {
 public:
  WIDROW_INLINE void aim(const T* x, size_t width, const std::uint32_t* order, size_t rows) {
    *this = {};
    x_ = x;
    width_ = width;
    order_ = order;
    rows_ = rows;
  }

  WIDROW_INLINE void fetch(size_t lines) {
    for (; lines > 0 && rows_ > 0; --lines) {
      __builtin_prefetch(x_ + *order_ * width_ + lesser(at_, width_ - 1), 0, 2);
      if (at_ < width_) {
        at_ += line<T>;
      } else {
        at_ = 0;
        ++order_;
        --rows_;
      }
    }
  }

 private:
  const T* x_ = nullptr;
  size_t width_ = 0;
  const std::uint32_t* order_ = nullptr;
  size_t rows_ = 0;
  size_t at_ = 0;
};

template <class T>
class Blocks {
 public:
  /// `work` has room for 2 online_block rows of the layer's inputs and of its units.
  Blocks(const Network& net, T* parameters, const Columns<T>& data, T* work)
      : first_(net.layers[0]),
        biased_(net.bias),
        parameters_(parameters),
        data_(data),
        x_(work),
        other_x_(x_ + online_block * first_.input_pitch),
        sums_(other_x_ + online_block * first_.input_pitch),
        steps_(sums_ + online_block * first_.pitch) {}

  /// The patterns of a block. Its overlaps cost a share size / (4 outputs) of its products.
  [[nodiscard]] size_t size() const {
    if (first_.inputs <= few_inputs) return small_block;
    return first_.outputs > 64 ? online_block : first_.outputs > 16 ? small_block : small_block / 2;
  }

  /// Makes the last block's changes, and starts on the first `count` rows of `order`. `coming`
  /// more follow them there.
  void advance(const std::uint32_t* order, size_t count, size_t coming) {
    T* const last_x = x_;
    x_ = other_x_;
    other_x_ = last_x;
    for (size_t t = 0; t < count; ++t)
      scaled_row(data_, order[t], first_.inputs, x_ + t * first_.input_pitch);
    if (count_ == 0) sparse_ = count == size() && mostly_zeros(count);
    ahead_.aim(data_.rows, first_.inputs, order + count, first_.inputs > 64 ? coming : 0);
    for (size_t t = 0; t < coming; ++t)
      __builtin_prefetch(data_.rows + order[count + t] * first_.inputs);
    find_overlaps(count);
    sweep(last_x, count_, count);
    count_ = count;
  }

  void finish() { sweep(x_, count_, 0); }

  /// A row for each pattern: its sums under the weights as the block began, and its d.
  [[nodiscard]] T* sums() const { return sums_; }
  [[nodiscard]] T* steps() const { return steps_; }
  [[nodiscard]] const T* overlaps(size_t t) const { return overlaps_[t]; }

 private:
  /// overlaps_[t][s] = x_t . x_s, with 1 more for the bias, for s < t.
  WIDROW_FLAT void find_overlaps(size_t count) {
    const size_t pitch = first_.input_pitch;
    const T bias_input = biased_ ? 1 : 0;
    if (first_.inputs <= few_inputs && count > 1) {
      // Dot products this short would be all reduction, so vectors run across the patterns.
      alignas(64) T across[few_inputs + 1][small_block + 4];
      for (size_t i = 0; i <= first_.inputs; ++i) {
        for (size_t s = 0; s < small_block + 4; s += lanes<T>)
          store(across[i] + s, Vec<T>(bias_input));
        for (size_t s = 0; i < first_.inputs && s < count; ++s) across[i][s] = x_[s * pitch + i];
      }
      return multiply_in_place<T>({count - 1,
                                   (count - 2) / lanes<T> * lanes<T> + lanes<T>,
                                   first_.inputs,
                                   {x_ + pitch, pitch},
                                   {across[0], small_block + 4},
                                   overlaps_[1],
                                   sizeof overlaps_[0] / sizeof(T),
                                   across[first_.inputs]});
    }
    // Three rows by two, since long ones come from the second-level cache.
    for (size_t top = 1; top < count; top += 3) {
      const size_t t[3] = {top, lesser(top + 1, count - 1), lesser(top + 2, count - 1)};
      for (size_t s = 0; s < t[2]; s += 2) {
        PartialSums<T> sums[6];
        for (size_t i = 0; i < pitch; i += line<T>) {
          WIDROW_UNROLL
          for (size_t k = 0; k < PartialSums<T>::count; ++k) {
            const T* x = x_ + i + k * lanes<T>;
            WIDROW_UNROLL
            for (size_t d = 0; d < 6; ++d) {
              sums[d].parts[k] = fused(load(x + t[d / 2] * pitch), load(x + (s + d % 2) * pitch),
                                       sums[d].parts[k]);
            }
          }
        }
        WIDROW_UNROLL
        for (size_t d = 0; d < 6; ++d)
          overlaps_[t[d / 2]][s + d % 2] = sums[d].total() + bias_input;
      }
    }
  }

  /// Makes the changes of the `done` patterns in `last_x`, and finds the sums of the `count` in
  /// x_, in one trip through the weights, a first-level cache's worth at a time.
  void sweep(const T* last_x, size_t done, size_t count) {
    const size_t pitch = first_.pitch;
    const size_t x_row = first_.input_pitch;
    const size_t width = (first_.outputs + lanes<T> - 1) / lanes<T> * lanes<T>;
    T* bias = parameters_ + first_.bias;
    for (size_t i = 0; biased_ && i < width; i += lanes<T>) {
      Vec<T> sum = load(bias + i);
      for (size_t t = 0; t < done; ++t) sum += load(steps_ + t * pitch + i);
      store(bias + i, sum);
    }
    if (sparse_) return sweep_sparse(last_x, done, count);
    constexpr size_t strip = tile_vectors * lanes<T>;
    constexpr size_t height = 48;
    for (size_t j = 0; j < width; j += band) {
      const size_t end = lesser(j + band, width);
      for (size_t i = 0; i < first_.inputs; i += height) {
        const size_t m = lesser(height, first_.inputs - i);
        for (size_t k = j; k < end; k += strip) {
          const size_t n = lesser(strip, end - k);
          const size_t lines = count * m * strip / (width * line<T> * 2) + 1;
          T* w = parameters_ + first_.weights + i * pitch + k;
          ahead_.fetch(lines);
          if (done > 0) {
            multiply_in_place<T>(
                {m, n, done, {last_x + i, 1, x_row}, {steps_ + k, pitch}, w, pitch, w, pitch});
          }
          ahead_.fetch(lines);
          if (count > 0) {
            multiply_in_place<T>({count,
                                  n,
                                  m,
                                  {x_ + i, x_row},
                                  {w, pitch},
                                  sums_ + k,
                                  pitch,
                                  (i == 0 ? bias : sums_) + k,
                                  i == 0 ? 0 : pitch});
          }
        }
      }
    }
  }

  /// Whether skipping the zeros of inputs like these beats the matrix products. A narrow layer has
  /// less work to set against the search.
  [[nodiscard]] bool mostly_zeros(size_t count) const {
    if (first_.inputs < 64) return false;
    size_t filled = 0;
    for (size_t i = 0; i < count * first_.input_pitch; i += lanes<T>) {
      filled += __builtin_popcountll((load(x_ + i) != Vec<T>(0)).mask());
    }
    return 10 * filled < (first_.outputs > 48 ? 7 : 2) * count * first_.inputs;
  }

  /// `sweep` with the terms of zero inputs left out, which changes no sum.
  WIDROW_FLAT void sweep_sparse(const T* last_x, size_t done, size_t count) {
    constexpr size_t height = 32;
    const size_t pitch = first_.pitch;
    const size_t x_row = first_.input_pitch;
    const T* bias = parameters_ + first_.bias;
    for (size_t i = 0; i < first_.inputs; i += height) {
      const size_t m = lesser(height, first_.inputs - i);
      // For each input the patterns that have it, as a sum of powers of two; and the reverse.
      alignas(64) T patterns[height];
      std::uint32_t inputs[online_block] = {};
      for (size_t r = 0; r < m; r += lanes<T>) {
        Vec<T> marks(0);
        for (size_t t = done; t-- > 0;) {
          marks = fused(
              marks, Vec<T>(2),
              xsimd::select(load(last_x + t * x_row + i + r) != Vec<T>(0), Vec<T>(1), Vec<T>(0)));
        }
        store(patterns + r, marks);
        for (size_t t = 0; t < count; ++t) {
          inputs[t] |=
              static_cast<std::uint32_t>((load(x_ + t * x_row + i + r) != Vec<T>(0)).mask()) << r;
        }
      }
      for (size_t j = 0; j < first_.outputs; j += band) {
        const size_t n = lesser(band, first_.outputs - j);
        T* w = parameters_ + first_.weights + i * pitch + j;
        for (size_t r = 0; r < m; ++r) {
          const MarkedRows rows{static_cast<std::uint32_t>(patterns[r]), x_row};
          if (rows.marks != 0)
            combine_rows<const T>(steps_ + j, rows, pitch, n, last_x + i + r, w + r * pitch,
                                  w + r * pitch);
        }
        for (size_t t = 0; t < count; ++t) {
          T* sums = sums_ + t * pitch + j;
          ahead_.fetch(height / line<T>);
          combine_rows<const T>(w, MarkedRows{inputs[t], 1}, pitch, n, x_ + t * x_row + i,
                                i == 0 ? bias + j : sums, sums);
        }
      }
    }
  }

  static constexpr size_t few_inputs = 16;
  static constexpr size_t small_block = 12;
  /// The units that a sweep takes together.
  static constexpr size_t band = 512 / sizeof(T);

  const Layer first_;
  const bool biased_;
  T* const parameters_;
  const Columns<T> data_;
  T* x_;
  T* other_x_;
  T* const sums_;
  T* const steps_;
  size_t count_ = 0;
  bool sparse_ = false;
  Lookahead<T> ahead_;
  alignas(64) T overlaps_[online_block][2 * line<float>];
};

}  // namespace
}  // namespace widrow::kernels
