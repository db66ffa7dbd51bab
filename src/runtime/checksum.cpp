#include "runtime/checksum.hpp"

#include <algorithm>
#include <array>
#include <cstring>

namespace widrow::detail {
namespace {

constexpr std::size_t stride = 16;

/// tables[k][b] is the remainder of byte b followed by k zero bytes.
constexpr auto tables = [] {
  std::array<std::array<std::uint32_t, 256>, stride> all{};
  for (std::uint32_t byte = 0; byte < 256; ++byte) {
    std::uint32_t remainder = byte;
    for (auto& table : all) {
      for (int bit = 0; bit < 8; ++bit) remainder = remainder >> 1 ^ (remainder & 1) * 0xEDB88320;
      table[byte] = remainder;
    }
  }
  return all;
}();

std::uint32_t by_tables(std::span<const std::byte> bytes, std::uint32_t crc) {
  for (; bytes.size() >= stride; bytes = bytes.subspan(stride)) {
    std::uint32_t next = 0;
#pragma GCC unroll 16
    for (std::size_t i = stride; i-- > 0;) {
      const std::uint32_t carried = i < 4 ? crc >> (8 * i) & 255 : 0;
      next ^= tables[stride - 1 - i][std::to_integer<std::uint32_t>(bytes[i]) ^ carried];
    }
    crc = next;
  }
  for (const std::byte byte : bytes) {
    crc = crc >> 8 ^ tables[0][(std::to_integer<std::uint32_t>(byte) ^ crc) & 255];
  }
  return crc;
}

}  // namespace

// The polynomial divides x^300 + x^155 + x^117 + x^89 + 1, and so the same in x^64. Dividing by
// that first takes only exclusive ors of whole words, and leaves 300 of them for the tables.
std::uint32_t crc32(std::span<const std::byte> bytes, std::uint32_t before) {
  using Word = std::uint64_t;
  constexpr std::size_t degree = 300;
  constexpr std::size_t block = 1024;
  std::size_t words = bytes.size() / sizeof(Word);
  if (words < 2 * degree) return ~by_tables(bytes, ~before);
  std::array<Word, degree + block> window{};  // the quotient's latest words, then the next ones
  Word* const now = window.data() + degree;
  window[0] = ~before;  // it reaches the first word alone
  const auto reduced = [&](std::size_t i) {
    Word word = 0;
    std::memcpy(&word, bytes.data() + i * sizeof word, sizeof word);
    return word ^ window[i] ^ window[i + 89] ^ window[i + 117] ^ window[i + 155];
  };
  while (words > degree) {
    const std::size_t count = std::min(block, words - degree);
    for (std::size_t i = 0; i < count; ++i) now[i] = reduced(i);
    std::copy_n(window.begin() + count, degree, window.begin());
    bytes = bytes.subspan(count * sizeof(Word));
    words -= count;
  }
  std::fill_n(now, degree, 0);
  for (std::size_t i = 0; i < degree; ++i) window[i] = reduced(i);
  const std::uint32_t crc = by_tables(std::as_bytes(std::span(window).first(degree)), 0);
  return ~by_tables(bytes.subspan(degree * sizeof(Word)), crc);
}

}  // namespace widrow::detail
