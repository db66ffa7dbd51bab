#include "bindings/json.hpp"

#include <algorithm>
#include <cmath>
#include <string_view>

namespace widrow::bindings {
namespace {

namespace py = pybind11;

class JsonWriter {
 public:
  std::string text;

  /// `name` is the key that the value lies under, for messages.
  void write(py::handle value, py::handle name, int depth) {
    // Far more than the core accepts, so this stops only what contains itself.
    if (depth > 100) throw py::value_error(py::str("{} is nested too deeply").format(name));
    PyObject* const object = value.ptr();
    if (value.is_none()) {
      text += "null";
    } else if (PyBool_Check(object)) {
      text += object == Py_True ? "true" : "false";
    } else if (PyLong_CheckExact(object)) {
      text += py::repr(value);
    } else if (PyFloat_CheckExact(object)) {
      // JSON has no NaN; as text, it comes back in the core's complaint.
      if (!std::isfinite(PyFloat_AS_DOUBLE(object))) return quote(py::repr(value));
      text += py::repr(value);
    } else if (PyUnicode_CheckExact(object)) {
      quote(py::str(value));
    } else if (PyList_CheckExact(object) || PyTuple_CheckExact(object)) {
      text += '[';
      for (const py::handle item : value) {
        separate();
        write(item, name, depth + 1);
      }
      text += ']';
    } else if (PyDict_CheckExact(object)) {
      text += '{';
      for (const auto& [key, item] : py::reinterpret_borrow<py::dict>(value)) {
        const auto held = py::reinterpret_borrow<py::object>(item);
        const py::str label(key);
        separate();
        quote(label);
        text += ':';
        write(held, label, depth + 1);
      }
      text += '}';
    } else {
      write(py::module_::import("widrow._options").attr("simpler")(value, name), name, depth + 1);
    }
  }

 private:
  void separate() {
    if (text.back() != '[' && text.back() != '{') text += ',';
  }

  void quote(const py::str& words) {
    if (PyUnicode_IS_ASCII(words.ptr())) {
      const auto bare = words.cast<std::string_view>();
      if (std::ranges::none_of(bare, [](char c) { return c < ' ' || c == '"' || c == '\\'; })) {
        ((text += '"') += bare) += '"';
        return;
      }
    }
    text += py::str(py::module_::import("json").attr("dumps")(words));
  }
};

}  // namespace

std::string to_json(py::handle options) {
  JsonWriter writer;
  writer.write(options, py::str(), 0);
  return std::move(writer.text);
}

}  // namespace widrow::bindings
