#include "models/boltzmann/start.hpp"

namespace widrow::detail {

Start::Start(const Couplings& couplings, const Inputs& arrays, std::optional<std::size_t> count,
             std::string_view count_name, std::size_t usual)
    : count_(count.value_or(usual)) {
  const View& states = arrays.find("initial_states");
  const View& known = arrays.find("known");
  if (!states) {
    if (known) refuse("known needs initial_states, which give the clamped units their values");
    return;
  }
  const std::size_t units = couplings.units();
  const auto rows_of = [](const View& view) { return view.rank() == 2 ? view.rows() : 1; };
  const std::size_t rows = rows_of(states) == 1 ? rows_of(known) : rows_of(states);
  if (!count && rows > 1) count_ = rows;
  View matrix = as_rows(states);
  if (matrix.shape() != Shape{1, units} && matrix.shape() != Shape{count_, units}) {
    refuse("initial_states must have shape ", Shape{units}, ", or ", Shape{count_, units}, " for ",
           count_name, "=", count_, "; got ", states.shape());
  }
  known_ = Known(known, count_, units);
  if (matrix.rows() < rows)
    matrix = {matrix.data(), matrix.dtype(), {rows, units}, {0, matrix.strides()[1]}};
  signs_ = signs_of(matrix, "initial_states", couplings.coding, known_);
  stride_ = rows > 1 ? units : 0;
}

void draw_start(const std::int8_t* signs, std::size_t n, std::int8_t off, Stream& stream,
                std::int8_t* values) {
  const bool draws = std::find(signs, signs + n, 0) != signs + n;
  for (std::uint32_t i = 0, bits = 0; i < n; ++i, bits >>= 1) {
    if (draws && i % 32 == 0) bits = stream.word();
    values[i] = (signs[i] != 0 ? signs[i] > 0 : (bits & 1) != 0) ? std::int8_t{1} : off;
  }
}

}  // namespace widrow::detail
