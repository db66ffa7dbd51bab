// NumPy arrays to Views and back, without copying.
#pragma once

#include <pybind11/numpy.h>

#include <widrow/array.hpp>

#include <optional>

namespace widrow::bindings {

namespace py = pybind11;

/// Empty unless `object` is a plain ndarray of a native type that the core reads.
std::optional<View> try_view(py::handle object);
/// Anything else, sparse or not, goes through widrow._arrays first; `owner` keeps the result alive.
View view_of(py::handle object, py::handle name, py::object& owner);

py::array empty_array(DType dtype, const Shape& shape);
py::array to_numpy(Array array);

/// A dict of arrays as Inputs. None is left out.
class Arguments {
 public:
  explicit Arguments(const py::dict& arrays);
  [[nodiscard]] Inputs inputs() const { return {inputs_}; }

 private:
  std::vector<Input> inputs_;
  std::vector<py::object> owners_;
};

}  // namespace widrow::bindings
