// Back-propagation one pattern at a time (Abdi 4.4-4.10).
#include "models/mlp/kernels/blocks.hpp"
#include "models/mlp/kernels/narrow.hpp"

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

/// `Step`, for the weights that are free.
template <class T, class Step>
struct MaskedStep {
  Step step;
  const T* parameters;
  const T* free;

  WIDROW_INLINE void operator()(T* at, Vec<T> w, Vec<T> a, Vec<T> b, bool decays) const {
    const Vec<T> mask = load(free + (at - parameters));
    step(at, w, a, b * mask, decays);
    if constexpr (!std::is_same_v<Step, PlainStep<T>>) {
      const Mask<T> moves = mask != Vec<T>(0);
      store(at, xsimd::select(moves, load(at), w));
      T* const velocity = at + step.rule.velocity;
      if (velocity != at) store(velocity, xsimd::select(moves, load(velocity), Vec<T>(0)));
    }
  }
};

template <class T, class Step>
WIDROW_INLINE void change_biases(const Layer& layer, T* parameters, const T* signals,
                                 const Step& step) {
  T* b = parameters + layer.bias;
  for (size_t i = 0; i < layer.outputs; i += lanes<T>) {
    step(b + i, load(b + i), Vec<T>(1), load(signals + i), false);
  }
}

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
    for (size_t r = 0; r < rows; ++r, w += layer.stride) {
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
  if (bias) change_biases(layer, parameters, signals, step);
}

template <class T>
class OnlinePass {
 public:
  OnlinePass(const Topology& net, T* parameters, const Dataset<T>& dataset, T rate,
             const Momentum<T>* momentum, const Holds<T>* holds, T* work, const Host& host)
      : net_(net),
        first_(net.layers[0]),
        parameters_(parameters),
        dataset_(dataset),
        rate_(rate),
        step_{momentum != nullptr ? *momentum : Momentum<T>{}},
        plain_(momentum == nullptr),
        holds_(holds),
        host_(host),
        heavy_(first_.bias - (first_.by_output ? 0 : first_.inputs * first_.stride) > 1 << 20) {
    const Layer& last = net.layers[net.depth - 1];
    const size_t units = last.units_before + last.pitch;
    units_ = work;
    signals_ = units_ + units;
    spare_ = signals_ + units;
    slopes_ = spare_ + units;
    x_ = slopes_ + units;
  }

  WIDROW_FLAT double singly(const std::uint32_t* order, size_t rows) {
    constexpr size_t ahead = 6;
    const MomentumStep<T> step = step_;
    double loss = 0;
    for (size_t t = 0; t < rows; ++t) {
      if (t + ahead < rows) {
        prefetch_row(dataset_.x, order[t + ahead], first_.inputs);
        prefetch_row(dataset_.y, order[t + ahead], net_.layers[net_.depth - 1].outputs);
      }
      scaled_row(dataset_.x, order[t], first_.inputs, x_);
      layer_sums<T>(first_, parameters_, x_, units_);
      loss += present_one(order[t], units_, signals_, step);
      change_layer<T>(first_, net_.bias, parameters_, x_, signals_, nullptr, step);
    }
    return loss;
  }

  /// `singly`, with held weights.
  double singly_held(const std::uint32_t* order, size_t rows) {
    const bool joined = plain_ && holds_->first == nullptr && !first_.by_output;
    T* spare = holds_->row;
    double loss = 0;
    for (size_t t = 0; t < rows; ++t) {
      if (t + 2 < rows) prefetch_row(dataset_.x, order[t + 2], first_.inputs);
      if (t == 0 || !joined) first_sums(order[t]);
      loss += present_held(order[t], units_, signals_);
      if (joined && t + 1 < rows) {
        change_first_and_sum(order[t + 1], spare);
      } else {
        plain_ ? change_first(masked(PlainStep<T>{})) : change_first(masked(step_));
      }
    }
    return loss;
  }

  /// `drift` is null for the plain rule.
  double in_blocks(const std::uint32_t* order, size_t rows, const Drift<T>* drift) {
    Blocks<T> blocks(net_, parameters_, dataset_.x, drift, x_, host_);
    const size_t size = blocks.size();
    const size_t outputs = net_.layers[net_.depth - 1].outputs;
    double loss = 0;
    for (size_t start = 0; start < rows; start += size) {
      const size_t count = lesser(size, rows - start);
      const std::uint32_t* block = order + start;
      for (size_t t = 0; t < count; ++t) __builtin_prefetch(dataset_.y.rows + block[t] * outputs);
      blocks.advance(block, count, lesser(size, rows - start - count));
      if (holds_ != nullptr) {
        loss += pass_held(blocks, block, count);
      } else if (drift != nullptr) {
        loss += pass_with_momentum(blocks, block, count);
      } else if (!net_.cross_entropy && narrow<T>(net_)) {
        with_vectors<T>(first_,
                        [&](auto n) { loss += pass_narrow<n.value>(blocks, block, count); });
      } else {
        loss += pass(blocks, block, count);
      }
    }
    blocks.finish();
    if (holds_ != nullptr) put_back(holds_->first, holds_->first_count);
    return loss;
  }

  /// For a Narrow network whose first layer fits a TinyBlock.
  double in_tiny_blocks(const std::uint32_t* order, size_t rows) {
    double loss = 0;
    for (size_t start = 0; start < rows; start += small_block) {
      const size_t count = lesser(small_block, rows - start);
      TinyBlock<T> block(net_, parameters_, dataset_, order + start, rows - start);
      loss += pass_narrow<1>(block, order + start, count);
    }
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
    if (heavy_) [[unlikely]]
      host_.pace();
    scaled_row(dataset_.y, row, last->outputs, signals(last));
    for (; layer != last; ++layer) {
      activate_rows(*layer, units(layer), slopes_ + layer->units_before);
      layer_sums<T>(layer[1], parameters_, units(layer), units(layer + 1));
    }
    const T weight = weight_of(dataset_, row);
    judge_row(net_, units(last), signals(last), weight, weight * rate_, loss, spare_);
    for (; layer != net_.layers; --layer) {
      T* below = signals(layer - 1);
      if (below == nullptr) __builtin_unreachable();
      change_layer<T>(*layer, net_.bias, parameters_, units(layer - 1), signals(layer), below,
                      step);
      derive_row(layer[-1], units(layer - 1), slopes_ + layer[-1].units_before, below);
    }
  }

  /// Returns the pattern's loss.
  template <class Step>
  WIDROW_FLAT T present_one(size_t row, T* sums, T* first_step, const Step step) {
    PartialSums<T> loss;
    present(row, sums, first_step, loss, step);
    return loss.total();
  }

  template <class Step>
  [[nodiscard]] WIDROW_INLINE MaskedStep<T, Step> masked(Step step) const {
    return {step, parameters_, holds_->free};
  }

  WIDROW_FLAT void first_sums(size_t row) {
    scaled_row(dataset_.x, row, first_.inputs, x_);
    layer_sums<T>(first_, parameters_, x_, units_);
  }

  template <class Step>
  WIDROW_FLAT void change_first(const Step step) {
    change_layer<T>(first_, net_.bias, parameters_, x_, signals_, nullptr, step);
  }

  /// The plain `change_first`, and `first_sums` for the next row, in one pass over the weights.
  /// That row's inputs go to `spare`, which then changes places with those of the last.
  WIDROW_FLAT void change_first_and_sum(size_t row, T*& spare) {
    using Words = Vec<std::uint32_t>;
    constexpr size_t parts = line<T> / lanes<T>;
    static constexpr std::uint32_t narrow_bits[] = {1,   2,   4,    8,    16,   32,   64,    128,
                                                    256, 512, 1024, 2048, 4096, 8192, 16384, 32768};
    static constexpr std::uint32_t wide_bits[] = {1,  1,  2,  2,  4,  4,  8,   8,
                                                  16, 16, 32, 32, 64, 64, 128, 128};
    const std::uint32_t* const bits = sizeof(T) == 4 ? narrow_bits : wide_bits;
    const Layer layer = first_;
    const T* const last = x_;
    T* const next = spare;
    spare = x_;
    x_ = next;
    scaled_row(dataset_.x, row, layer.inputs, next);
    if (net_.bias) change_biases(layer, parameters_, signals_, PlainStep<T>{});
    for (size_t j = 0; j < layer.pitch; j += 2 * line<T>) {
      with_constant<2>((layer.pitch - j) / line<T>, [&](auto lines) {
        constexpr size_t count = lines.value * parts;
        Vec<T> steps[count];
        Vec<T> sums[count];
        WIDROW_UNROLL
        for (size_t v = 0; v < count; ++v) {
          steps[v] = load(signals_ + j + v * lanes<T>);
          sums[v] = load(parameters_ + layer.bias + j + v * lanes<T>);
        }
        T* w = parameters_ + j;
        const std::uint32_t* marks = holds_->marks + j / line<T>;
        for (size_t i = 0; i < layer.inputs;
             ++i, w += layer.stride, marks += layer.stride / line<T>) {
          const T* coming = i + 8 < layer.inputs ? w + 8 * layer.stride : w;
          for (size_t k = 0; k < lines.value; ++k) __builtin_prefetch(coming + k * line<T>);
          const Vec<T> before(last[i]);
          const Vec<T> after(next[i]);
          WIDROW_UNROLL
          for (size_t v = 0; v < count; ++v) {
            const Words own = load(bits + v % parts * Words::size);
            const Words free = xsimd::bitwise_cast((Words(marks[v / parts]) & own) == own);
            const Vec<T> weight =
                fused(before, steps[v] & xsimd::bitwise_cast<T>(free), load(w + v * lanes<T>));
            store(w + v * lanes<T>, weight);
            sums[v] = fused(after, weight, sums[v]);
          }
        }
        WIDROW_UNROLL
        for (size_t v = 0; v < count; ++v) store(units_ + j + v * lanes<T>, sums[v]);
      });
    }
  }

  WIDROW_INLINE void put_back(Held<T>* held, size_t count) const {
    const size_t velocity = step_.rule.velocity;
    for (Held<T>* h = held; h != held + count; ++h) {
      T* at = parameters_ + h->place;
      h->shadow[0] = *at;
      h->shadow[1] = velocity != 0 ? at[velocity] : 0;
      at[velocity] = 0;
      *at = h->value;
    }
  }

  WIDROW_INLINE T present_held(size_t row, T* sums, T* first_step) {
    if (holds_->above == nullptr) {
      return plain_ ? present_one(row, sums, first_step, masked(PlainStep<T>{}))
                    : present_one(row, sums, first_step, masked(step_));
    }
    const T loss = plain_ ? present_one(row, sums, first_step, PlainStep<T>{})
                          : present_one(row, sums, first_step, step_);
    put_back(holds_->above, holds_->above_count);
    return loss;
  }

  /// The block's products treat every weight as free. So each held one is shadowed through the
  /// block, and its effect on the sums is taken off again.
  WIDROW_FLAT T pass_held(Blocks<T>& blocks, const std::uint32_t* order, size_t count) {
    const Momentum<T> rule = step_.rule;
    Held<T>* const begin = holds_->first;
    Held<T>* const end = begin + holds_->first_count;
    const T* const x = holds_->row;
    put_back(begin, holds_->first_count);
    T loss = 0;
    for (size_t t = 0; t < count; ++t) {
      T* sums = blocks.current_sums(t);
      T* first_step = blocks.step(t);
      if (begin != end) scaled_row(dataset_.x, order[t], first_.inputs, holds_->row);
      for (const Held<T>* h = begin; h != end; ++h)
        sums[h->output] = fused(x[h->input], h->value - h->shadow[0], sums[h->output]);
      loss += present_held(order[t], sums, first_step);
      for (Held<T>* h = begin; plain_ && h != end; ++h)
        h->shadow[0] = fused(x[h->input], first_step[h->output], h->shadow[0]);
      for (Held<T>* h = begin; !plain_ && h != end; ++h) {
        const T step = x[h->input] * first_step[h->output] - rule.shrink * h->shadow[0];
        h->shadow[1] = fused(rule.inertia, h->shadow[1], step);
        h->shadow[0] += rule.nesterov ? fused(rule.inertia, h->shadow[1], step) : h->shadow[1];
      }
      if (!plain_ && net_.bias) change_biases(first_, parameters_, first_step, step_);
    }
    return loss;
  }

  /// The `count` patterns of a block in turn.
  WIDROW_FLAT T pass(Blocks<T>& blocks, const std::uint32_t* order, size_t count) {
    PartialSums<T> loss;
    for (size_t t = 0; t < count; ++t) {
      present(order[t], blocks.current_sums(t), blocks.step(t), loss, PlainStep<T>{});
    }
    return loss.total();
  }

  WIDROW_FLAT T pass_with_momentum(Blocks<T>& blocks, const std::uint32_t* order, size_t count) {
    T loss = 0;
    for (size_t t = 0; t < count; ++t) {
      T* first_step = blocks.step(t);
      loss += present_one(order[t], blocks.current_sums(t), first_step, step_);
      if (net_.bias) change_biases(first_, parameters_, first_step, step_);
    }
    return loss;
  }

  /// `pass` for a Narrow network, whose first layer is Blocks or a TinyBlock.
  template <size_t vectors, class First>
  WIDROW_FLAT T pass_narrow(First& first, const std::uint32_t* order, size_t count) {
    const Layer top = net_.layers[1];
    const Columns<T> y = dataset_.y;
    const size_t rest = first_.outputs - (vectors - 1) * lanes<T>;
    Narrow<T, vectors> net(net_, parameters_);
    Vec<T> step[vectors];
    Vec<T> h[vectors];
    Vec<T> loss(0);
    net.each([&](size_t v, size_t /*i*/) { step[v] = Vec<T>(0); });
    for (size_t t = 0; t < count; ++t) {
      net.each([&](size_t v, size_t i) { h[v] = first.current_sums(t, i, step[v]); });
      const Vec<T> sum = net.output_sum(h);
      const T weight = weight_of(dataset_, order[t]);
      const Vec<T> target(y.offset != nullptr ? (y.rows[order[t]] - *y.offset) * *y.factor
                                              : y.rows[order[t]]);
      Vec<T> signal(0);
      with_unit(top.unit, [&]<class F>(F) {
        const Vec<T> o = F::of(sum);
        signal = F::through(o, Vec<T>(weight * rate_)) * (target - o);
        loss = fused((target - o) * (target - o), Vec<T>(weight), loss);
      });
      with_unit(first_.unit, [&]<class F>(F) {
        net.each(
            [&](size_t v, size_t /*i*/) { step[v] = F::through(h[v], net.weights[v]) * signal; });
      });
      h[vectors - 1] = first_lanes(h[vectors - 1], rest);
      net.each([&](size_t v, size_t i) {
        first.take_step(t, i, step[v]);
        net.weights[v] = fused(signal, h[v], net.weights[v]);
      });
      if (net_.bias) net.bias += signal;
    }
    net.each([&](size_t v, size_t i) { store(parameters_ + top.weights + i, net.weights[v]); });
    parameters_[top.bias] = net.bias.get(0);
    return loss.get(0);
  }

  const Topology net_;
  const Layer first_;
  T* const parameters_;
  const Dataset<T> dataset_;
  const T rate_;
  const MomentumStep<T> step_;
  const bool plain_;
  const Holds<T>* const holds_;
  const Host host_;
  const bool heavy_;  ///< So many weights change with each pattern that each is a long step.
  T* units_;
  T* signals_;
  T* spare_;
  T* slopes_;
  T* x_;  ///< One row of inputs, or the room of Blocks.
};

template <class T>
double learn(const Topology& net, T* parameters, const Dataset<T>& dataset,
             const std::uint32_t* order, size_t rows, T rate, const Momentum<T>* momentum,
             const Holds<T>* holds, T* work, const Host& host) {
  OnlinePass<T> learner(net, parameters, dataset, rate, momentum, holds, work, host);
  const Layer& first = net.layers[0];
  const bool small = rows < 4 || first.inputs * first.outputs < 256;
  if (holds != nullptr && (holds->first == nullptr || first.by_output || small))
    return learner.singly_held(order, rows);
  if (first.by_output) return learner.singly(order, rows);
  if (momentum == nullptr) {
    const bool tiny =
        holds == nullptr && TinyBlock<T>::fits(first) && !net.cross_entropy && narrow<T>(net);
    return tiny ? learner.in_tiny_blocks(order, rows) : learner.in_blocks(order, rows, nullptr);
  }
  if (small) return learner.singly(order, rows);
  const Drift<T> drift(*momentum);
  return learner.in_blocks(order, rows, &drift);
}

}  // namespace

WIDROW_KERNEL_TABLE(OnlineBackprop<float>) = {learn<float>};
WIDROW_KERNEL_TABLE(OnlineBackprop<double>) = {learn<double>};

}  // namespace widrow::kernels
