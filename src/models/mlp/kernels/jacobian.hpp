// The derivatives of a network's outputs by its inputs. For kernel sources only.
//
// A row of signals goes down the layers for each pattern and output. Where the weights have a row
// for each input, a signal below is the dot product with such a row, in PartialSums' order. So
// nothing is transposed, and one pattern is served as well as many. See also jacobian_few_inputs.
#pragma once

#include "models/mlp/kernels/narrow.hpp"
#include "models/mlp/kernels/row_pass.hpp"
#include "simd/dense.hpp"

namespace widrow::kernels {
namespace {

/// Takes signals, which are in registers, back through a slim layer.
template <size_t vectors, class T>
WIDROW_INLINE void back_from_slim(const T* w, size_t inputs, const Vec<T>* signals, T* below) {
  const auto some = [&](auto count) {
    Vec<T> rows[count.value];
    WIDROW_UNROLL
    for (size_t r = 0; r < count.value; ++r) {
      Vec<T> terms[vectors];
      Narrow<T, vectors>::each(
          [&](size_t v, size_t i) { terms[v] = load(w + r * line<T> + i) * signals[v]; });
      rows[r] = *fold_parts<vectors>(terms);
    }
    store(below, totals<count.value, lanes<T> / 2>(rows));
  };
  for (; inputs > lanes<T>; inputs -= lanes<T>, w += lanes<T> * line<T>, below += lanes<T>)
    some(std::integral_constant<size_t, lanes<T>>{});
  with_constant<lanes<T>>(inputs, some);
}

/// Loads a value once for several uses. GCC would rather load it again in each multiply-add.
template <class T>
WIDROW_INLINE Vec<T> load_once(const T* from) {
  Vec<T> value = load(from);
#if defined(WIDROW_PATH_AVX2) || defined(WIDROW_PATH_AVX512)
  asm("" : "+v"(value.data));
#endif
  return value;
}

/// The dot products of `count` rows of signals with two rows of weights, halfway added up.
template <size_t count, class T>
WIDROW_INLINE void paired_dots(const T* first, const T* second, const T* signals, size_t pitch,
                               Vec<T>* pairs) {
  constexpr size_t parts = PartialSums<T>::count;
  Vec<T> sums[count][2][parts];
  const auto add_line = [&](size_t j, bool fresh) {
    WIDROW_UNROLL
    for (size_t p = 0; p < parts; ++p, j += lanes<T>) {
      const Vec<T> w[2] = {load_once(first + j), load_once(second + j)};
      WIDROW_UNROLL
      for (size_t k = 0; k < count; ++k) {
        const Vec<T> signal = load_once(signals + k * pitch + j);
        sums[k][0][p] = fresh ? w[0] * signal : fused(w[0], signal, sums[k][0][p]);
        sums[k][1][p] = fresh ? w[1] * signal : fused(w[1], signal, sums[k][1][p]);
      }
    }
  };
  add_line(0, true);
  for (size_t j = line<T>; j < pitch; j += line<T>) add_line(j, false);
  WIDROW_UNROLL
  for (size_t k = 0; k < count; ++k) {
    pairs[k * lanes<T> / 2] =
        halves_added<lanes<T> / 2>(*fold_parts<parts>(sums[k][0]), *fold_parts<parts>(sums[k][1]));
  }
}

/// Takes `rows` rows of signals, `count` at a time, back to a vector of inputs whose weights are at
/// w[0], w[1], ... Only the first `inputs` matter.
template <size_t count, class T>
WIDROW_INLINE void back_to_vector(const Layer& layer, const T* const* w, size_t inputs,
                                  const T* signals, size_t rows, T* below) {
  constexpr size_t half = lanes<T> / 2;
  for (; rows > 0; rows -= count, signals += count * layer.pitch) {
    Vec<T> pairs[count * half];
    WIDROW_UNROLL
    for (size_t r = 0; r < half; ++r) {
      WIDROW_UNROLL
      for (size_t k = 0; k < count; ++k) pairs[k * half + r] = Vec<T>(0);
      if (r < inputs) paired_dots<count>(w[r], w[r + half], signals, layer.pitch, pairs + r);
    }
    WIDROW_UNROLL
    for (size_t k = 0; k < count; ++k, below += layer.input_pitch) {
      if constexpr (half > 1) pairs[k * half] = totals<half, half / 2>(pairs + k * half);
      store(below, pairs[k * half]);
    }
  }
}

/// Takes `count` rows of signals back through any layer. If its inputs are one pattern's ReLU
/// units, `rectified` are their activations, and the signals of the silent ones may be anything.
template <class T>
WIDROW_FLAT void back_through(const Layer& given, const T* w, const T* rectified, const T* signals,
                              size_t count, T* below) {
  constexpr size_t piece = 256;
  const Layer layer = given;
  for (size_t k = 0; layer.by_output && k < count; ++k) {
    combine_rows(w, FirstRows{layer.outputs}, layer.stride, layer.inputs, signals + k * layer.pitch,
                 nullptr, below + k * layer.input_pitch);
  }
  const size_t paired = count / 2 * 2;
  for (size_t from = 0; !layer.by_output && from < layer.inputs; from += piece, below += piece) {
    const size_t all = lesser(piece, layer.inputs - from);
    std::uint8_t active[piece];
    size_t n = rectified != nullptr ? 0 : all;
    for (size_t i = 0; rectified != nullptr && i < all; ++i) {
      active[n] = static_cast<std::uint8_t>(i);
      n += rectified[from + i] > 0 ? 1 : 0;
    }
    for (size_t i = 0; i < n; i += lanes<T>) {
      const T* rows[lanes<T>];
      WIDROW_UNROLL
      for (size_t r = 0; r < lanes<T>; ++r) {
        const size_t at = lesser(i + r, n - 1);
        rows[r] = w + (from + (rectified != nullptr ? active[at] : at)) * layer.stride;
      }
      back_to_vector<2>(layer, rows, n - i, signals, paired, below + i);
      back_to_vector<1>(layer, rows, n - i, signals + paired * layer.pitch, count - paired,
                        below + paired * layer.input_pitch + i);
    }
    for (size_t k = 0; rectified != nullptr && k < count; ++k) {
      T* const row = below + k * layer.input_pitch;
#pragma GCC unroll 4
      for (size_t i = n; i > 0; --i) row[active[i - 1]] = row[i - 1];
    }
  }
}

/// The same for a first layer of many inputs. The room after `below` is its work.
template <class T>
[[gnu::noinline]] void back_by_product(const Layer& layer, const T* w, const T* signals,
                                       size_t count, T* below) {
  T* const work = below + count * layer.input_pitch;
  for (size_t k = 1; k <= count; ++k) {
    for (size_t i = line<T>; i > 0; i -= lanes<T>)
      store(below + k * layer.input_pitch - i, Vec<T>(0));
  }
  const Strided<T> weights =
      layer.by_output ? Strided<T>{w, layer.stride} : Strided<T>{w, 1, layer.stride};
  Compiled<Dense<T>, Path::WIDROW_PATH>::table.multiply({count,
                                                         layer.inputs,
                                                         layer.outputs,
                                                         {signals, layer.pitch},
                                                         weights,
                                                         below,
                                                         layer.input_pitch},
                                                        work);
}

/// The pattern and the output that a row of signals stands for.
struct Origin {
  size_t pattern = 0;
  size_t output = 0;

  /// Calls `body(k, origin)` for `count` rows from this one on, and returns the next.
  template <class Body>
  WIDROW_INLINE Origin each(size_t count, size_t outputs, const Body& body) const {
    Origin at = *this;
    for (size_t k = 0; k < count; ++k) {
      body(k, at);
      if (++at.output == outputs) at = {at.pattern + 1, 0};
    }
    return at;
  }
};

// These two stay out of line, so that slim layers pay nothing to set them up.

template <class T>
WIDROW_FLAT void derived(const Layer& layer, const T* h, const T* slopes, const T* from, T* to) {
  derive_row(layer, h, slopes, from, to);
}

template <class T>
WIDROW_FLAT void seeded(const Layer& layer, const T* o, const T* slopes, size_t k, T* row) {
  seed_row(layer, o, slopes, k, row);
}

/// `RowPass::jacobian`. With `lone` there is one row of signals, so the loops over them go.
template <bool lone, class T>
WIDROW_FLAT bool jacobian_rows(const Query<T>& query, const Block<T>& units, const T* x_slopes,
                               T* room, T* derivatives) {
  const Layer* const last = query.last;
  const T* const parameters = query.parameters;
  const size_t inputs = query.first->inputs;
  const size_t outputs = lone ? 1 : last->outputs;
  const size_t patterns = lone ? 1 : units.rows;
  const auto place = [=](const Layer& layer, Origin at) {
    return patterns * layer.units_before + at.pattern * layer.pitch;
  };
  const auto slopes = [&](size_t at) { return units.slopes ? units.slopes + at : nullptr; };
  const auto by_product = [&](const Layer& layer) {
    return &layer == query.first && inputs > jacobian_few_inputs;
  };
  // The results follow the signals.
  const auto back = [&](const Layer& layer, T* signals, size_t count) {
    const T* const w = parameters + layer.weights;
    T* const below = signals + count * layer.pitch;
    if (by_product(layer)) return back_by_product(layer, w, signals, count, below);
    const bool rectified =
        patterns == 1 && &layer != query.first && (&layer)[-1].unit == Unit::relu;
    back_through(layer, w, rectified ? units.values + (&layer)[-1].units_before : nullptr, signals,
                 count, below);
  };
  // Whether an output's weights are its first signals, with its own slope left to the end.
  const bool direct = last->by_output && last->unit != Unit::softmax;
  Vec<T> seen(0);
  Origin start;
  for (size_t left = patterns * outputs, count = 0; left > 0; left -= count) {
    count = lesser(jacobian_rows_together, left);
    const auto each = [&](const auto& body) { return start.each(count, outputs, body); };
    const Layer* layer = last;
    T* free = room;
    // The signals at the inputs of `layer`. At first they may be the weights to each output.
    const T* signals = parameters + last->weights;
    bool weights = direct;
    const auto row = [&](size_t k, Origin at) {
      return signals + (weights ? at.output : k) * layer->input_pitch;
    };
    if (!weights) {
      each([&](size_t k, Origin at) {
        const size_t o = place(*last, at);
        seeded(*last, units.values + o, slopes(o), at.output, free + k * last->pitch);
      });
      back(*last, free, count);
      signals = free + count * last->pitch;
      free += count * (last->pitch + last->input_pitch);
    }
    for (; layer != query.first; --layer) {
      const Layer& hidden = layer[-1];
      if (slim<T>(hidden) && !by_product(hidden)) {
        with_vectors<T>(hidden, [&](auto n) {
          each([&](size_t k, Origin at) {
            const T* const h = units.values + place(hidden, at);
            Vec<T> own[n.value];
            with_unit(hidden.unit, [&]<class F>(F) {
              Narrow<T, n.value>::each([&](size_t v, size_t i) {
                own[v] = F::through(load(h + i), load(row(k, at) + i));
              });
            });
            back_from_slim<n.value>(parameters + hidden.weights, hidden.inputs, own,
                                    free + k * hidden.input_pitch);
          });
        });
      } else {
        each([&](size_t k, Origin at) {
          const size_t h = place(hidden, at);
          derived(hidden, units.values + h, slopes(h), row(k, at), free + k * hidden.pitch);
        });
        back(hidden, free, count);
        free += count * hidden.pitch;
      }
      signals = free;
      free += count * hidden.input_pitch;
      weights = false;
    }
    start = each([&](size_t k, Origin at) {
      Vec<T> spread(query.y_factor != nullptr ? 1 / query.y_factor[at.output] : 1);
      if (direct && last->unit != Unit::linear) {
        const size_t o = place(*last, at) + at.output;
        if (is_smooth(last->unit)) spread *= Vec<T>(units.slopes[o]);
        with_unit(last->unit,
                  [&]<class F>(F) { spread = F::through(Vec<T>(units.values[o]), spread); });
      }
      for_vectors<T>(inputs, [&](size_t i, auto part) {
        const Vec<T> factor =
            x_slopes != nullptr ? part.load(x_slopes + at.pattern * inputs + i) * spread : spread;
        // The sign of a zero could depend on the padding, until 0 is added.
        const Vec<T> value = fused(load(row(k, at) + i), factor, Vec<T>(0));
        seen |= value - value;  // NOLINT(misc-redundant-expression): +0 if it is finite
        part.store(derivatives + i, value);
      });
      derivatives += inputs;
    });
  }
  return xsimd::all(seen == Vec<T>(0));
}

template <class T>
bool jacobian(const Query<T>& query, const Block<T>& units, const T* x_slopes, T* room,
              T* derivatives) {
  return units.rows == 1 && query.last->outputs == 1
             ? jacobian_rows<true>(query, units, x_slopes, room, derivatives)
             : jacobian_rows<false>(query, units, x_slopes, room, derivatives);
}

}  // namespace
}  // namespace widrow::kernels
