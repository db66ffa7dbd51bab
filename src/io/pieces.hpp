// Files go by in pieces, which stay in the cache and leave moments to look for Ctrl-C.
#pragma once

#include <algorithm>
#include <span>

#include "support/function_ref.hpp"
#include "support/threads.hpp"

namespace widrow::detail {

constexpr std::size_t piece_bytes = std::size_t{256} << 10;

/// Takes bytes that belong at an offset: the end of those so far, or earlier to replace some.
using Put = FunctionRef<void(std::size_t, std::span<const std::byte>)>;

template <class T, class Body>
void in_pieces(std::span<T> values, const Body& body) {
  constexpr std::size_t step = piece_bytes / sizeof(T);
  for (std::size_t at = 0; at < values.size(); at += step) {
    poll();
    body(values.subspan(at, std::min(step, values.size() - at)));
  }
}

}  // namespace widrow::detail
