// widrow._core: widrow::Model for Python. It knows no model by name.
#include <pybind11/stl.h>

#include <widrow/model.hpp>

#include "bindings/arrays.hpp"
#include "bindings/gil.hpp"

namespace widrow::bindings {
namespace {

/// Below this many multiply-adds, about 10 microseconds, releasing the GIL costs more than it
/// frees.
constexpr double brief = 2e5;

void raise_in_python(const Error& error) {
  const std::string_view text = error.what();
  const py::object exception =
      py::module_::import("widrow._errors")
          .attr("exception_for")(static_cast<int>(error.failure()),
                                 py::bytes(text.data(), text.size()), error.system_error());
  py::set_error(py::type::handle_of(exception), exception);
}

/// Lets Python's signal handlers run, so that Ctrl-C throws out of the core.
bool check_signals() {
  return NoGil::suspend_for([] {
    if (PyErr_CheckSignals() != 0) throw py::error_already_set();
    return false;
  });
}

/// `on_epoch` is borrowed, and may be None.
Hooks hooks_for(py::handle on_epoch = py::none()) {
  Hooks hooks{.should_stop = check_signals};
  if (on_epoch.is_none()) return hooks;
  hooks.on_epoch = [on_epoch](const Progress& progress) {
    return NoGil::suspend_for([&] {
      return static_cast<bool>(
          py::bool_(on_epoch(progress.epoch, progress.error, progress.learning_rate)));
    });
  };
  return hooks;
}

template <class Work>
auto without_gil(const Work& work) {
  const NoGil released;
  return work();
}

py::array predict(const Model& model, const View& x) {
  const Model::Prediction plan = model.prediction(x.rows());
  if (plan.work > brief || x.rank() != 2) {
    const Hooks hooks = hooks_for();
    return to_numpy(without_gil([&] { return model.predict(x, hooks); }));
  }
  py::array y = empty_array(plan.dtype, plan.shape);
  if (plan.dtype == DType::f32) {
    model.predict(x, std::span(static_cast<float*>(y.mutable_data()), plan.shape.size()));
  } else {
    model.predict(x, std::span(static_cast<double*>(y.mutable_data()), plan.shape.size()));
  }
  return y;
}

/// predict for a plain ndarray, and None for anything else. It is a bare CPython function because
/// pybind11's dispatch takes longer than a small network does. `self` is (address, model).
PyObject* quick_predict(PyObject* self, PyObject* x) noexcept {
  try {
    const std::optional<View> view = try_view(x);
    if (!view) Py_RETURN_NONE;
    const auto* model =
        static_cast<const Model*>(PyCapsule_GetPointer(PyTuple_GET_ITEM(self, 0), nullptr));
    return predict(*model, *view).release().ptr();
  } catch (...) {
    py::detail::try_translate_exceptions();
    return nullptr;
  }
}

py::object bind_quick_predict(const py::object& model) {
  static PyMethodDef definition{"quick_predict", quick_predict, METH_O, nullptr};
  const py::tuple self = py::make_tuple(py::capsule(&model.cast<const Model&>()), model);
  return py::reinterpret_steal<py::object>(PyCFunction_New(&definition, self.ptr()));
}

std::vector<std::string> partial_fit(Model& model, const py::dict& arrays,
                                     std::optional<std::size_t> epochs, py::handle on_epoch) {
  const Arguments data(arrays);
  const Hooks hooks = hooks_for(on_epoch);
  without_gil([&] { model.partial_fit(data.inputs(), epochs, hooks); });
  return model.warnings();
}

void assign(Model& model, const py::dict& arrays, std::string_view arguments) {
  const Arguments data(arrays);
  const Hooks hooks = hooks_for();
  without_gil([&] { model.assign(data.inputs(), arguments, hooks); });
}

py::dict call(const Model& model, std::string_view operation, const py::dict& arrays,
              std::string_view arguments) {
  const Arguments data(arrays);
  const Hooks hooks = hooks_for();
  py::dict results;
  for (auto& [name, array] :
       without_gil([&] { return model.call(operation, data.inputs(), arguments, hooks); })) {
    results[py::str(name)] = to_numpy(std::move(array));
  }
  return results;
}

py::array get_array(const Model& model, std::string_view name) {
  const Hooks hooks = hooks_for();
  return to_numpy(without_gil([&] { return model.array(name, hooks); }));
}

void set_array(Model& model, const py::str& name, py::handle values) {
  py::object owner;
  model.set_array(name.cast<std::string>(), view_of(values, name, owner));
}

py::tuple report(const Model& model) {
  const Report r = model.report();
  return py::make_tuple(static_cast<int>(r.stop), r.epochs, to_numpy(Array(r.errors)), r.seed,
                        r.rank, r.condition, r.residual, r.warnings);
}

py::bytes to_bytes(const Model& model) {
  const std::vector<std::byte> bytes = without_gil([&] { return model.to_bytes(); });
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

Model from_bytes(std::string_view bytes) {
  return Model::from_bytes(std::as_bytes(std::span(bytes)));
}

}  // namespace

PYBIND11_MODULE(_core, module) {
  py::register_local_exception_translator(
      [](std::exception_ptr thrown) {  // NOLINT(performance-unnecessary-value-param)
        try {
          if (thrown) std::rethrow_exception(thrown);
        } catch (const Error& error) {
          raise_in_python(error);
        }
      });

  const py::call_guard<NoGil> no_gil;
  py::class_<Model>(module, "Model")
      .def(py::init<std::string_view, std::string_view>())
      .def_static("load", &Model::load, no_gil)
      .def_static("from_bytes", &from_bytes, no_gil)
      .def("save", &Model::save, no_gil)
      .def("to_bytes", &to_bytes)
      .def("copy", [](const Model& model) { return model; })
      .def("kind", &Model::kind)
      .def("options", &Model::options)
      .def("set_options", &Model::set_options)
      .def("notes", &Model::notes)
      .def("set_notes", &Model::set_notes)
      .def("partial_fit", &partial_fit)
      .def("assign", &assign)
      .def("fitted", &Model::fitted)
      .def("is_float32", [](const Model& model) { return model.dtype() == DType::f32; })
      .def("n_inputs", &Model::n_inputs)
      .def("report", &report)
      .def("warnings", &Model::warnings)
      .def("quick_predict", &bind_quick_predict)
      .def("call", &call)
      .def("array_names", &Model::array_names)
      .def("array", &get_array)
      .def("set_array", &set_array);

  module.def("version", &version);
  module.def("simd_path", &simd_path);
  module.def("simd_paths", &simd_paths);
  module.def("default_threads", &default_threads);
  module.def("model_kinds", &model_kinds);
}

}  // namespace widrow::bindings
