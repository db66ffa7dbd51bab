// Python's options as the JSON that the core reads. The core checks them.
#pragma once

#include <pybind11/pybind11.h>

#include <string>

namespace widrow::bindings {

/// Anything but None, numbers, text, lists, tuples and dicts goes through widrow._options first.
std::string to_json(pybind11::handle options);

}  // namespace widrow::bindings
