// Repeats a recorded call through the C++ or the C interface. Python loads this and times it.
#include <widrow/widrow.h>

#include <widrow/model.hpp>

#include <string_view>
#include <vector>

extern "C" {

/// replay.py mirrors this.
struct Call {
  const char* method;  ///< "fit", "partial_fit", "predict", "call", "save" or "load"
  const char* name;    ///< The model's description for "fit", the operation, or the path.
  const char* arguments;
  const widrow_array* arrays;
  size_t count;
  size_t epochs;
  void* out;  ///< For "predict", of the type of X.
  size_t outputs;
};
}

namespace {

struct Subject {
  widrow::Model cpp;
  widrow_model* c = nullptr;
};

template <class Body>
void repeat(size_t repeats, const Body& body) {
  for (; repeats > 0; --repeats) body();
}

widrow::View view_of(const widrow_array& array) {
  widrow::Shape shape;
  for (int axis = 0; axis < array.rank; ++axis) shape.append(array.shape[axis]);
  return {array.data, static_cast<widrow::DType>(array.dtype), shape};
}

template <class T>
void predict_cpp(const widrow::Model& model, const Call& call, size_t repeats) {
  const widrow::View x = view_of(call.arrays[0]);
  const std::span y(static_cast<T*>(call.out), x.rows() * call.outputs);
  repeat(repeats, [&] { model.predict(x, y); });
}

void through_cpp(widrow::Model& model, const Call& call, size_t repeats) {
  const std::string_view method = call.method;
  std::vector<widrow::Input> inputs;
  for (const widrow_array& array : std::span(call.arrays, call.count))
    inputs.push_back({array.name, view_of(array)});
  if (method == "predict") {
    call.arrays[0].dtype == WIDROW_F32 ? predict_cpp<float>(model, call, repeats)
                                       : predict_cpp<double>(model, call, repeats);
    return;
  }
  repeat(repeats, [&] {
    if (method == "partial_fit") return model.partial_fit({inputs}, call.epochs);
    if (method == "call") return static_cast<void>(model.call(call.name, {inputs}, call.arguments));
    if (method == "fit") return widrow::Model(call.name).fit({inputs});
    if (method == "save") return model.save(call.name);
    static_cast<void>(widrow::Model::load(call.name));
  });
}

void check(widrow_status status) {
  if (status != WIDROW_OK) throw std::runtime_error(widrow_last_error());
}

template <class T, class Predict>
void predict_c(const widrow_model* model, const Call& call, size_t repeats, Predict predict) {
  const widrow_array x = call.arrays[0];
  repeat(repeats, [&] {
    check(predict(model, static_cast<const T*>(x.data), static_cast<T*>(call.out), x.shape[0],
                  x.shape[1], call.outputs));
  });
}

void through_c(widrow_model* model, const Call& call, size_t repeats) {
  const std::string_view method = call.method;
  if (method == "predict") {
    call.arrays[0].dtype == WIDROW_F32
        ? predict_c<float>(model, call, repeats, widrow_predict_f32)
        : predict_c<double>(model, call, repeats, widrow_predict_f64);
    return;
  }
  repeat(repeats, [&] {
    if (method == "partial_fit")
      return check(widrow_partial_fit(model, call.arrays, call.count, call.epochs));
    if (method == "save") return check(widrow_save(model, call.name));
    if (method == "call") {
      widrow_results* results = nullptr;
      check(widrow_call(model, call.name, call.arrays, call.count, call.arguments, &results));
      return widrow_free_results(results);
    }
    widrow_model* fresh = nullptr;
    check(method == "fit" ? widrow_create(call.name, &fresh) : widrow_load(call.name, &fresh));
    if (method == "fit") check(widrow_fit(fresh, call.arrays, call.count));
    widrow_free(fresh);
  });
}

}  // namespace

// A failure ends the process with its message, as the same call has just worked from Python.
extern "C" {

void* replay_open(const std::byte* file, size_t size) {
  auto* subject = new Subject{widrow::Model::from_bytes({file, size})};
  check(widrow_load_memory(file, size, &subject->c));
  return subject;
}

void replay_close(void* subject) {
  widrow_free(static_cast<Subject*>(subject)->c);
  delete static_cast<Subject*>(subject);
}

void replay_cpp(void* subject, const Call* call, size_t repeats) {
  through_cpp(static_cast<Subject*>(subject)->cpp, *call, repeats);
}

void replay_c(void* subject, const Call* call, size_t repeats) {
  through_c(static_cast<Subject*>(subject)->c, *call, repeats);
}

/// For a C peer with fann_run's signature, which must not pay for Python either.
void replay_peer(float* (*run)(void*, float*), void* network, float* x, size_t repeats) {
  repeat(repeats, [&] { run(network, x); });
}
}
