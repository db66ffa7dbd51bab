// How a caller writes the two states of a binary unit.
#pragma once

#include <cstdint>

namespace widrow {

enum class Coding : std::uint8_t {
  binary,   ///< 0 and 1, or false and true.
  bipolar,  ///< -1 and +1.
};

}  // namespace widrow
