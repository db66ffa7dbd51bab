// The C interface: operations, learned arrays and results by name.
#include <algorithm>
#include <cstring>

#include "capi/translate.hpp"

using namespace widrow;
using namespace widrow::capi;

namespace {

static_assert(WIDROW_BOOL == static_cast<int>(DType::boolean) &&
              WIDROW_STOP_SOLVED == static_cast<int>(Stop::solved) &&
              WIDROW_UNSUPPORTED == static_cast<int>(Failure::unsupported));

Input input_of(const widrow_array& array) {
  const char* name = given(array.name, "an array's name");
  if (array.dtype < 0 || array.dtype > WIDROW_BOOL) {
    detail::refuse("the dtype of ", name, " is ", array.dtype, ", which is no widrow_dtype");
  }
  if (static_cast<std::size_t>(array.rank) > Shape::max_rank) {
    detail::refuse("the rank of ", name, " is ", array.rank, "; it must be 0 to ", Shape::max_rank);
  }
  Shape shape;
  for (const std::size_t extent : std::span(array.shape, array.rank)) shape.append(extent);
  const void* data = shape.size() == 0 ? array.data : given(array.data, name);
  return {name, View(data, static_cast<DType>(array.dtype), shape)};
}

std::vector<Input> inputs_of(const widrow_array* arrays, std::size_t count) {
  std::vector<Input> inputs;
  for (std::size_t i = 0; i < count; ++i) {
    const Input input = input_of(given(arrays, "arrays")[i]);
    if (Inputs(inputs).find(input.name)) detail::refuse(input.name, " is given twice");
    inputs.push_back(input);
  }
  return inputs;
}

widrow_results* hand_over(Results results) {
  auto made = std::make_unique<widrow_results>();
  made->owned = std::move(results);
  for (const auto& [name, array] : made->owned) {
    made->arrays.push_back({name.c_str(),
                            array.data(),
                            static_cast<std::int32_t>(array.dtype()),
                            static_cast<std::int32_t>(array.shape().rank()),
                            {}});
    std::ranges::copy(array.shape(), made->arrays.back().shape);
  }
  return made.release();
}

Results results_of(const Report& report) {
  Results results("stop", Array::scalar(static_cast<std::int32_t>(report.stop)));
  results.add("epochs", Array::scalar(report.epochs));
  results.add("errors", Array(report.errors));
  results.add("seed", Array::scalar(report.seed));
  if (report.rank) results.add("rank", Array::scalar(*report.rank));
  if (report.condition) results.add("condition", Array::scalar(*report.condition));
  if (report.residual) results.add("residual", Array::scalar(*report.residual));
  return results;
}

template <class T>
widrow_status get_array(const widrow_model* handle, const char* name, T* values, size_t size) {
  return with_model(handle, [&](const Model& model, const Hooks& hooks) {
    copy_out(model.array(given(name, "name"), hooks), name, values, size);
  });
}

template <class T>
widrow_status set_array(widrow_model* handle, const char* name, const T* values, size_t size) {
  return with_model(handle, [&](Model& model, const Hooks& hooks) {
    const Array old = model.array(given(name, "name"), hooks);
    expect_size(old, name, size);
    model.set_array(name, View(given(values, "values"), old.shape()));
  });
}

template <class T>
widrow_status copy_result(const widrow_results* results, const char* name, T* values, size_t size) {
  return guarded([&] {
    copy_out(given(results, "results")->owned.at(given(name, "name")), name, values, size);
  });
}

}  // namespace

widrow_status widrow_fit(widrow_model* model, const widrow_array* arrays, size_t count) {
  return with_model(model, [&](Model& held, const Hooks& hooks) {
    held.fit(Inputs(inputs_of(arrays, count)), hooks);
  });
}

widrow_status widrow_partial_fit(widrow_model* model, const widrow_array* arrays, size_t count,
                                 size_t epochs) {
  return with_model(model, [&](Model& held, const Hooks& hooks) {
    held.partial_fit(Inputs(inputs_of(arrays, count)), epoch_count(epochs), hooks);
  });
}

widrow_status widrow_assign(widrow_model* model, const widrow_array* arrays, size_t count,
                            const char* json) {
  return with_model(model, [&](Model& held, const Hooks& hooks) {
    held.assign(Inputs(inputs_of(arrays, count)), arguments(json), hooks);
  });
}

widrow_status widrow_call(const widrow_model* model, const char* operation,
                          const widrow_array* arrays, size_t count, const char* json,
                          widrow_results** out) {
  return produce(out, [&] {
    return hand_over(given(model, "model")
                         ->model.call(given(operation, "operation"),
                                      Inputs(inputs_of(arrays, count)), arguments(json),
                                      model->hooks));
  });
}

widrow_status widrow_get_array(const widrow_model* model, const char* name, widrow_results** out) {
  return produce(out, [&] {
    Array array = given(model, "model")->model.array(given(name, "name"), model->hooks);
    return hand_over({name, std::move(array)});
  });
}

widrow_status widrow_set_array(widrow_model* model, const widrow_array* array) {
  return guarded([&] {
    const Input input = input_of(*given(array, "array"));
    given(model, "model")->model.set_array(input.name, input.view);
  });
}

widrow_status widrow_get_array_f64(const widrow_model* model, const char* name, double* values,
                                   size_t size) {
  return get_array(model, name, values, size);
}

widrow_status widrow_get_array_f32(const widrow_model* model, const char* name, float* values,
                                   size_t size) {
  return get_array(model, name, values, size);
}

widrow_status widrow_set_array_f64(widrow_model* model, const char* name, const double* values,
                                   size_t size) {
  return set_array(model, name, values, size);
}

widrow_status widrow_set_array_f32(widrow_model* model, const char* name, const float* values,
                                   size_t size) {
  return set_array(model, name, values, size);
}

widrow_status widrow_report(const widrow_model* model, widrow_results** out) {
  return produce(out, [&] { return hand_over(results_of(given(model, "model")->model.report())); });
}

const widrow_array* widrow_result_at(const widrow_results* results, size_t index) {
  return results != nullptr && index < results->arrays.size() ? &results->arrays[index] : nullptr;
}

const widrow_array* widrow_result(const widrow_results* results, const char* name) {
  if (results == nullptr || name == nullptr) return nullptr;
  for (const widrow_array& array : results->arrays) {
    if (std::strcmp(array.name, name) == 0) return &array;
  }
  return nullptr;
}

widrow_status widrow_copy_result_f64(const widrow_results* results, const char* name,
                                     double* values, size_t size) {
  return copy_result(results, name, values, size);
}

widrow_status widrow_copy_result_f32(const widrow_results* results, const char* name, float* values,
                                     size_t size) {
  return copy_result(results, name, values, size);
}

void widrow_free_results(widrow_results* results) { delete results; }
