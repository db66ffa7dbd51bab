// Back-propagation one pattern at a time (Abdi 4.4-4.10).
//
// Under the plain rule the first layer learns in blocks. With d_s the step that pattern s asks
// of its units, W_t x_t = W_0 x_t + sum over s < t of d_s (x_s . x_t). So one matrix product
// gives a block's sums, a short correction brings each up to date, and another product makes
// the block's changes to W. This is the pattern-by-pattern rule, at the speed of the products.
#include "kernels/mlp_rows.hpp"
#include "kernels/product.hpp"

namespace widrow::kernels {
namespace {

template <class T>
struct PlainStep {
  WIDROW_INLINE void operator()(T* at, Vec<T> w, Vec<T> a, Vec<T> b, bool /*decays*/) const {
    store(at, fused(a, b, w));
  }
};

template <class T>
struct MomentumStep {
  Momentum<T> rule;

  WIDROW_INLINE void operator()(T* at, Vec<T> w, Vec<T> a, Vec<T> b, bool decays) const {
    store(at,
          after_momentum(w, a * b, rule.velocity != 0 ? at + rule.velocity : nullptr,
                         Vec<T>(rule.inertia), Vec<T>(decays ? rule.shrink : 0), rule.nesterov));
  }
};

/// Changes a layer by its inputs `x` and its `signals`. Unless `below` is null, it gets the
/// signals passed back through the weights as they were.
template <class T, class Step>
WIDROW_INLINE void change_layer(const Layer& layer, bool bias, T* parameters, const T* x,
                                const T* signals, T* below, const Step& step) {
  T* w = parameters + layer.weights;
  const T* by_row = layer.by_output ? signals : x;
  const T* by_column = layer.by_output ? x : signals;
  const auto visit = [&](T* at, Vec<T> weight, T factor, size_t column) {
    step(at, weight, Vec<T>(factor), load(by_column + column), true);
  };
  if (below == nullptr) {
    const size_t rows = layer.by_output ? layer.outputs : layer.inputs;
    const size_t columns = layer.by_output ? layer.inputs : layer.outputs;
    const size_t pitch = layer.by_output ? layer.input_pitch : layer.pitch;
    for (size_t r = 0; r < rows; ++r, w += pitch) {
      const T factor = by_row[r];
      for (size_t i = 0; i < columns; i += lanes<T>) visit(w + i, load(w + i), factor, i);
    }
  } else if (layer.by_output) {
    combine_rows(w, FirstRows{layer.outputs}, layer.input_pitch, layer.inputs, signals, nullptr,
                 below, visit);
  } else {
    dot_rows(
        w, layer.inputs, layer.pitch, signals,
        [=](size_t r, Vec<T> dots) { store(below + r, dots); },
        [&](T* at, Vec<T> weight, size_t row, size_t column) {
          visit(at, weight, x[row], column);
        });
  }
  T* b = parameters + layer.bias;
  for (size_t i = 0; bias && i < layer.outputs; i += lanes<T>) {
    step(b + i, load(b + i), Vec<T>(1), load(signals + i), false);
  }
}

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
class Learner {
 public:
  Learner(const Network& net, T* parameters, const Lesson<T>& lesson, T rate, T* work)
      : net_(net), first_(net.layers[0]), parameters_(parameters), lesson_(lesson), rate_(rate) {
    const Layer& last = net.layers[net.depth - 1];
    const size_t units = last.units_before + last.pitch;
    x_ = work;
    other_x_ = x_ + online_block * first_.input_pitch;
    sums_ = other_x_ + online_block * first_.input_pitch;
    steps_ = sums_ + online_block * first_.pitch;
    units_ = steps_ + online_block * first_.pitch;
    signals_ = units_ + units;
    spare_ = signals_ + units;
  }

  template <class Step>
  WIDROW_FLAT double singly(const std::uint32_t* order, size_t rows, const Step& step) {
    double loss = 0;
    for (size_t t = 0; t < rows; ++t) {
      if (t + 2 < rows) __builtin_prefetch(lesson_.x.rows + order[t + 2] * first_.inputs);
      scaled_row(lesson_.x, order[t], first_.inputs, x_);
      layer_sums<T>(first_, parameters_, x_, units_);
      PartialSums<T> parts;
      present(order[t], units_, steps_, parts, step);
      change_layer<T>(first_, net_.bias, parameters_, x_, steps_, nullptr, step);
      loss += parts.total();
    }
    return loss;
  }

  double in_blocks(const std::uint32_t* order, size_t rows) {
    // A block's dot products cost a share block / (4 outputs) of its matrix products.
    const size_t block = first_.inputs <= few_inputs ? small_block
                         : first_.outputs > 64       ? online_block
                         : first_.outputs > 16       ? small_block
                                                     : 6;
    double loss = 0;
    size_t done = 0;
    for (size_t start = 0; start < rows; start += done) {
      const size_t count = lesser(block, rows - start);
      T* const last_x = x_;
      x_ = other_x_;
      other_x_ = last_x;
      for (size_t t = 0; t < count; ++t) {
        scaled_row(lesson_.x, order[start + t], first_.inputs, x_ + t * first_.input_pitch);
      }
      if (start == 0) sparse_ = count == block && mostly_zeros(count);
      const size_t coming = lesser(block, rows - start - count);
      ahead_.aim(lesson_.x.rows, first_.inputs, order + start + count,
                 first_.inputs > 64 ? coming : 0);
      for (size_t t = 0; t < coming; ++t) {
        __builtin_prefetch(lesson_.x.rows + order[start + count + t] * first_.inputs);
        __builtin_prefetch(lesson_.y.rows +
                           order[start + count + t] * net_.layers[net_.depth - 1].outputs);
      }
      find_overlaps(count);
      sweep(last_x, done, count);
      if (narrow()) {
        with_constant<PartialSums<T>::count>(
            (first_.outputs + lanes<T> - 1) / lanes<T>,
            [&](auto n) { loss += pass_narrow<n.value>(order + start, count); });
      } else {
        loss += pass(order + start, count);
      }
      done = count;
    }
    sweep(x_, done, 0);
    return loss;
  }

 private:
  /// From the first layer's `sums` for one pattern, changes the layers above it and leaves the
  /// step for its own units in `first_step`.
  template <class Step>
  WIDROW_INLINE void present(size_t row, T* sums, T* first_step, PartialSums<T>& loss,
                             const Step& step) {
    const Layer* layer = net_.layers;
    const Layer* const last = layer + net_.depth - 1;
    const auto units = [&](const Layer* l) {
      return l == net_.layers ? sums : units_ + l->units_before;
    };
    const auto signals = [&](const Layer* l) {
      return l == net_.layers ? first_step : signals_ + l->units_before;
    };
    scaled_row(lesson_.y, row, last->outputs, signals(last));
    for (; layer != last; ++layer) {
      activate_row(*layer, units(layer));
      layer_sums<T>(layer[1], parameters_, units(layer), units(layer + 1));
    }
    const T weight = weight_of(lesson_, row);
    judge_row(net_, units(last), signals(last), weight, weight * rate_, loss, spare_);
    for (; layer != net_.layers; --layer) {
      T* below = signals(layer - 1);
      if (below == nullptr) __builtin_unreachable();
      change_layer<T>(*layer, net_.bias, parameters_, units(layer - 1), signals(layer), below,
                      step);
      derive_row(layer[-1], units(layer - 1), below);
    }
  }

  /// overlaps_[t][s] = x_t . x_s, with 1 more for the bias, for s < t.
  WIDROW_FLAT void find_overlaps(size_t count) {
    const size_t pitch = first_.input_pitch;
    const T bias_input = net_.bias ? 1 : 0;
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

  /// The `count` patterns of a block in turn.
  WIDROW_FLAT T pass(const std::uint32_t* order, size_t count) {
    PartialSums<T> loss;
    for (size_t t = 0; t < count; ++t) {
      T* sums = sums_ + t * first_.pitch;
      combine_rows<const T>(steps_, FirstRows{t}, first_.pitch, first_.outputs, overlaps_[t], sums,
                            sums);
      present(order[t], sums, steps_ + t * first_.pitch, loss, PlainStep<T>{});
    }
    return loss.total();
  }

  [[nodiscard]] bool narrow() const {
    const Layer& top = net_.layers[net_.depth - 1];
    return net_.depth == 2 && first_.outputs <= line<T> && top.outputs == 1 && top.by_output &&
           !net_.cross_entropy;
  }

  /// `pass` for a few hidden units under one output. Each step then waits for the one before, so
  /// what sets the speed is that nothing on the way leaves the registers.
  template <size_t vectors>
  WIDROW_FLAT T pass_narrow(const std::uint32_t* order, size_t count) {
    const Layer top = net_.layers[1];
    const Columns<T> y = lesson_.y;
    const size_t rest = first_.outputs - (vectors - 1) * lanes<T>;
    const auto each = [](const auto& body) {
      WIDROW_UNROLL
      for (size_t v = 0; v < vectors; ++v) body(v, v * lanes<T>);
    };
    Vec<T> weights[vectors];
    Vec<T> step[vectors];
    Vec<T> h[vectors];
    Vec<T> bias(parameters_[top.bias]);
    Vec<T> loss(0);
    each([&](size_t v, size_t i) {
      weights[v] = load(parameters_ + top.weights + i), step[v] = Vec<T>(0);
    });
    for (size_t t = 0; t < count; ++t) {
      each([&](size_t v, size_t i) {
        h[v] = load(sums_ + t * line<T> + i);
        for (size_t s = 0; s + 1 < t; ++s)
          h[v] = fused(Vec<T>(overlaps_[t][s]), load(steps_ + s * line<T> + i), h[v]);
        if (t > 0) h[v] = fused(Vec<T>(overlaps_[t][t - 1]), step[v], h[v]);
      });
      // Padding has no weight to the output, so it adds nothing here and gets no signal below.
      Vec<T> terms[vectors];
      with_unit(first_.unit, [&]<class F>(F) {
        each([&](size_t v, size_t /*i*/) { terms[v] = (h[v] = F::of(h[v])) * weights[v]; });
      });
      const Vec<T> sum = totals<1, lanes<T> / 2>(fold_parts<vectors>(terms)) + bias;
      const T weight = weight_of(lesson_, order[t]);
      const Vec<T> target(y.offset != nullptr ? (y.rows[order[t]] - *y.offset) * *y.factor
                                              : y.rows[order[t]]);
      Vec<T> signal(0);
      with_unit(top.unit, [&]<class F>(F) {
        const Vec<T> o = F::of(sum);
        signal = F::through(o, Vec<T>(weight * rate_)) * (target - o);
        loss = fused((target - o) * (target - o), Vec<T>(weight), loss);
      });
      with_unit(first_.unit, [&]<class F>(F) {
        each([&](size_t v, size_t i) {
          store(steps_ + t * line<T> + i, step[v] = F::through(h[v], weights[v]) * signal);
        });
      });
      h[vectors - 1] = first_lanes(h[vectors - 1], rest);
      each([&](size_t v, size_t /*i*/) { weights[v] = fused(signal, h[v], weights[v]); });
      if (net_.bias) bias += signal;
    }
    each([&](size_t v, size_t i) { store(parameters_ + top.weights + i, weights[v]); });
    parameters_[top.bias] = bias.get(0);
    return loss.get(0);
  }

  /// Makes the changes of the `done` patterns in `last_x`, and finds the sums of the `count` in
  /// x_, in one trip through the weights, a first-level cache's worth at a time.
  void sweep(const T* last_x, size_t done, size_t count) {
    const size_t pitch = first_.pitch;
    const size_t x_row = first_.input_pitch;
    const size_t width = (first_.outputs + lanes<T> - 1) / lanes<T> * lanes<T>;
    T* bias = parameters_ + first_.bias;
    for (size_t i = 0; net_.bias && i < width; i += lanes<T>) {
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

  const Network net_;
  const Layer first_;
  T* const parameters_;
  const Lesson<T> lesson_;
  const T rate_;
  T* x_;
  T* other_x_;
  T* sums_;
  T* steps_;
  T* units_;
  T* signals_;
  T* spare_;
  bool sparse_ = false;
  Lookahead<T> ahead_;
  alignas(64) T overlaps_[online_block][2 * line<float>];
};

template <class T>
double learn(const Network& net, T* parameters, const Lesson<T>& lesson, const std::uint32_t* order,
             size_t rows, T rate, const Momentum<T>* momentum, T* work) {
  Learner<T> learner(net, parameters, lesson, rate, work);
  if (momentum == nullptr && !net.layers[0].by_output) return learner.in_blocks(order, rows);
  return learner.singly(order, rows,
                        MomentumStep<T>{momentum != nullptr ? *momentum : Momentum<T>{}});
}

}  // namespace

WIDROW_KERNEL_TABLE(Online<float>) = {learn<float>};
WIDROW_KERNEL_TABLE(Online<double>) = {learn<double>};

}  // namespace widrow::kernels
