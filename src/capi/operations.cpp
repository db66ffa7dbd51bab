// The C interface: the common operations, on pointers and sizes.
#include <algorithm>

#include "capi/translate.hpp"
#include "runtime/json.hpp"

using namespace widrow;
using namespace widrow::capi;

namespace {

template <class T>
[[gnu::always_inline]] inline View view(const T* values, const char* name, const Shape& shape) {
  return {values != nullptr || shape.size() == 0 ? values : given(values, name), shape};
}

/// One output is a vector, as labels must be, and none is an array left out.
template <class T>
View targets(const T* y, size_t rows, size_t outputs) {
  if (y == nullptr && outputs == 0) return {};
  return view(y, "y", outputs == 1 ? Shape{rows} : Shape{rows, outputs});
}

template <class T>
widrow_status fit(widrow_model* handle, const T* x, const T* y, size_t rows, size_t inputs,
                  size_t outputs) {
  return with_model(handle, [&](Model& model, const Hooks& hooks) {
    model.fit({{"X", view(x, "x", {rows, inputs})}, {"y", targets(y, rows, outputs)}}, hooks);
  });
}

template <class T>
widrow_status partial_fit(widrow_model* handle, const T* x, const T* y, size_t rows, size_t inputs,
                          size_t outputs, size_t epochs) {
  return with_model(handle, [&](Model& model, const Hooks& hooks) {
    model.partial_fit({{"X", view(x, "x", {rows, inputs})}, {"y", targets(y, rows, outputs)}},
                      epoch_count(epochs), hooks);
  });
}

/// One row is spelt out as a vector, since working out strides is a tenth of a small prediction.
template <class T>
[[gnu::always_inline]] inline View patterns(const T* x, size_t rows, size_t inputs) {
  if (rows != 1 || x == nullptr) return view(x, "x", {rows, inputs});
  static constexpr View::Strides strides{sizeof(T)};
  Shape shape;
  shape.append(inputs);
  return {x, dtype_of<T>(), shape, strides};
}

[[gnu::always_inline]] inline size_t size_of_rows(size_t rows, size_t width) {
  size_t size = 0;
  return __builtin_mul_overflow(rows, width, &size) ? Shape{rows, width}.size() : size;  // throws
}

template <class T>
widrow_status predict(const widrow_model* handle, const T* x, T* y, size_t rows, size_t inputs,
                      size_t outputs) {
  return with_model(handle, [&](const Model& model, const Hooks& hooks) {
    model.predict(patterns(x, rows, inputs), std::span(given(y, "y"), size_of_rows(rows, outputs)),
                  hooks);
  });
}

template <class T>
widrow_status value_and_jacobian(const widrow_model* handle, const T* x, T* y, T* jacobian,
                                 size_t rows, size_t inputs, size_t outputs) {
  return with_model(handle, [&](const Model& model, const Hooks& hooks) {
    const size_t values = size_of_rows(rows, outputs);
    model.value_and_jacobian(patterns(x, rows, inputs), std::span(y, y != nullptr ? values : 0),
                             std::span(given(jacobian, "jacobian"), size_of_rows(values, inputs)),
                             hooks);
  });
}

template <class T>
widrow_status recall(const widrow_model* handle, const T* cues, const uint8_t* known, T* states,
                     size_t rows, size_t units, const char* json) {
  return with_model(handle, [&](const Model& model, const Hooks& hooks) {
    const View mask = known != nullptr ? View(known, DType::boolean, {rows, units}) : View();
    const Results results =
        model.call("recall", {{"X", view(cues, "cues", {rows, units})}, {"known", mask}},
                   arguments(json), hooks);
    const Array* lone = results.find("result");
    copy_out(lone != nullptr ? *lone : results.at("states"), "states", states, rows * units);
  });
}

template <class T>
widrow_status energy(const widrow_model* handle, const T* states, T* energies, size_t rows,
                     size_t units) {
  return with_model(handle, [&](const Model& model, const Hooks& hooks) {
    const Results results =
        model.call("energy", {{"X", view(states, "states", {rows, units})}}, "{}", hooks);
    copy_out(results.at("result"), "energies", energies, rows);
  });
}

template <class T>
widrow_status set_ising(widrow_model* handle, const T* h, const int32_t* from, const int32_t* to,
                        const T* j, size_t units, size_t count) {
  return with_model(handle, [&](Model& model, const Hooks& hooks) {
    model.assign({{"J", view(j, "j", {count})},
                  {"h", h != nullptr ? View(h, {units}) : View()},
                  {"rows", view(from, "from", {count})},
                  {"columns", view(to, "to", {count})}},
                 detail::message(R"({"n_units": )", units, "}"), hooks);
  });
}

/// The size of the caller's arrays settles this argument.
void set_count(const detail::Json& json, std::string_view name, size_t count) {
  if (const auto node = json.root().find(name); node && node->integer() != count) {
    detail::refuse(name, " is ", node->excerpt(), " in the JSON, but the sizes given say ", count);
  }
  json.root().member(name).set_integer(count);
}

void copy_signs(const Results& results, std::string_view name, int8_t* signs, const Shape& shape) {
  if (signs == nullptr) return;
  expect_size(results.at(name), name, shape.size());
  std::ranges::copy(results.at(name).values<std::int8_t>(), signs);
}

void copy_states(const Results& results, int8_t* states, double* energies, size_t count,
                 size_t units) {
  copy_signs(results, "states", states, {count, units});
  if (energies != nullptr) copy_out(results.at("energies"), "energies", energies, count);
}

}  // namespace

widrow_status widrow_fit_f64(widrow_model* model, const double* x, const double* y, size_t rows,
                             size_t inputs, size_t outputs) {
  return fit(model, x, y, rows, inputs, outputs);
}

widrow_status widrow_fit_f32(widrow_model* model, const float* x, const float* y, size_t rows,
                             size_t inputs, size_t outputs) {
  return fit(model, x, y, rows, inputs, outputs);
}

widrow_status widrow_partial_fit_f64(widrow_model* model, const double* x, const double* y,
                                     size_t rows, size_t inputs, size_t outputs, size_t epochs) {
  return partial_fit(model, x, y, rows, inputs, outputs, epochs);
}

widrow_status widrow_partial_fit_f32(widrow_model* model, const float* x, const float* y,
                                     size_t rows, size_t inputs, size_t outputs, size_t epochs) {
  return partial_fit(model, x, y, rows, inputs, outputs, epochs);
}

widrow_status widrow_predict_f64(const widrow_model* model, const double* x, double* y, size_t rows,
                                 size_t inputs, size_t outputs) {
  return predict(model, x, y, rows, inputs, outputs);
}

widrow_status widrow_predict_f32(const widrow_model* model, const float* x, float* y, size_t rows,
                                 size_t inputs, size_t outputs) {
  return predict(model, x, y, rows, inputs, outputs);
}

widrow_status widrow_jacobian_f64(const widrow_model* model, const double* x, double* jacobian,
                                  size_t rows, size_t inputs, size_t outputs) {
  return value_and_jacobian<double>(model, x, nullptr, jacobian, rows, inputs, outputs);
}

widrow_status widrow_jacobian_f32(const widrow_model* model, const float* x, float* jacobian,
                                  size_t rows, size_t inputs, size_t outputs) {
  return value_and_jacobian<float>(model, x, nullptr, jacobian, rows, inputs, outputs);
}

widrow_status widrow_value_and_jacobian_f64(const widrow_model* model, const double* x, double* y,
                                            double* jacobian, size_t rows, size_t inputs,
                                            size_t outputs) {
  return value_and_jacobian(model, x, y, jacobian, rows, inputs, outputs);
}

widrow_status widrow_value_and_jacobian_f32(const widrow_model* model, const float* x, float* y,
                                            float* jacobian, size_t rows, size_t inputs,
                                            size_t outputs) {
  return value_and_jacobian(model, x, y, jacobian, rows, inputs, outputs);
}

widrow_status widrow_recall_f64(const widrow_model* model, const double* cues, const uint8_t* known,
                                double* states, size_t rows, size_t units, const char* json) {
  return recall(model, cues, known, states, rows, units, json);
}

widrow_status widrow_recall_f32(const widrow_model* model, const float* cues, const uint8_t* known,
                                float* states, size_t rows, size_t units, const char* json) {
  return recall(model, cues, known, states, rows, units, json);
}

widrow_status widrow_energy_f64(const widrow_model* model, const double* states, double* energies,
                                size_t rows, size_t units) {
  return energy(model, states, energies, rows, units);
}

widrow_status widrow_energy_f32(const widrow_model* model, const float* states, float* energies,
                                size_t rows, size_t units) {
  return energy(model, states, energies, rows, units);
}

widrow_status widrow_set_ising_f64(widrow_model* model, const double* h, const int32_t* from,
                                   const int32_t* to, const double* j, size_t units, size_t count) {
  return set_ising(model, h, from, to, j, units, count);
}

widrow_status widrow_set_ising_f32(widrow_model* model, const float* h, const int32_t* from,
                                   const int32_t* to, const float* j, size_t units, size_t count) {
  return set_ising(model, h, from, to, j, units, count);
}

widrow_status widrow_anneal(const widrow_model* model, int8_t* states, double* energies,
                            size_t reads, size_t units, const char* json) {
  return with_model(model, [&](const Model& machine, const Hooks& hooks) {
    const detail::Json settings(arguments(json), "json");
    set_count(settings, "n_reads", reads);
    copy_states(machine.call("anneal", {}, settings.text(), hooks), states, energies, reads, units);
  });
}

widrow_status widrow_sample(const widrow_model* model, int8_t* states, double* energies,
                            size_t chains, size_t samples, size_t units, const char* json) {
  return with_model(model, [&](const Model& machine, const Hooks& hooks) {
    const detail::Json settings(arguments(json), "json");
    set_count(settings, "n_chains", chains);
    set_count(settings, "n_samples", samples);
    settings.root().member("keep_states").set_boolean(states != nullptr);
    const Results results = machine.call("sample", {}, settings.text(), hooks);
    copy_states(results, states, energies, Shape{chains, samples}.size(), units);
    const Array* agreed = results.find("equilibrated");
    const bool stuck = agreed != nullptr && std::ranges::count(agreed->to_vector(), 0) > 0;
    remember(WIDROW_OK, stuck ? "chains from different starts never agreed, so the samples may be "
                                "far from equilibrium. Call temper, or pass a burn_in of your own"
                              : "");
  });
}

widrow_status widrow_solve(const widrow_model* model, int8_t* state, double* energy, size_t units,
                           const char* json) {
  return with_model(model, [&](const Model& machine, const Hooks& hooks) {
    const Results results = machine.call("solve", {}, arguments(json), hooks);
    copy_signs(results, "state", state, {units});
    if (energy != nullptr) copy_out(results.at("energy"), "energy", energy, 1);
  });
}
