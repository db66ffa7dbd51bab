#include "platform/systems/posix.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>

namespace widrow::detail::os {
namespace {

/// Only root can give a file away, and some file systems know no owners at all.
void inherit(int file, const char* path) {
  struct stat earlier{};
  if (stat(path, &earlier) != 0) return;
  const bool same_group = fchown(file, earlier.st_uid, earlier.st_gid) == 0 ||
                          fchown(file, static_cast<uid_t>(-1), earlier.st_gid) == 0;
  copy_access_list(path, file);
  // Another group gets no more than everyone had.
  const mode_t withheld = same_group ? 0 : S_IRWXG & ~(earlier.st_mode << 3);
  fchmod(file, earlier.st_mode & ~withheld);
}

}  // namespace

std::optional<std::uint64_t> entropy() {
  std::uint64_t bits = 0;
  return getentropy(&bits, sizeof bits) == 0 ? std::optional(bits) : std::nullopt;
}

void start_workers(FunctionRef<void()> start) {
  sigset_t all;
  sigset_t host;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &host);
  start();
  pthread_sigmask(SIG_SETMASK, &host, nullptr);
}

bool on_fork(void (*before)(), void (*in_parent)(), void (*in_child)()) noexcept {
  return pthread_atfork(before, in_parent, in_child) == 0;
}

bool address_space_is_capped() {
  return std::ranges::any_of(std::array{RLIMIT_AS, RLIMIT_DATA}, [](auto resource) {
    rlimit limit{};
    return getrlimit(resource, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY;
  });
}

void* open_private_library(const char* name) {
  static const char anchor = 0;
  Dl_info self{};
  dladdr(&anchor, &self);
  return open_without_threads(std::filesystem::path(self.dli_fname).replace_filename(name).c_str(),
                              RTLD_LAZY | RTLD_LOCAL);
}

void* symbol(void* library, const char* name) { return dlsym(library, name); }

std::string loading_error() {
  const char* text = dlerror();  // NOLINT(concurrency-mt-unsafe): each thread has its own
  return text != nullptr ? text : "";
}

std::FILE* open_to_read(const std::filesystem::path& path) {
  return std::fopen(path.c_str(), "rbe");
}

bool may_write(const std::filesystem::path& path) {
  return faccessat(AT_FDCWD, path.c_str(), W_OK, AT_EACCESS) == 0;
}

std::FILE* create(const std::filesystem::path& path, const std::filesystem::path* earlier) {
  const int descriptor =
      open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, earlier != nullptr ? 0600 : 0666);
  if (descriptor < 0) return nullptr;
  if (earlier != nullptr) inherit(descriptor, earlier->c_str());
  std::FILE* file = fdopen(descriptor, "wb");
  if (file == nullptr) close(descriptor);
  return file;
}

std::optional<std::uint64_t> size_of(std::FILE* file) {
  struct stat status{};
  if (fstat(fileno(file), &status) != 0) return std::nullopt;
  return status.st_size;
}

bool seek(std::FILE* file, std::uint64_t offset) {
  return fseeko(file, static_cast<off_t>(offset), SEEK_SET) == 0;
}

bool sync(std::FILE* file) { return fsync(fileno(file)) == 0; }

// A folder that cannot be read, or whose file system has no such sync, is left as it is.
bool replace(const std::filesystem::path& draft, const std::filesystem::path& target) {
  if (std::rename(draft.c_str(), target.c_str()) != 0) return false;
  const int folder = open(target.parent_path().c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (folder < 0) return true;
  const bool synced = fsync(folder) == 0 || errno == EINVAL;
  close(folder);
  return synced;
}

}  // namespace widrow::detail::os
