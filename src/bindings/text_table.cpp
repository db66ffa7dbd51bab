#include "bindings/text_table.hpp"

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <string>
#include <vector>

#include "bindings/arrays.hpp"

namespace widrow::bindings {
namespace {

bool is_blank(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }

void skip_blanks(std::string_view& text) {
  while (!text.empty() && is_blank(text.front())) text.remove_prefix(1);
}

/// Takes a line off `text`, and returns it without its indentation and its comment.
std::string_view take_line(std::string_view& text) {
  std::string_view line = text.substr(0, text.find('\n'));
  text.remove_prefix(std::min(text.size(), line.size() + 1));
  skip_blanks(line);
  if (line.starts_with('c') || line.starts_with('C')) return {};
  std::size_t end = 0;
  while (end < line.size() && line[end] != '#' && line[end] != '%' &&
         (line[end] != '/' || !line.substr(end).starts_with("//"))) {
    ++end;
  }
  return line.substr(0, end);
}

/// Takes a word off `line`. False unless it is a number.
bool take_number(std::string_view& line, double& value) {
  const std::string_view word(line.begin(), std::ranges::find_if(line, is_blank));
  line.remove_prefix(word.size());
  skip_blanks(line);
  // Most are whole, which Python's own reader takes ten times as long over.
  std::int32_t whole = 0;
  if (const auto read = std::from_chars(word.data(), word.data() + word.size(), whole);
      read.ec == std::errc() && read.ptr == word.data() + word.size()) {
    value = whole;
    return true;
  }
  const std::string ended(word);
  char* stop = nullptr;
  value = PyOS_string_to_double(ended.c_str(), &stop, nullptr);
  if (stop == ended.c_str()) PyErr_Clear();
  return !word.empty() && stop == ended.c_str() + ended.size();
}

}  // namespace

py::tuple read_table(std::string_view text, std::size_t columns) {
  std::string_view header;
  std::string_view faulty;
  std::vector<double> numbers;
  std::vector<std::int64_t> places;
  std::vector<double> row(columns);
  for (std::int64_t place = 1; !text.empty() && faulty.empty(); ++place) {
    if (place % 65536 == 0 && PyErr_CheckSignals() != 0) throw py::error_already_set();
    const std::string_view line = take_line(text);
    if (line.empty()) continue;
    places.push_back(place);
    std::string_view rest = line;
    if (header.empty()) {
      header = line;
    } else if (std::ranges::all_of(row, [&](double& x) { return take_number(rest, x); }) &&
               rest.empty()) {
      numbers.insert(numbers.end(), row.begin(), row.end());
    } else {
      faulty = line;
    }
  }
  const auto array = [](const auto& values, DType dtype, const Shape& shape) {
    py::array copy = empty_array(dtype, shape);
    using T = typename std::remove_reference_t<decltype(values)>::value_type;
    std::ranges::copy(values, static_cast<T*>(copy.mutable_data()));
    return copy;
  };
  return py::make_tuple(header, array(numbers, DType::f64, {numbers.size() / columns, columns}),
                        faulty, array(places, DType::i64, {places.size()}));
}

}  // namespace widrow::bindings
