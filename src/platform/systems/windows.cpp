#define NOMINMAX
#define WIN32_LEAN_AND_MEAN
#include <windows.h>
// The others need that one first.
#include <bcrypt.h>
#include <fcntl.h>
#include <io.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <system_error>
#include <vector>

#include "platform/system.hpp"

namespace widrow::detail::os {
namespace {

/// This library, which from then on stays loaded.
HMODULE pinned_module() {
  static const wchar_t anchor = 0;
  HMODULE self = nullptr;
  GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_PIN,
                     &anchor, &self);
  return self;
}

std::error_code last_error() { return {static_cast<int>(GetLastError()), std::system_category()}; }

/// Sets errno if a call of Windows's own has failed.
bool succeeded(bool done) {
  if (done) return true;
  const std::error_condition condition = last_error().default_error_condition();
  errno = condition.category() == std::generic_category() ? condition.value() : EIO;
  return false;
}

/// Empty if the file system keeps no access control lists.
std::vector<std::byte> security_of(const std::filesystem::path& path) {
  DWORD size = 0;
  GetFileSecurityW(path.c_str(), DACL_SECURITY_INFORMATION, nullptr, 0, &size);
  std::vector<std::byte> descriptor(size);
  if (GetFileSecurityW(path.c_str(), DACL_SECURITY_INFORMATION, descriptor.data(), size, &size) ==
      0)
    descriptor.clear();
  return descriptor;
}

}  // namespace

std::optional<std::uint64_t> entropy() {
  std::uint64_t bits = 0;
  const auto status = BCryptGenRandom(nullptr, reinterpret_cast<PUCHAR>(&bits), sizeof bits,
                                      BCRYPT_USE_SYSTEM_PREFERRED_RNG);
  return status >= 0 ? std::optional(bits) : std::nullopt;
}

// A mask covers one group of 64 processors, and is empty for a process that spans several.
std::size_t usable_processors() {
  DWORD_PTR allowed = 0;
  DWORD_PTR all = 0;
  GetProcessAffinityMask(GetCurrentProcess(), &allowed, &all);
  return allowed != 0 ? std::popcount(allowed) : GetActiveProcessorCount(ALL_PROCESSOR_GROUPS);
}

void start_workers(FunctionRef<void()> start) {
  pinned_module();
  start();
}

bool on_fork(void (* /*before*/)(), void (* /*in_parent*/)(), void (* /*in_child*/)()) noexcept {
  return true;
}

double free_memory() {
  MEMORYSTATUSEX status{};
  status.dwLength = sizeof status;
  GlobalMemoryStatusEx(&status);
  return static_cast<double>(std::min(status.ullAvailPhys, status.ullAvailPageFile));
}

bool address_space_is_capped() { return false; }

void prefer_huge_pages(void* /*memory*/, std::size_t /*bytes*/) {}

void* open_private_library(const char* name) {
  constexpr DWORD longest = 32768;
  std::wstring self(longest, L'\0');
  self.resize(GetModuleFileNameW(pinned_module(), self.data(), longest));
  return LoadLibraryW(std::filesystem::path(self).replace_filename(name).c_str());
}

void* symbol(void* library, const char* name) {
  return reinterpret_cast<void*>(GetProcAddress(static_cast<HMODULE>(library), name));
}

std::string loading_error() { return last_error().message(); }

std::FILE* open_to_read(const std::filesystem::path& path) { return _wfopen(path.c_str(), L"rbN"); }

bool may_write(const std::filesystem::path& path) {
  HANDLE file = CreateFileW(path.c_str(), GENERIC_WRITE,
                            FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE, nullptr,
                            OPEN_EXISTING, FILE_ATTRIBUTE_NORMAL, nullptr);
  return succeeded(file != INVALID_HANDLE_VALUE) && CloseHandle(file) != 0;
}

std::FILE* create(const std::filesystem::path& path, const std::filesystem::path* earlier) {
  auto descriptor = earlier != nullptr ? security_of(*earlier) : std::vector<std::byte>();
  SECURITY_ATTRIBUTES security{sizeof security, descriptor.empty() ? nullptr : descriptor.data(),
                               0};
  HANDLE file = CreateFileW(path.c_str(), GENERIC_WRITE, 0, &security, CREATE_NEW,
                            FILE_ATTRIBUTE_NORMAL, nullptr);
  if (!succeeded(file != INVALID_HANDLE_VALUE)) return nullptr;
  return _fdopen(_open_osfhandle(reinterpret_cast<std::intptr_t>(file), _O_WRONLY), "wb");
}

std::optional<std::uint64_t> size_of(std::FILE* file) {
  const std::int64_t size = _filelengthi64(_fileno(file));
  return size >= 0 ? std::optional<std::uint64_t>(size) : std::nullopt;
}

bool seek(std::FILE* file, std::uint64_t offset) {
  return _fseeki64(file, static_cast<std::int64_t>(offset), SEEK_SET) == 0;
}

void start_writing(std::FILE* /*file*/) {}

bool sync(std::FILE* file) { return _commit(_fileno(file)) == 0; }

bool replace(const std::filesystem::path& draft, const std::filesystem::path& target) {
  return succeeded(MoveFileExW(draft.c_str(), target.c_str(),
                               MOVEFILE_REPLACE_EXISTING | MOVEFILE_WRITE_THROUGH) != 0);
}

}  // namespace widrow::detail::os
