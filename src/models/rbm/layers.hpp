// An RBM's weights, and what follows from them for 0/1 units.
#pragma once

#include <algorithm>

#include "models/rbm/kernels/rbm.hpp"
#include "platform/pace.hpp"
#include "runtime/archive.hpp"

namespace widrow::detail {

template <class T>
const kernels::Rbm<T>& rbm_kernels() {
  return kernels::use<kernels::Rbm<T>>();
}

/// States from net inputs. Each draw takes its key from two words of the stream.
template <class T>
void draw_states(const T* net, T* states, std::size_t n, Stream& stream) {
  const std::uint32_t key = stream.word();
  rbm_kernels<T>().draw(net, states, n, key, stream.word());
}

/// Rows of working memory. They lie an odd number of cache lines apart, so that a column of them
/// spreads over the cache's sets, and their padding holds zeros.
template <class T>
struct PaddedRows {
  PaddedRows(Scratch& scratch, std::size_t count, std::size_t units)
      : width(units), stride(pitch(units)), data(scratch.take<T>(count * stride)) {
    for_rows(count, [&](std::size_t r) { std::fill((*this)[r] + width, (*this)[r + 1], 0); });
  }
  static std::size_t pitch(std::size_t width) { return padded<T>(width) | padded<T>(1); }

  /// Calls `body(r)` for a pass over each of the first `count` rows, open to interruption.
  template <class Body>
  void for_rows(std::size_t count, const Body& body) const {
    Pace pace;
    for (std::size_t r = 0; r < count; ++r, pace(stride)) body(r);
  }
  /// Replaces the net inputs of the first `count` rows by states; row r draws from `stream(r)`.
  template <class Streams>
  void draw(std::size_t count, const Streams& stream) const {
    for_rows(count, [&](std::size_t r) { draw_states((*this)[r], (*this)[r], width, stream(r)); });
  }

  T* operator[](std::size_t row) const { return data + row * stride; }
  [[nodiscard]] PaddedRows from(std::size_t row) const {
    PaddedRows rest = *this;
    rest.data += row * stride;
    return rest;
  }
  operator kernels::Strided<T>() const { return {data, stride}; }

  std::size_t width;
  std::size_t stride;
  T* data;
};

/// The terms of one change of the weights: a batch's patterns, and then as many chains.
template <class T>
struct Contrasts {
  Contrasts(Scratch& scratch, std::size_t rows, std::size_t visible, std::size_t hidden)
      : v(scratch, rows, visible),
        h(scratch, rows, hidden),
        visible_factors(scratch.take<T>(rows)),
        hidden_factors(scratch.take<T>(rows)) {}

  PaddedRows<T> v;
  PaddedRows<T> h;
  T* visible_factors;
  T* hidden_factors;
};

template <class T>
class Layers {
 public:
  Layers() = default;
  /// All zeros.
  Layers(std::size_t n_visible, std::size_t n_hidden);

  /// The weights from one visible unit to the hidden ones.
  [[nodiscard]] T* weights(std::size_t unit) { return &weights_[unit * stride_]; }
  [[nodiscard]] const T* weights(std::size_t unit) const { return &weights_[unit * stride_]; }
  /// Of all the weights, padding included.
  [[nodiscard]] std::size_t weights_size() const { return weights_.size(); }
  /// (hidden, visible)
  [[nodiscard]] View weights_view() const;
  /// From (hidden, visible), row-major.
  void set_weights(const T* given);
  /// Whether no sum can overflow.
  [[nodiscard]] bool bounded() const;
  /// The same machine, with the layers' parts exchanged.
  [[nodiscard]] Layers upside_down() const;

  /// The hidden units' net inputs, for rows of visible values.
  void up(kernels::Strided<T> v, std::size_t rows, const PaddedRows<T>& out) const;
  /// The visible units' net inputs. The bits are those of `upside_down().up`.
  void down(kernels::Strided<T> h, std::size_t rows, const PaddedRows<T>& out) const;
  /// weights += v' h, and each bias likewise with its factors in the place of the other layer.
  void add(const Contrasts<T>& terms, std::size_t rows);
  /// Goes this share of the way to the parameters of `other`.
  void approach(const Layers& other, T share);

  /// Of one pattern, from the net inputs that `up` gives for it.
  [[nodiscard]] double free_energy(const T* v, const T* net) const;
  /// The mean over the units [begin, end) of ln P(v_i | the rest), times the number of all.
  [[nodiscard]] double pseudo_likelihood(const T* v, const T* net, std::size_t begin,
                                         std::size_t end) const;
  /// The mean square, over every `step`th row, through the means of the hidden units.
  [[nodiscard]] double reconstruction_error(const T* x, std::size_t rows, std::size_t step) const;
  /// By enumerating the smaller layer, which has at most `most_enumerated` units.
  [[nodiscard]] double log_partition() const;

  void persist(Archive& archive);

  /// Parameters up to this size, in sums of 2^31 terms, stay far from the limit of float32.
  static constexpr double largest = 1e24;

  std::size_t visible = 0;
  std::size_t hidden = 0;
  /// Padded with zeros to whole lines.
  Buffer<T> visible_bias;
  Buffer<T> hidden_bias;

 private:
  std::size_t stride_ = 0;
  Buffer<T> weights_;
};

}  // namespace widrow::detail
