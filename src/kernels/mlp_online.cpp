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
  const auto visit = [&](T* at, Vec<T> weight, size_t row, size_t column) {
    step(at, weight, Vec<T>(by_row[row]), load(by_column + column), true);
  };
  if (below == nullptr) {
    const size_t rows = layer.by_output ? layer.outputs : layer.inputs;
    const size_t columns = layer.by_output ? layer.inputs : layer.outputs;
    const size_t pitch = layer.by_output ? layer.input_pitch : layer.pitch;
    for (size_t r = 0; r < rows; ++r, w += pitch) {
      for (size_t i = 0; i < columns; i += lanes<T>) visit(w + i, load(w + i), r, i);
    }
  } else if (layer.by_output) {
    combine_rows(w, layer.outputs, layer.input_pitch, layer.inputs, signals, nullptr, below, visit);
  } else {
    dot_rows(
        w, layer.inputs, layer.pitch, signals,
        [=](size_t r, Vec<T> dots) { store(below + r, dots); }, visit);
  }
  T* b = parameters + layer.bias;
  for (size_t i = 0; bias && i < layer.outputs; i += lanes<T>) {
    step(b + i, load(b + i), Vec<T>(1), load(signals + i), false);
  }
}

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
  double singly(const std::uint32_t* order, size_t rows, const Step& step) {
    double loss = 0;
    for (size_t t = 0; t < rows; ++t) {
      if (t + 2 < rows) prefetch(order[t + 2]);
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
    const size_t block = first_.outputs > 64 ? online_block : first_.outputs > 16 ? 12 : 6;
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
      sweep(last_x, done, count);
      loss += pass(order + start, count, lesser(block, rows - start - count));
      done = count;
    }
    sweep(x_, done, 0);
    return loss;
  }

 private:
  WIDROW_INLINE void prefetch(size_t row) const {
    const T* x = lesson_.x.rows + row * first_.inputs;
    for (size_t i = 0; i < first_.inputs; i += line<T>) __builtin_prefetch(x + i, 0, 2);
    __builtin_prefetch(lesson_.y.rows + row * net_.layers[net_.depth - 1].outputs);
  }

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

  /// The `count` patterns of a block in turn. `coming` more follow in `order`.
  [[gnu::noinline]] T pass(const std::uint32_t* order, size_t count, size_t coming) {
    PartialSums<T> loss;
    alignas(64) T overlaps[online_block + line<T>];
    const Vec<T> bias_input(net_.bias ? 1 : 0);
    for (size_t t = 0; t < count; ++t) {
      if (t < coming) prefetch(order[count + t]);
      T* sums = sums_ + t * first_.pitch;
      if (t > 0) {
        dot_rows<const T>(x_, t, first_.input_pitch, x_ + t * first_.input_pitch,
                          [&](size_t s, Vec<T> dots) { store(overlaps + s, dots + bias_input); });
        combine_rows<const T>(steps_, t, first_.pitch, first_.outputs, overlaps, sums, sums);
      }
      present(order[t], sums, steps_ + t * first_.pitch, loss, PlainStep<T>{});
    }
    return loss.total();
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
    constexpr size_t band = 512 / sizeof(T);
    constexpr size_t height = 48;
    for (size_t j = 0; j < width; j += band) {
      const size_t n = lesser(band, width - j);
      const size_t tall = 2 * n <= band ? 2 * height : height;
      for (size_t i = 0; i < first_.inputs; i += tall) {
        const size_t m = lesser(tall, first_.inputs - i);
        T* w = parameters_ + first_.weights + i * pitch + j;
        if (done > 0) {
          multiply_in_place<T>(
              {m, n, done, {last_x + i, 1, x_row}, {steps_ + j, pitch}, w, pitch, w, pitch});
        }
        if (count > 0) {
          multiply_in_place<T>({count,
                                n,
                                m,
                                {x_ + i, x_row},
                                {w, pitch},
                                sums_ + j,
                                pitch,
                                (i == 0 ? bias : sums_) + j,
                                i == 0 ? 0 : pitch});
        }
      }
    }
  }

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
