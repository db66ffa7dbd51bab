// widrow._core: widrow::Model for Python. It knows no model by name.
#include <pybind11/stl.h>

#include <widrow/files.hpp>
#include <widrow/model.hpp>

#include <cerrno>
#include "bindings/arrays.hpp"
#include "bindings/gil.hpp"
#include "bindings/text_table.hpp"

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
                                 py::bytes(text.data(), text.size()),
                                 dynamic_cast<const FixedOptionError*>(&error) != nullptr);
  py::set_error(py::type::handle_of(exception), exception);
}

/// Lets Python's signal handlers run, so that Ctrl-C throws out of the core.
bool hear_signals() {
  if (PyErr_CheckSignals() != 0) throw py::error_already_set();
  return false;
}

/// `on_epoch` is borrowed, and may be None.
Hooks hooks_for(py::handle on_epoch) {
  Hooks hooks{.should_stop = [] { return NoGil::suspend_for(hear_signals); }};
  if (on_epoch.is_none()) return hooks;
  hooks.on_epoch = [on_epoch](const Progress& progress) {
    return NoGil::suspend_for([&] {
      return static_cast<bool>(
          py::bool_(on_epoch(progress.epoch, progress.error, progress.learning_rate)));
    });
  };
  return hooks;
}

/// Runs `work(hooks)` without the GIL, open to Ctrl-C.
template <class Work>
auto without_gil(const Work& work, py::handle on_epoch = py::none()) {
  const Hooks hooks = hooks_for(on_epoch);
  const NoGil released;
  return work(hooks);
}

py::array predict(const Model& model, const View& x) {
  const Model::Prediction plan = model.prediction(x.rows());
  if (plan.work > brief || x.rank() != 2) {
    return to_numpy(without_gil([&](const Hooks& hooks) { return model.predict(x, hooks); }));
  }
  py::array y = empty_array(plan.dtype, plan.shape);
  if (plan.dtype == DType::f32) {
    model.predict(x, std::span(static_cast<float*>(y.mutable_data()), plan.shape.size()));
  } else {
    model.predict(x, std::span(static_cast<double*>(y.mutable_data()), plan.shape.size()));
  }
  return y;
}

py::array apply(const Model& model, std::string_view operation, const View& x) {
  return to_numpy(without_gil([&](const Hooks& hooks) {
    return model.call(operation, {{"X", x}}, "{}", hooks).take("result");
  }));
}

/// quick(X, operation="predict"): the lone result for a plain ndarray. For anything else, and for a
/// call that the core refuses, it gives None, and the usual way then answers or raises.
/// It is a bare CPython function because pybind11's dispatch takes longer than a small network
/// does.
PyObject* quick(PyObject* self, PyObject* const* arguments, Py_ssize_t count) noexcept {
  try {
    const std::optional<View> x = count > 0 ? try_view(arguments[0]) : std::nullopt;
    if (!x) Py_RETURN_NONE;
    const auto& model =
        *static_cast<const Model*>(PyCapsule_GetPointer(PyTuple_GET_ITEM(self, 0), nullptr));
    py::array result = count == 1 ? predict(model, *x)
                                  : apply(model, py::cast<std::string_view>(arguments[1]), *x);
    return result.release().ptr();
  } catch (py::error_already_set& error) {
    error.restore();
    return nullptr;
  } catch (...) {
    Py_RETURN_NONE;
  }
}

/// `quick` for one model, which it keeps alive.
py::object quick_of(const py::object& owner) {
  static PyMethodDef definition{"quick",
                                reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(quick)),
                                METH_FASTCALL, nullptr};
  const py::tuple self = py::make_tuple(py::capsule(&owner.cast<const Model&>()), owner);
  return py::reinterpret_steal<py::object>(PyCFunction_New(&definition, self.ptr()));
}

/// Options are set with the GIL held, or a thread that predicts would find the model busy while
/// another only passes on a new option.
Hooks hooks_with_gil() { return {.should_stop = hear_signals}; }

Model create(std::string_view kind, std::string_view options) {
  return {kind, options, hooks_with_gil()};
}

void set_options(Model& model, std::string_view options) {
  model.set_options(options, hooks_with_gil());
}

std::vector<std::string> partial_fit(Model& model, const py::dict& arrays,
                                     std::optional<std::size_t> epochs, py::handle on_epoch) {
  const Arguments data(arrays);
  without_gil([&](const Hooks& hooks) { model.partial_fit(data.inputs(), epochs, hooks); },
              on_epoch);
  return model.warnings();
}

void assign(Model& model, const py::dict& arrays, std::string_view arguments) {
  const Arguments data(arrays);
  without_gil([&](const Hooks& hooks) { model.assign(data.inputs(), arguments, hooks); });
}

py::dict to_dict(Results results) {
  py::dict arrays;
  for (auto& [name, array] : results) arrays[py::str(name)] = to_numpy(std::move(array));
  return arrays;
}

py::dict call(const Model& model, std::string_view operation, const py::dict& arrays,
              std::string_view arguments) {
  const Arguments data(arrays);
  return to_dict(without_gil(
      [&](const Hooks& hooks) { return model.call(operation, data.inputs(), arguments, hooks); }));
}

/// `call` for an operation that has results even if a hook stops it. Returns them, and what Ctrl-C
/// or `on_progress` raised, or None.
py::tuple watch(const Model& model, std::string_view operation, const py::dict& arrays,
                std::string_view arguments, py::handle on_progress) {
  const Arguments data(arrays);
  std::optional<py::error_already_set> raised;
  const auto stopping = [&](const auto& hook) {
    return [&](const auto&... given) {
      try {
        return !raised && hook && hook(given...);
      } catch (const py::error_already_set& error) {
        raised = error;
        return true;
      }
    };
  };
  const auto work = [&](const Hooks& hooks) {
    return model.call(operation, data.inputs(), arguments,
                      {stopping(hooks.on_epoch), stopping(hooks.should_stop)});
  };
  try {
    const py::dict results = to_dict(without_gil(work, on_progress));
    if (!raised) return py::make_tuple(results, py::none());
    if (raised->trace()) PyException_SetTraceback(raised->value().ptr(), raised->trace().ptr());
    return py::make_tuple(results, raised->value());
  } catch (const Error&) {
    if (raised) throw py::error_already_set(*raised);
    throw;
  }
}

py::array get_array(const Model& model, std::string_view name) {
  return to_numpy(without_gil([&](const Hooks& hooks) { return model.array(name, hooks); }));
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
  const std::vector<std::byte> bytes =
      without_gil([&](const Hooks& hooks) { return model.to_bytes(hooks); });
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

Model from_bytes(std::string_view bytes) {
  return without_gil([&](const Hooks& hooks) {
    return Model::from_bytes(std::as_bytes(std::span(bytes)), hooks);
  });
}

/// `without_gil` for work on a file, whose failure is the OSError that `open` would raise.
template <class Work>
auto on_file(const std::string& path, const Work& work) try {
  return without_gil(work);
} catch (const Error& error) {
  if (error.failure() != Failure::io) throw;
  errno = error.system_error();
  PyErr_SetFromErrnoWithFilename(PyExc_OSError, path.c_str());
  throw py::error_already_set();
}

void save(const Model& model, const std::string& path) {
  on_file(path, [&](const Hooks& hooks) { model.save(path, hooks); });
}

Model load(const std::string& path) {
  return on_file(path, [&](const Hooks& hooks) { return Model::load(path, hooks); });
}

void write_bytes(const std::string& path, std::string_view bytes) {
  on_file(path, [&](const Hooks&) { write_file(path, std::as_bytes(std::span(bytes))); });
}

}  // namespace

PYBIND11_MODULE(_core, module, py::mod_gil_not_used()) {
  py::register_local_exception_translator(
      [](std::exception_ptr thrown) {  // NOLINT(performance-unnecessary-value-param)
        try {
          if (thrown) std::rethrow_exception(thrown);
        } catch (const Error& error) {
          raise_in_python(error);
        }
      });

  py::class_<Model>(module, "Model")
      .def(py::init(&create))
      .def("shortcut", &quick_of)
      .def_static("load", &load)
      .def_static("from_bytes", &from_bytes)
      .def("save", &save)
      .def("to_bytes", &to_bytes)
      .def("copy", [](const Model& model) { return model; })
      .def("kind", &Model::kind)
      .def("options", &Model::options)
      .def("set_options", &set_options)
      .def("notes", &Model::notes)
      .def("set_notes", &Model::set_notes)
      .def("partial_fit", &partial_fit)
      .def("assign", &assign)
      .def("fitted", &Model::fitted)
      .def("is_float32", [](const Model& model) { return model.dtype() == DType::f32; })
      .def("n_inputs", &Model::n_inputs)
      .def("report", &report)
      .def("warnings", &Model::warnings)
      .def("call", &call)
      .def("watch", &watch)
      .def("array_names", &Model::array_names)
      .def("array", &get_array)
      .def("set_array", &set_array);

  module.def("read_table", &read_table);
  module.def("write_file", &write_bytes);
  module.def("version", &version);
  module.def("simd_path", &simd_path);
  module.def("simd_paths", &simd_paths);
  module.def("default_threads", &default_threads);
  module.def("model_kinds", &model_kinds);
}

}  // namespace widrow::bindings
