// A first layer that learns online, in blocks of patterns. For kernel sources only.
//
// With d_s the step that pattern s asks of the layer's units, the plain rule gives
// W_t x_t = W_0 x_t + sum over s < t of d_s (x_s . x_t). So one matrix product finds a block's
// sums, a short correction brings each up to date, and another product makes the block's changes
// to W. This is the pattern-by-pattern rule, at the speed of the products. Momentum gives the
// velocities the same two products, and weighs the terms as Drift says.
#pragma once

#include "kernels/mlp_sweep.hpp"

namespace widrow::kernels {
namespace {

template <class T>
class Blocks {
 public:
  /// With a `drift`, the caller changes the biases, pattern by pattern.
  Blocks(const Network& net, T* parameters, const Columns<T>& data, const Drift<T>* drift, T* work,
         const Host& host)
      : sweep_{net.layers[0],
               whole_vectors<T>(net.layers[0].outputs),
               parameters,
               data,
               drift,
               drift != nullptr && drift->velocity != 0 ? 2U : 1U,
               net.bias && drift == nullptr,
               work},
        host_(host) {
    const size_t inputs = sweep_.layer.inputs;
    work = sweep_.plane(work, sweep_.planes);
    for (size_t k = 1, from = 0; k <= host.slices; ++k) {
      const size_t to = k == host.slices ? inputs : (inputs * k / host.slices + 8) / 16 * 16;
      work = slices_[k - 1].settle(sweep_, from, to, work);
      from = to;
    }
  }

  /// The patterns of a block. Its overlaps cost a share size / (4 outputs) of its products.
  [[nodiscard]] size_t size() const {
    const Layer& layer = sweep_.layer;
    if (layer.inputs <= few_inputs) return small_block;
    return layer.outputs > 64 ? online_block : layer.outputs > 16 ? small_block : small_block / 2;
  }

  /// Makes the last block's changes, and starts on the first `count` rows of `order`. `coming`
  /// more follow them there.
  void advance(const std::uint32_t* order, size_t count, size_t coming) {
    Sweep<T>& s = sweep_;
    s.done = s.count;
    s.count = count;
    s.coming = coming;
    s.order = order;
    total_steps();
    if (host_.slices == 1) return slices_[0].run(s);
    const auto run = [](void* context, size_t k) {
      auto& self = *static_cast<Blocks*>(context);
      self.slices_[k].run(self.sweep_);
    };
    const size_t work = s.planes * (s.done + count) * s.layer.inputs * s.width;
    host_.spread(host_.slices, static_cast<double>(work), run, this);
    for (size_t k = 1; k < host_.slices; ++k) collect(slices_[k]);
  }

  void finish() { advance(nullptr, 0, 0); }

  /// Pattern t's sums under the weights as the block began, its d, and its overlaps with the
  /// patterns before it.
  [[nodiscard]] T* sums(size_t t) const { return slices_[0].sums + t * sweep_.layer.stride; }
  [[nodiscard]] T* step(size_t t) const { return sweep_.steps + t * sweep_.layer.stride; }
  [[nodiscard]] const T* overlaps(size_t t) const { return slices_[0].overlaps[t]; }

  /// Pattern t's sums under the weights as the patterns before it left them. Call it once.
  WIDROW_INLINE T* current_sums(size_t t) {
    const Layer& layer = sweep_.layer;
    T* row = sums(t);
    T* factors = slices_[0].overlaps[t];
    if (const Drift<T>* drift = sweep_.drift) {
      const T* of_velocities = sweep_.plane(row, sweep_.planes - 1);
      for (size_t i = 0; i < sweep_.width; i += lanes<T>) {
        store(row + i, drift->after(t, 0, load(row + i), load(of_velocities + i)) +
                           load(sweep_.parameters + layer.bias + i));
      }
      for (size_t s = 0; s < t; ++s) factors[s] *= drift->echo[t - 1 - s][0];
    }
    combine_rows<const T>(step(0), FirstRows{t}, layer.stride, layer.outputs, factors, row, row);
    return row;
  }

 private:
  /// Adds the last block's steps to the biases, or weighs each by what has become of it since.
  WIDROW_INLINE void total_steps() const {
    const Sweep<T>& s = sweep_;
    T* bias = s.parameters + s.layer.bias;
    for (size_t i = 0; s.biased && i < s.width; i += lanes<T>) {
      Vec<T> sum = load(bias + i);
      for (size_t t = 0; t < s.done; ++t) sum += load(step(t) + i);
      store(bias + i, sum);
    }
    for (size_t t = 0; s.drift != nullptr && t < s.done; ++t) {
      for (size_t p = s.planes; p-- > 0;) {
        const Vec<T> echo(s.drift->echo[s.done - 1 - t][p]);
        for (size_t i = 0; i < s.width; i += lanes<T>)
          store(s.plane(step(t), p) + i, flushed(load(step(t) + i) * echo));
      }
    }
  }

  /// Adds a slice's terms to the first slice's.
  WIDROW_FLAT void collect(const Slice<T>& slice) {
    const Sweep<T>& s = sweep_;
    for (size_t t = 0; t < s.count; ++t) {
      add_scaled<T>(slices_[0].overlaps[t], 1, slice.overlaps[t], t);
      for (size_t p = 0; p < s.planes; ++p)
        add_scaled<T>(s.plane(sums(t), p), 1, s.plane(slice.sums, p) + t * s.layer.stride, s.width);
    }
  }

  Sweep<T> sweep_;
  const Host host_;
  Slice<T> slices_[most_slices];
};

}  // namespace
}  // namespace widrow::kernels
