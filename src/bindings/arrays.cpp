#include "bindings/arrays.hpp"

#include <algorithm>

namespace widrow::bindings {
namespace {

using Numpy = py::detail::npy_api;

/// NumPy's type numbers, in the order of DType.
constexpr std::array<int, 8> type_numbers{Numpy::NPY_FLOAT_,  Numpy::NPY_DOUBLE_, Numpy::NPY_INT8_,
                                          Numpy::NPY_UINT8_,  Numpy::NPY_INT32_,  Numpy::NPY_INT64_,
                                          Numpy::NPY_UINT64_, Numpy::NPY_BOOL_};

/// Straight through NumPy's C interface, since py::array's constructors allocate two vectors.
py::array make_array(DType dtype, const Shape& shape, void* data) {
  std::array<Py_intptr_t, Shape::max_rank> extents{};
  std::ranges::copy(shape, extents.begin());
  const Numpy& numpy = Numpy::get();
  PyObject* array = numpy.PyArray_NewFromDescr_(
      numpy.PyArray_Type_,
      numpy.PyArray_DescrFromType_(type_numbers.at(static_cast<std::size_t>(dtype))),
      static_cast<int>(shape.rank()), extents.data(), nullptr, data,
      data != nullptr ? Numpy::NPY_ARRAY_WRITEABLE_ : 0, nullptr);
  if (array == nullptr) throw py::error_already_set();
  return py::reinterpret_steal<py::array>(array);
}

}  // namespace

std::optional<View> try_view(py::handle object) {
  if (Py_TYPE(object.ptr()) != Numpy::get().PyArray_Type_) return std::nullopt;
  const auto array = py::reinterpret_borrow<py::array>(object);
  const py::dtype type = array.dtype();
  const auto* found = std::ranges::find(type_numbers, type.normalized_num());
  if (found == type_numbers.end() || type.byteorder() == '>') return std::nullopt;
  Shape shape;
  View::Strides strides{};
  for (py::ssize_t axis = 0; axis < array.ndim(); ++axis) {
    shape.append(array.shape()[axis]);
    strides.at(axis) = array.strides()[axis];
  }
  return View(array.data(), static_cast<DType>(found - type_numbers.begin()), shape, strides);
}

View view_of(py::handle object, py::handle name, py::object& owner) {
  owner = py::reinterpret_borrow<py::object>(object);
  if (const auto view = try_view(owner)) return *view;
  const py::module_ arrays = py::module_::import("widrow._arrays");
  if (py::hasattr(object, "tocsr") && py::len(object.attr("shape")) == 2) {
    const py::tuple parts = arrays.attr("compressed_rows")(object, name);
    owner = parts;
    const auto part = [&](int k) { return try_view(parts[k]).value_or(View()); };
    return View::compressed(part(0), part(1), part(2), parts[3].cast<std::size_t>(),
                            name.cast<std::string>());
  }
  owner = arrays.attr("as_array")(object, name);
  return try_view(owner).value();  // NOLINT(bugprone-unchecked-optional-access)
}

py::array empty_array(DType dtype, const Shape& shape) { return make_array(dtype, shape, nullptr); }

py::array to_numpy(Array array) {
  // Copying a small array costs less than the capsule that would keep it alive.
  if (const std::size_t bytes = array.size() * size_of(array.dtype()); bytes <= 1024) {
    py::array copy = empty_array(array.dtype(), array.shape());
    std::copy_n(static_cast<const char*>(array.data()), bytes,
                static_cast<char*>(copy.mutable_data()));
    return copy;
  }
  auto owned = std::make_unique<Array>(std::move(array));
  py::array result = make_array(owned->dtype(), owned->shape(), owned->data());
  py::capsule owner(owned.get(), [](void* held) { delete static_cast<Array*>(held); });
  static_cast<void>(owned.release());  // NOLINT(bugprone-unused-return-value)
  Numpy::get().PyArray_SetBaseObject_(result.ptr(), owner.release().ptr());
  return result;
}

Arguments::Arguments(const py::dict& arrays) {
  inputs_.reserve(arrays.size());
  owners_.reserve(arrays.size());
  for (const auto& [name, value] : arrays) {
    if (value.is_none()) continue;
    inputs_.push_back(
        {name.cast<std::string_view>(), view_of(value, name, owners_.emplace_back())});
  }
}

}  // namespace widrow::bindings
