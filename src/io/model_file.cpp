#include "io/model_file.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

#include "io/checksum.hpp"
#include "support/errors.hpp"
#include "support/json.hpp"
#include "support/memory.hpp"

namespace widrow::detail {
namespace {

static_assert(std::endian::native == std::endian::little, "the file's numbers are little-endian");

constexpr std::string_view format_version = "1";
constexpr std::string_view metadata_key = "__metadata__";
constexpr std::string_view checksum_key = R"("checksum":")";
constexpr std::size_t checksum_digits = 8;
constexpr std::size_t length_bytes = sizeof(std::uint64_t);
constexpr std::array<std::string_view, 8> dtype_names{"F32", "F64", "I8",  "U8",
                                                      "I32", "I64", "U64", "BOOL"};

void expect(bool condition, std::string_view complaint) {
  if (!condition) fail(Failure::bad_file, "this is not a whole widrow model file: ", complaint);
}

template <class T>
T expect_value(std::optional<T> value) {
  expect(value.has_value(), "its header is malformed");
  return *value;  // NOLINT(bugprone-unchecked-optional-access)
}

/// The CRC-32 of all bytes but the checksum's own digits, which stand at `at`.
std::string checksum(std::span<const std::byte> bytes, std::size_t at) {
  const std::uint32_t crc = crc32(bytes.subspan(at + checksum_digits), crc32(bytes.first(at)));
  std::string digits;
  for (int shift = 28; shift >= 0; shift -= 4) digits += "0123456789abcdef"[crc >> shift & 15];
  return digits;
}

std::size_t bytes_of(const View& view) { return view.shape().size() * size_of(view.dtype()); }

View decode_array(Node entry, std::span<const std::byte> data) {
  const auto* dtype =
      std::ranges::find(dtype_names, expect_value(expect_value(entry.find("dtype")).string()));
  const std::vector<Node> extents = expect_value(entry.find("shape")).items();
  const std::vector<Node> offsets = expect_value(entry.find("data_offsets")).items();
  expect(dtype != dtype_names.end() && extents.size() <= Shape::max_rank && offsets.size() == 2,
         "its header is malformed");
  const auto type = static_cast<DType>(dtype - dtype_names.begin());
  const std::size_t begin = expect_value(offsets[0].integer());
  const std::size_t end = expect_value(offsets[1].integer());
  Shape shape;
  auto bytes = static_cast<double>(size_of(type));
  for (const Node node : extents) {
    const std::size_t extent = expect_value(node.integer());
    expect(extent >> 32 == 0, "an array is too long");
    shape.append(extent);
    bytes *= static_cast<double>(extent);
  }
  expect(begin <= end && end <= data.size() && static_cast<double>(end - begin) == bytes,
         "an array does not fit its place");
  return {data.data() + begin, type, shape};
}

}  // namespace

std::vector<std::byte> encode(const ModelFile& file) {
  // Wide types first, so that every array is aligned.
  auto arrays = file.arrays;
  std::ranges::stable_sort(arrays, std::greater{},
                           [](const auto& a) { return size_of(a.second.dtype()); });

  const Json document;
  const Node metadata = document.root().member(metadata_key);
  metadata.member("checksum").set_string(std::string(checksum_digits, '0'));
  metadata.member("format_version").set_string(format_version);
  metadata.member("model").set_string(file.kind);
  metadata.member("notes").set_string(file.notes);
  metadata.member("options").set_string(file.options);
  std::size_t size = 0;
  for (const auto& [name, view] : arrays) {
    const Node entry = document.root().member(name);
    entry.member("dtype").set_string(dtype_names.at(static_cast<std::size_t>(view.dtype())));
    entry.member("shape").set_list();
    for (const std::size_t extent : view.shape())
      entry.member("shape").append().set_integer(extent);
    entry.member("data_offsets").append().set_integer(size);
    entry.member("data_offsets").append().set_integer(size += bytes_of(view));
  }
  std::string header = document.text();
  header.resize(round_up(header.size(), length_bytes), ' ');
  require_memory(static_cast<double>(size), "saving this model");

  std::vector<std::byte> bytes(length_bytes + header.size() + size);
  std::byte* end = bytes.data();
  const auto append = [&](const void* data, std::size_t count) {
    end = std::copy_n(static_cast<const std::byte*>(data), count, end);
  };
  const std::uint64_t length = header.size();
  append(&length, length_bytes);
  append(header.data(), header.size());
  for (const auto& [name, view] : arrays) {
    append(view.contiguous() ? view.data() : Array(view).data(), bytes_of(view));
  }
  const std::size_t at = length_bytes + header.find(checksum_key) + checksum_key.size();
  std::memcpy(&bytes[at], checksum(bytes, at).data(), checksum_digits);
  return bytes;
}

ModelFile decode(std::span<const std::byte> bytes) {
  expect(bytes.size() >= length_bytes, "it is too short");
  std::uint64_t length = 0;
  std::memcpy(&length, bytes.data(), length_bytes);
  expect(length <= bytes.size() - length_bytes, "it ends inside its header");
  const std::string_view header(reinterpret_cast<const char*>(bytes.data()) + length_bytes, length);
  const std::size_t key = header.find(checksum_key);
  expect(key != std::string_view::npos && key + checksum_key.size() + checksum_digits <= length,
         "it has no checksum");
  const std::size_t at = key + checksum_key.size();
  expect(header.substr(at, checksum_digits) == checksum(bytes, length_bytes + at),
         "its checksum is wrong, so it is damaged or cut short");

  const Json document(header, "the header");
  const Node metadata = expect_value(document.root().find(metadata_key));
  const auto text = [&](std::string_view name) {
    return std::string(expect_value(expect_value(metadata.find(name)).string()));
  };
  if (text("format_version") != format_version) {
    fail(Failure::bad_file, "this model file has format version ", text("format_version"),
         "; this widrow reads version ", format_version, ", so a newer release is needed");
  }
  ModelFile file{text("model"), text("options"), text("notes"), {}};
  const auto data = bytes.subspan(length_bytes + length);
  std::size_t size = 0;
  for (const std::string_view name : document.root().keys()) {
    if (name == metadata_key) continue;
    file.arrays.emplace_back(name, decode_array(expect_value(document.root().find(name)), data));
    size += bytes_of(file.arrays.back().second);
  }
  expect(size == data.size(), "its arrays do not add up to its size");
  return file;
}

}  // namespace widrow::detail
