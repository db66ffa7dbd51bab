#include "models/population/kernels/lanes.hpp"

#include "models/mlp/kernels/units.hpp"
#include "simd/presentation.hpp"
#include "simd/xoshiro.hpp"

namespace widrow::kernels {
namespace {

/// Two vectors of networks go together, so that one works while the other waits for a result.
template <class T>
constexpr size_t width = 2 * lanes<T>;

/// Calls `body(at)` for each vector of n units or parameters.
template <class T, class Body>
WIDROW_INLINE void for_units(size_t n, const Body& body) {
  for (size_t at = 0; at < n * width<T>; at += width<T>) {
    body(at);
    body(at + lanes<T>);
  }
}

template <class T>
WIDROW_INLINE Vec<T> of_lanes(const T* values, size_t at) {
  return load(values + at % width<T>);
}

/// Column i of network k's row to to[i width + k].
template <class T>
WIDROW_INLINE void gather(const T* const* data, const std::uint32_t* rows, size_t row, size_t n,
                          T* to) {
  for (size_t v = 0; v < width<T>; v += lanes<T>) {
    const T* from[lanes<T>];
    WIDROW_UNROLL
    for (size_t k = 0; k < lanes<T>; ++k)
      from[k] = data[v + k] + (rows != nullptr ? rows[v + k] : row) * n;
    for (size_t i = 0; n >= lanes<T> && i < n; i += lanes<T>) {
      const size_t start = lesser(i, n - lanes<T>);  // the last square overlaps the one before
      Vec<T> square[lanes<T>];
      WIDROW_UNROLL
      for (size_t k = 0; k < lanes<T>; ++k) square[k] = load(from[k] + start);
      xsimd::transpose(square, square + lanes<T>);
      WIDROW_UNROLL
      for (size_t k = 0; k < lanes<T>; ++k) store(to + (start + k) * width<T> + v, square[k]);
    }
    for (size_t i = 0; n < lanes<T> && i < n; ++i) {
      WIDROW_UNROLL
      for (size_t k = 0; k < lanes<T>; ++k) to[i * width<T> + v + k] = from[k][i];
    }
  }
}

/// `count` sums, each of start[s] and the n products w[s, t] x[t], in the order of t. The sums'
/// weights lie `between` apart and a sum's own `along` apart, counted in parameters.
template <class T, class Finish>
WIDROW_INLINE void sums_of(const T* w, size_t between, size_t along, const T* x, size_t n,
                           const std::type_identity_t<T>* start, size_t count,
                           const Finish& finish) {
  for (size_t first = 0, some = 0; first < count; first += some) {
    some = count - first == 6 ? 3 : lesser<size_t>(count - first, 5);
    with_constant<5>(some, [&](auto together) {
      Vec<T> sums[together.value][2];
      WIDROW_UNROLL
      for (size_t k = 0; k < 2 * together.value; ++k) {
        sums[k / 2][k % 2] =
            start != nullptr ? load(start + first * width<T> + k * lanes<T>) : Vec<T>(0);
      }
      const T* weight = w + first * between * width<T>;
      for (size_t t = 0; t < n; ++t, weight += along * width<T>) {
        WIDROW_UNROLL
        for (size_t k = 0; k < 2 * together.value; ++k) {
          const size_t half = k % 2 * lanes<T>;
          sums[k / 2][k % 2] = fused(load(weight + k / 2 * between * width<T> + half),
                                     load(x + t * width<T> + half), sums[k / 2][k % 2]);
        }
      }
      WIDROW_UNROLL
      for (size_t k = 0; k < 2 * together.value; ++k)
        finish(first * width<T> + k * lanes<T>, sums[k / 2][k % 2]);
    });
  }
}

/// `sums_of` a layer's inputs `x`, once each weight has taken the step signals[s] before[t]. Both
/// in one pass take little longer than the steps alone, since storing a weight costs most.
template <class T>
WIDROW_INLINE void step_and_sum(T* w, const T* signals, const T* before, const T* x, size_t n,
                                const T* start, size_t count, T* to) {
  for_tiles<4>(count, [&](size_t first, auto together) {
    for (size_t half = 0; half < width<T>; half += lanes<T>) {
      Vec<T> signal[together.value];
      Vec<T> sums[together.value];
      WIDROW_UNROLL
      for (size_t s = 0; s < together.value; ++s) {
        const size_t unit = (first + s) * width<T> + half;
        signal[s] = load(signals + unit);
        sums[s] = start != nullptr ? load(start + unit) : Vec<T>(0);
      }
      for (size_t at = half; at < n * width<T>; at += width<T>) {
        const Vec<T> earlier = held(load(before + at));
        const Vec<T> input = held(load(x + at));
        WIDROW_UNROLL
        for (size_t s = 0; s < together.value; ++s) {
          T* const weight = w + (first + s) * n * width<T> + at;
          const Vec<T> moved = fused(signal[s], earlier, load(weight));
          store(weight, moved);
          sums[s] = fused(moved, input, sums[s]);
        }
      }
      WIDROW_UNROLL
      for (size_t s = 0; s < together.value; ++s)
        store(to + (first + s) * width<T> + half, sums[s]);
    }
  });
}

template <class T>
class Pattern {
 public:
  WIDROW_INLINE explicit Pattern(const LaneGroup<T>& group)
      : group_(group),
        net_(group.net),
        inputs_(net_.layers[0].inputs),
        outputs_(net_.layers[net_.depth - 1].outputs),
        weight_(group.work),
        y_(weight_ + width<T>),
        x_(y_ + outputs_ * width<T>) {
    for (size_t l = 0; l < net_.depth; ++l) units_ += net_.layers[l].outputs * width<T>;
    for_units<T>(1, [&](size_t at) { store(weight_ + at, Vec<T>(1)); });
  }

  WIDROW_INLINE void read(const std::uint32_t* order, size_t row) {
    const std::uint32_t* rows = order != nullptr ? order + row * width<T> : nullptr;
    const auto fetch = [&](const T* const* data, size_t n, T* to) {
      if (!group_.shared || rows != nullptr) return gather(data, rows, row, n, to);
      const T* from = data[0] + row * n;
      for_units<T>(n, [=](size_t at) { store(to + at, Vec<T>(from[at / width<T>])); });
    };
    fetch(group_.x, inputs_, x_);
    fetch(group_.y, outputs_, y_);
    if (group_.weights[0] != nullptr) {
      fetch(group_.weights, 1, weight_);
      for_units<T>(1, [&](size_t at) {
        store(weight_ + at, load(weight_ + at) * load(group_.weight_factor + at));
      });
    }
    if (const T* low = group_.limits) {
      const T* high = low + inputs_ * width<T>;
      const T* factor = group_.scaling + (2 * outputs_ + inputs_) * width<T>;
      for_units<T>(inputs_, [&](size_t at) {
        store(x_ + at, soft_limit(load(x_ + at), load(low + at), load(high + at), load(factor + at),
                                  group_.tail));
      });
    }
    if (const T* offset = group_.scaling) {
      const T* factor = offset + (outputs_ + inputs_) * width<T>;
      for_units<T>(outputs_ + inputs_, [&](size_t at) {
        store(y_ + at, (load(y_ + at) - load(offset + at)) * load(factor + at));
      });
    }
  }

  /// Each layer's activations follow its inputs in memory, then come all the signals, then the
  /// slopes. Leaves the output layer's error signals, times `factor`, and adds the loss. `owed` is
  /// null, or `w` if the last `backward` put off its steps.
  WIDROW_INLINE void forward(const T* w, T* owed, const T* factor, T* loss) {
    T* x = x_;
    for (size_t l = 0; l < net_.depth; ++l) {
      const Layer& layer = net_.layers[l];
      const T* bias = w + layer.outputs * layer.inputs * width<T>;
      T* h = x + layer.inputs * width<T>;
      const T* start = net_.bias ? bias : nullptr;
      if (l == 0 && owed != nullptr) {
        step_and_sum<T>(owed, h + units_, last_inputs(), x, inputs_, start, layer.outputs, h);
      } else {
        sums_of(w, layer.inputs, 1, x, layer.inputs, start, layer.outputs,
                [=](size_t at, Vec<T> sum) { store(h + at, sum); });
      }
      if (l + 1 == net_.depth) return judge(layer.unit, h, h + units_, factor, loss);
      if (is_smooth(layer.unit))
        activate_smooth(layer.unit, h, h + 2 * units_, layer.outputs * width<T>);
      with_unit(layer.unit, [&]<class F>(F) {
        for_units<T>(layer.outputs, [=](size_t at) { store(h + at, F::of(load(h + at))); });
      });
      w = net_.bias ? bias + layer.outputs * width<T> : bias;
      x = h;
    }
  }

  /// Passes the signals down through `w`, and adds the steps to `into`, which may be `w`. With
  /// `put_off`, those of the first layer's weights are left to the next `forward`.
  WIDROW_INLINE void backward(const T* w, T* into, bool put_off) {
    const auto step = [=](size_t at, Vec<T> a, Vec<T> b) {
      store(into + at, fused(a, b, load(into + at)));
    };
    size_t end = group_.count * width<T>;
    const T* h = x_ + inputs_ * width<T> + units_;
    for (size_t l = net_.depth; l-- > 0;) {
      const size_t inputs = net_.layers[l].inputs;
      const size_t outputs = net_.layers[l].outputs;
      h -= outputs * width<T>;
      const T* x = h - inputs * width<T>;
      const T* signals = h + units_;
      if (net_.bias) {
        end -= outputs * width<T>;
        for_units<T>(outputs, [&](size_t at) { step(end + at, Vec<T>(1), load(signals + at)); });
      }
      end -= outputs * inputs * width<T>;
      if (l == 0 && put_off) {
        return for_units<T>(inputs,
                            [=, to = last_inputs()](size_t at) { store(to + at, load(x + at)); });
      }
      if (l > 0) {
        T* below = x_ + (x - x_) + units_;
        sums_of(w + end, 1, inputs, signals, outputs, nullptr, inputs,
                [=](size_t at, Vec<T> sum) { store(below + at, sum); });
        if (is_smooth(net_.layers[l - 1].unit)) through_slopes(below, inputs);
        with_unit(net_.layers[l - 1].unit, [&]<class F>(F) {
          for_units<T>(inputs, [=](size_t at) {
            store(below + at, F::through(load(x + at), load(below + at)));
          });
        });
      }
      const auto step_weights = [&](const auto& input) {
        for (size_t j = 0; j < outputs; ++j) {
          const size_t row = end + j * inputs * width<T>;
          const Vec<T> signal[2] = {load(signals + j * width<T>),
                                    load(signals + j * width<T> + lanes<T>)};
#pragma GCC unroll 2
          for (size_t at = 0; at < inputs * width<T>; at += width<T>) {
            step(row + at, signal[0], input(row, at));
            step(row + at + lanes<T>, signal[1], input(row, at + lanes<T>));
          }
        }
      };
      if (const T* free = group_.free) {
        step_weights([=](size_t row, size_t at) { return load(x + at) * load(free + row + at); });
      } else {
        step_weights([=](size_t /*row*/, size_t at) { return load(x + at); });
      }
    }
  }

 private:
  [[nodiscard]] WIDROW_INLINE T* last_inputs() const {
    return x_ + inputs_ * width<T> + 3 * units_;
  }

  WIDROW_INLINE void through_slopes(T* signals, size_t n) const {
    const T* slopes = signals + units_;
    for_units<T>(n,
                 [=](size_t at) { store(signals + at, load(signals + at) * load(slopes + at)); });
  }

  WIDROW_INLINE void judge(Unit unit, T* sums, T* signals, const T* factor, T* loss) {
    const auto each = [&](const auto& body) {
      for_units<T>(outputs_, [&](size_t at) {
        const Vec<T> weight = of_lanes(weight_, at);
        const Vec<T> term = body(at, load(y_ + at), weight * of_lanes(factor, at));
        store(loss + at % width<T>, fused(term, weight, of_lanes(loss, at)));
      });
    };
    const auto squared = [&]<class F>(F) {
      each([&](size_t at, Vec<T> y, Vec<T> scale) {
        const Vec<T> o = F::of(load(sums + at));
        store(signals + at, F::through(o, (y - o) * scale));
        return (y - o) * (y - o);
      });
    };
    if (unit != Unit::softmax && !net_.cross_entropy) {
      if (is_smooth(unit)) activate_smooth(unit, sums, signals + units_, outputs_ * width<T>);
      with_unit(unit, squared);
      if (is_smooth(unit)) through_slopes(signals, outputs_);
      return;
    }
    if (unit == Unit::softmax) to_logarithms(sums);
    if (net_.cross_entropy) {
      return each([&](size_t at, Vec<T> y, Vec<T> scale) {
        const Vec<T> sum = load(sums + at);
        store(signals + at,
              flushed((y - (unit == Unit::softmax ? exp(sum) : logistic(sum))) * scale));
        return unit == Unit::softmax ? -y * sum : logistic_loss(sum, y);
      });
    }
    for_units<T>(outputs_, [=](size_t at) { store(sums + at, flushed(exp(load(sums + at)))); });
    squared(Activation<Unit::linear>{});
    for (size_t v = 0; v < width<T>; v += lanes<T>) {
      const Vec<T> mean = fold(v, [=](Vec<T> sum, size_t at) {
        return fused(load(sums + at), load(signals + at), sum);
      });
      for (size_t at = v; at < outputs_ * width<T>; at += width<T>) {
        store(signals + at, load(sums + at) * (load(signals + at) - mean));
      }
    }
  }

  /// Folds over the outputs of the vector of networks that starts at lane v.
  template <class Combine>
  WIDROW_INLINE Vec<T> fold(size_t v, const Combine& combine, T start = 0) const {
    Vec<T> result(start);
    for (size_t at = v; at < outputs_ * width<T>; at += width<T>) result = combine(result, at);
    return result;
  }

  /// Sums to the logarithms of their softmax.
  WIDROW_INLINE void to_logarithms(T* sums) const {
    for (size_t v = 0; v < width<T>; v += lanes<T>) {
      const Vec<T> top = fold(
          v,
          [=](Vec<T> most, size_t at) {
            return xsimd::select(load(sums + at) > most, load(sums + at), most);
          },
          -infinity<T>);
      const Vec<T> excess =
          log(fold(v, [=](Vec<T> sum, size_t at) { return sum + exp(load(sums + at) - top); }));
      for (size_t at = v; at < outputs_ * width<T>; at += width<T>)
        store(sums + at, (load(sums + at) - top) - excess);
    }
  }

  const LaneGroup<T>& group_;
  const Topology net_;
  const size_t inputs_;
  const size_t outputs_;
  T* const weight_;
  T* const y_;
  T* const x_;
  size_t units_ = 0;
};

/// Adds short sums in T to long ones in double, at rows that do not depend on how a call is split.
template <class T>
WIDROW_INLINE void carry(T* loss, double* losses, size_t row, size_t end) {
  if (row % 256 != 255 && row + 1 != end) return;
  for (size_t k = 0; k < width<T>; ++k) losses[k] += loss[k];
  for_units<T>(1, [=](size_t at) { store(loss + at, Vec<T>(0)); });
}

template <class T>
WIDROW_FLAT void learn(const LaneGroup<T>& group, T* w, T* velocity, const std::uint32_t* order,
                       size_t first, size_t rows, size_t batch_size, double* losses) {
  Pattern<T> pattern(group);
  alignas(64) T loss[width<T>] = {};
  alignas(64) T factor[width<T>];
  // Plain online steps go straight to the parameters; others gather in `steps` until a batch ends.
  const bool direct = batch_size == 1 && group.plain;
  const T* const free = group.free;
  T* const into = direct ? w : group.steps;
  const bool puts_off = direct && free == nullptr;
  for (size_t start = first, end = first + rows; start < end; start += batch_size) {
    const size_t count = lesser(batch_size, end - start);
    if (start == first || count != batch_size) {
      for_units<T>(1, [&](size_t at) {
        store(factor + at, load(group.rate + at) / Vec<T>(static_cast<T>(count)));
      });
    }
    for (size_t row = start; row < start + count; ++row) {
      pattern.read(order, row);
      pattern.forward(w, puts_off && row > first ? w : nullptr, factor, loss);
      pattern.backward(w, into, puts_off && row + 1 < end);
      carry(loss, losses, row, end);
    }
    size_t done = 0;
    const auto settle = [&](size_t n, bool decays) {
      for_units<T>(n, [&, base = done](size_t offset) {
        const size_t at = base + offset;
        Vec<T> shrink = decays ? of_lanes(group.shrink, at) : Vec<T>(0);
        if (free != nullptr) shrink *= load(free + at);
        store(w + at, after_momentum(load(w + at), load(into + at),
                                     velocity != nullptr ? velocity + at : nullptr,
                                     of_lanes(group.inertia, at), shrink, group.nesterov));
        store(into + at, Vec<T>(0));
      });
      done += n * width<T>;
    };
    for (size_t l = 0; !direct && l < group.net.depth; ++l) {
      settle(group.net.layers[l].outputs * group.net.layers[l].inputs, true);
      settle(group.net.bias ? group.net.layers[l].outputs : 0, false);
    }
  }
}

template <class T>
WIDROW_FLAT void judge(const LaneGroup<T>& group, const T* w, size_t first, size_t rows,
                       double* losses, T* squares) {
  Pattern<T> pattern(group);
  alignas(64) T loss[width<T>] = {};
  for (size_t row = first; row < first + rows; ++row) {
    pattern.read(nullptr, row);
    pattern.forward(w, nullptr, group.rate, loss);
    carry(loss, losses, row, first + rows);
  }
  for (size_t l = 0; squares != nullptr && l < group.net.depth; ++l) {
    const Layer& layer = group.net.layers[l];
    sums_of(w, 0, 1, w, layer.outputs * layer.inputs, l > 0 ? squares : nullptr, 1,
            [=](size_t at, Vec<T> sum) { store(squares + at, sum); });
    w += layer.outputs * (layer.inputs + (group.net.bias ? 1 : 0)) * width<T>;
  }
}

template <class T>
void shuffle(std::uint32_t (*streams)[LaneGroup<T>::most], size_t first, size_t end,
             std::uint32_t* order) {
  using Words = Vec<std::uint32_t>;
  for (size_t v = 0; v < width<T>; v += Words::size) {
    Words state[4];
    for (size_t k = 0; k < 4; ++k) state[k] = load(streams[k] + v);
    if (first == 0) store(order + v, Words(0));
    for (std::uint32_t i = first + (first == 0 ? 1 : 0); i < end; ++i) {
      // Lemire's method: a lane whose low product falls under the threshold draws again.
      const Words n(i + 1);
      Words word = next_word(state);
      if (xsimd::any(word * n < n)) {
        const Words threshold(-(i + 1) % (i + 1));
        for (auto again = word * n < threshold; xsimd::any(again); again = word * n < threshold) {
          Words moved[4] = {state[0], state[1], state[2], state[3]};
          word = xsimd::select(again, next_word(moved), word);
          for (size_t k = 0; k < 4; ++k) state[k] = xsimd::select(again, moved[k], state[k]);
        }
      }
      alignas(64) std::uint32_t words[Words::size];
      store(words, word);
      WIDROW_UNROLL
      for (size_t k = 0; k < Words::size; ++k) {
        std::uint32_t* other = order + (std::uint64_t{words[k]} * (i + 1) >> 32) * width<T> + v + k;
        order[i * width<T> + v + k] = *other;
        *other = i;
      }
    }
    for (size_t k = 0; k < 4; ++k) store(streams[k] + v, state[k]);
  }
}

template <class T>
void adopt(const T* chosen, const T* from, T* to, size_t count) {
  const Mask<T> masks[2] = {load(chosen) != Vec<T>(0), load(chosen + lanes<T>) != Vec<T>(0)};
  for_units<T>(count, [&](size_t at) {
    store(to + at, xsimd::select(masks[at / lanes<T> % 2], load(from + at), load(to + at)));
  });
}

template <class T>
constexpr Lanes<T> in_lanes{width<T>, learn<T>, judge<T>, shuffle<T>, adopt<T>};

}  // namespace

WIDROW_KERNEL_TABLE(Lanes<float>) = in_lanes<float>;
WIDROW_KERNEL_TABLE(Lanes<double>) = in_lanes<double>;

}  // namespace widrow::kernels
