#include "platform/errors.hpp"

#include <cmath>
#include <locale>
#include <sstream>

namespace widrow::detail {

Piece::Piece(double number) {
  std::ostringstream digits;
  digits.imbue(std::locale::classic());
  digits << number;
  text_ = std::isnan(number) ? "NaN" : digits.str();
}

Piece::Piece(const Shape& shape) : text_("(") {
  for (std::size_t axis = 0; axis < shape.rank(); ++axis) {
    text_ += (axis > 0 ? ", " : "") + std::to_string(shape[axis]);
  }
  text_ += shape.rank() == 1 ? ",)" : ")";
}

std::string concatenate(std::initializer_list<Piece> pieces) {
  std::string text;
  for (const Piece& piece : pieces) text += piece.text();
  return text;
}

std::string quoted_list(std::span<const std::string_view> names) {
  std::string text;
  for (const std::string_view name : names)
    text += message(text.empty() ? "\"" : ", \"", name, "\"");
  return text;
}

}  // namespace widrow::detail
