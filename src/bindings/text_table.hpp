// A table of numbers under a header, from the text of a problem file.
#pragma once

#include <pybind11/pybind11.h>

#include <string_view>

namespace widrow::bindings {

/// Skips blank lines, those that begin with "c", and whatever follows "#", "%" or "//". Returns the
/// first line left; the numbers (rows, columns) on the lines after it; the line at which they stop,
/// or "" for the end; and the place of each of those lines in the text, from 1.
pybind11::tuple read_table(std::string_view text, std::size_t columns);

}  // namespace widrow::bindings
