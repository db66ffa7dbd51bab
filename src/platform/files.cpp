#include "platform/files.hpp"

#include <widrow/files.hpp>

#include <cerrno>
#include <system_error>

#include "platform/errors.hpp"
#include "platform/random.hpp"
#include "platform/system.hpp"

namespace widrow::detail {
namespace {

namespace fs = std::filesystem;

struct Close {
  void operator()(std::FILE* file) const { static_cast<void>(std::fclose(file)); }
};
using File = std::unique_ptr<std::FILE, Close>;

/// A path as the caller gave it, and what is being done to it.
class Target {
 public:
  Target(std::string_view verb, std::string_view name)
      : verb_(verb), name_(name), path_(std::u8string(name.begin(), name.end())) {
    if (name.find('\0') != std::string::npos) refuse("a path cannot hold a null character");
  }

  [[nodiscard]] const fs::path& path() const { return path_; }

  void expect(bool done) const {
    if (!done) give_up(errno);
  }
  [[noreturn]] void give_up(int code) const {
    throw Error(
        Failure::io,
        message("cannot ", verb_, " \"", name_, "\": ", std::generic_category().message(code)),
        code);
  }

  /// Those of the file, if there is one. Anything but a regular file is refused.
  [[nodiscard]] std::optional<fs::perms> permissions() const {
    std::error_code error;
    const fs::file_status status = fs::status(path_, error);
    if (status.type() == fs::file_type::not_found) return std::nullopt;
    if (error) give_up(error.default_error_condition().value());
    if (!fs::is_regular_file(status)) give_up(fs::is_directory(status) ? EISDIR : EINVAL);
    return status.permissions();
  }

  /// Where a chain of symbolic links ends, whether or not a file is there.
  [[nodiscard]] fs::path destination() const {
    constexpr int most_links = 40;  // as Linux allows
    fs::path end = fs::path(".") / path_;
    for (int links = 0; links <= most_links; ++links) {
      std::error_code no_link;
      const fs::path next = fs::read_symlink(end, no_link);
      if (no_link) return end;
      end = end.parent_path() / next;
    }
    give_up(ELOOP);
  }

 private:
  std::string_view verb_;
  std::string_view name_;
  fs::path path_;
};

void write_whole(const Target& target, const File& file, FunctionRef<void(Put)> contents) {
  target.expect(file != nullptr);
  std::size_t position = 0;
  contents([&](std::size_t offset, std::span<const std::byte> bytes) {
    target.expect(offset == position || os::seek(file.get(), offset));
    target.expect(std::fwrite(bytes.data(), 1, bytes.size(), file.get()) == bytes.size());
    position = offset + bytes.size();
    if (position >> 20 != offset >> 20) os::start_writing(file.get());
    // Nothing interrupts a sync, so none is left more than 32 MB to wait for.
    if (position >> 25 != offset >> 25) target.expect(os::sync(file.get()));
  });
  target.expect(std::fflush(file.get()) == 0 && os::sync(file.get()));
}

}  // namespace

Array read_file(const std::string& path) {
  const Target target("read", path);
  static_cast<void>(target.permissions());
  const File file(os::open_to_read(target.path()));
  const auto size = file ? os::size_of(file.get()) : std::nullopt;
  if (!size) target.give_up(errno);
  Array bytes = Array::of<std::uint8_t>({static_cast<std::size_t>(*size)});
  in_pieces(bytes.values<std::uint8_t>(), [&](std::span<std::uint8_t> piece) {
    if (std::fread(piece.data(), 1, piece.size(), file.get()) != piece.size()) target.give_up(EIO);
  });
  return bytes;
}

void write_file(const std::string& path, FunctionRef<void(Put)> contents) {
  const Target target("write", path);
  // A rename would replace any file in a writable folder. Root may write to anything, but in a
  // container everyone is root, and a file that nobody may write was meant to be kept.
  const std::optional<fs::perms> earlier = target.permissions();
  if (earlier && (*earlier & fs::perms{0222}) == fs::perms::none) target.give_up(EACCES);
  target.expect(!earlier || os::may_write(target.path()));

  const fs::path end = target.destination();
  const fs::path draft = end.parent_path() / message(".widrow-", fresh_seed(), ".tmp");
  try {
    write_whole(target, File(os::create(draft, earlier ? &end : nullptr)), contents);
    target.expect(os::replace(draft, end));
  } catch (...) {
    std::error_code gone;
    fs::remove(draft, gone);
    throw;
  }
}

}  // namespace widrow::detail

void widrow::write_file(const std::string& path, std::span<const std::byte> bytes) {
  detail::write_file(path, [&](detail::Put put) { put(0, bytes); });
}
