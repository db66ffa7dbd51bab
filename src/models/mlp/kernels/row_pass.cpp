#include "models/mlp/kernels/row_pass.hpp"

#include "models/mlp/kernels/jacobian.hpp"

namespace widrow::kernels {
namespace {

WIDROW_INLINE size_t all_units(const Layer& last) { return last.units_before + last.pitch; }

/// Whether `value(i, part)` is finite in each of n lanes.
template <class T, class Value>
WIDROW_INLINE bool finite_lanes(size_t n, const Value& value) {
  Vec<T> seen(0);
  for_vectors<T>(n, [&](size_t i, auto part) {
    const Vec<T> v = value(i, part);
    seen |= v - v;  // NOLINT(misc-redundant-expression): +0 unless v is NaN or infinite
  });
  return xsimd::all(seen == Vec<T>(0));
}

/// A slim layer's units stay in registers from the bias to the activation. Its padding may hold any
/// finite value, since no weight leads from there.
template <size_t vectors, class T>
WIDROW_INLINE void slim_layer(const Layer& layer, const T* parameters, const T* x, T* h) {
  const auto each = [](const auto& body) { Narrow<T, vectors>::each(body); };
  const T* w = parameters + layer.weights;
  Vec<T> sums[vectors];
  each([&](size_t v, size_t i) { sums[v] = load(parameters + layer.bias + i); });
  const auto add = [&](size_t k) {
    each([&](size_t v, size_t i) {
      sums[v] = fused(Vec<T>(x[k]), load(w + k * line<T> + i), sums[v]);
    });
  };
  size_t left = layer.inputs;
  for (; left >= 8; left -= 8, x += 8, w += 8 * line<T>) {
    WIDROW_UNROLL
    for (size_t k = 0; k < 8; ++k) add(k);
  }
  WIDROW_UNROLL
  for (size_t k = 0; k < 7; ++k) {
    if (k == left) break;
    add(k);
  }
  with_unit(layer.unit,
            [&]<class F>(F) { each([&](size_t v, size_t i) { store(h + i, F::of(sums[v])); }); });
  for (size_t i = vectors * lanes<T>; i < line<T>; i += lanes<T>) store(h + i, Vec<T>(0));
}

template <class T>
WIDROW_INLINE void slim_layer(const Layer& layer, const T* parameters, const T* x, T* h) {
  with_vectors<T>(layer, [&](auto n) { slim_layer<n.value>(layer, parameters, x, h); });
}

template <class T>
WIDROW_FLAT bool give_outputs(const Query<T>& query, const T* o, T* y) {
  const size_t n = query.last->outputs;
  const auto value = [&](size_t i, auto part) {
    Vec<T> v = load(o + i);
    if (query.y_factor != nullptr)
      v = v / part.load(query.y_factor + i) + part.load(query.y_offset + i);
    return first_lanes(v, lesser(lanes<T>, n - i));
  };
  if (!finite_lanes<T>(n, value)) return false;
  if (y != nullptr)
    for_vectors<T>(n, [&](size_t i, auto part) { part.store(y + i, value(i, part)); });
  return true;
}

template <class T>
WIDROW_INLINE bool give_output(const Query<T>& query, T o, T* y) {
  if (query.y_factor != nullptr) o = o / *query.y_factor + *query.y_offset;
  if (!__builtin_isfinite(o)) return false;
  if (y != nullptr) *y = o;
  return true;
}

/// From the inputs `x` of `layer` on, for any network. `h` is the place of that layer's units.
template <class T>
WIDROW_FLAT bool answer_from(const Query<T>& query, const Layer* layer, const T* x, bool raw, T* h,
                             T* y) {
  const Layer* const last = query.last;
  for (;; x = h, h += layer++->pitch) {
    if (layer != last && slim<T>(*layer)) {
      slim_layer(*layer, query.parameters, x, h);
      continue;
    }
    layer_sums(*layer, query.parameters, x, h);
    if (layer != last || !raw) activate_output(*layer, h, h + all_units(*last));
    if (layer == last) break;
  }
  return last->outputs == 1 ? give_output(query, *h, y) : give_outputs(query, h, y);
}

template <class T>
WIDROW_INLINE bool finite_inputs(const Query<T>& query) {
  const T* const x = query.x.rows;
  return finite_lanes<T>(query.first->inputs,
                         [=](size_t i, auto part) { return part.load(x + i); });
}

/// Slim layers under one linear output need no call, and so few instructions that the processor
/// can start on the next pattern while it waits for this one.
template <class T>
WIDROW_INLINE bool answer_scaled(const Query<T>& query, const T* x, bool raw, T* h, T* y) {
  const Layer* layer = query.first;
  const T* const parameters = query.parameters;
  for (; layer != query.last; ++layer, x = h, h += line<T>) {
    if (!slim<T>(*layer)) return answer_from(query, layer, x, raw, h, y);
    slim_layer(*layer, parameters, x, h);
  }
  if (layer->outputs > 1 || !layer->by_output || (!raw && layer->unit != Unit::linear))
    return answer_from(query, layer, x, raw, h, y);
  const Vec<T> dot = dot_lanes<1>(parameters + layer->weights, 0, layer->input_pitch, x, Keep{});
  return give_output(query, dot.get(0) + parameters[layer->bias], y);
}

template <class T>
WIDROW_FLAT bool answer_gathered(const Query<T>& query, bool raw, T* work, T* y) {
  T* const x = work + 2 * all_units(*query.last);
  scaled_row(query.x, 0, query.first->inputs, x);
  return finite_inputs(query) && answer_scaled<T>(query, x, raw, work, y);
}

template <class T>
WIDROW_FLAT bool answer(const Query<T>& query, bool raw, T* work, T* y) {
  if (query.x.offset != nullptr || query.first->by_output)
    return answer_gathered(query, raw, work, y);
  return finite_inputs(query) && answer_scaled(query, query.x.rows, raw, work, y);
}

}  // namespace

WIDROW_KERNEL_TABLE(RowPass<float>) = {answer<float>, jacobian<float>};
WIDROW_KERNEL_TABLE(RowPass<double>) = {answer<double>, jacobian<double>};

}  // namespace widrow::kernels
