// The arrays "initial_states" and "known", checked.
#pragma once

#include "models/boltzmann/couplings.hpp"
#include "platform/random.hpp"

namespace widrow::detail {

class Start {
 public:
  /// `count` is the value of the option `count_name`. If it was left out, the arrays' rows settle
  /// it, and failing those, `usual`.
  Start(const Couplings& couplings, const Inputs& arrays, std::optional<std::size_t> count,
        std::string_view count_name, std::size_t usual);

  [[nodiscard]] std::size_t count() const { return count_; }
  /// Both are null if the array was left out.
  [[nodiscard]] const std::int8_t* signs(std::size_t item) const {
    return signs_.empty() ? nullptr : signs_.data() + item * stride_;
  }
  [[nodiscard]] const std::int8_t* known(std::size_t item) const { return known_.row(item); }

 private:
  std::size_t count_;
  Buffer<std::int8_t> signs_;
  std::size_t stride_ = 0;
  Known known_;
};

/// The values of one state, from `signs` where they are not 0, and otherwise at random.
void draw_start(const std::int8_t* signs, std::size_t n, std::int8_t off, Stream& stream,
                std::int8_t* values);

/// The flags, or null if none is set.
inline const std::int8_t* if_any(const std::int8_t* flags, std::size_t n) {
  return flags != nullptr && std::find(flags, flags + n, 1) != flags + n ? flags : nullptr;
}

}  // namespace widrow::detail
