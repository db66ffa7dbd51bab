#include "io/files.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <system_error>

#include "support/errors.hpp"
#include "support/random.hpp"

namespace widrow::detail {
namespace {

struct Close {
  void operator()(std::FILE* file) const { static_cast<void>(std::fclose(file)); }
};
using File = std::unique_ptr<std::FILE, Close>;

[[noreturn]] void give_up(std::string_view verb, const std::string& path, int code) {
  throw Error(Failure::io,
              message("cannot ", verb, " \"", path, "\": ", std::generic_category().message(code)),
              code);
}

void expect_regular(std::string_view verb, const std::string& path, const struct stat& status) {
  if (!S_ISREG(status.st_mode)) give_up(verb, path, S_ISDIR(status.st_mode) ? EISDIR : EINVAL);
}

}  // namespace

Array read_file(const std::string& path) {
  if (path.find('\0') != std::string::npos) refuse("a path cannot hold a null character");
  const File file(std::fopen(path.c_str(), "rbe"));
  struct stat status{};
  if (!file || fstat(fileno(file.get()), &status) != 0) give_up("read", path, errno);
  expect_regular("read", path, status);
  Array bytes = Array::of<std::uint8_t>({static_cast<std::size_t>(status.st_size)});
  if (std::fread(bytes.data(), 1, bytes.size(), file.get()) != bytes.size())
    give_up("read", path, EIO);
  return bytes;
}

void write_file(const std::string& path, std::span<const std::byte> bytes) {
  if (path.find('\0') != std::string::npos) refuse("a path cannot hold a null character");
  std::error_code error;
  const std::filesystem::path target = std::filesystem::weakly_canonical(path, error);
  if (error) give_up("write", path, error.value());
  struct stat earlier{};
  const bool replacing = stat(target.c_str(), &earlier) == 0;
  if (replacing) expect_regular("write", path, earlier);

  const std::filesystem::path draft =
      target.parent_path() / message(".widrow-", fresh_seed(), ".tmp");
  const File file(std::fopen(draft.c_str(), "wbxe"));
  if (!file) give_up("write", path, errno);
  if (replacing) fchmod(fileno(file.get()), earlier.st_mode);
  if (std::fwrite(bytes.data(), 1, bytes.size(), file.get()) != bytes.size() ||
      std::fflush(file.get()) != 0 || fsync(fileno(file.get())) != 0 ||
      std::rename(draft.c_str(), target.c_str()) != 0) {
    const int code = errno;
    std::filesystem::remove(draft, error);
    give_up("write", path, code);
  }
}

}  // namespace widrow::detail
