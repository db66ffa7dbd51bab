#include <dlfcn.h>
#include <fcntl.h>
#include <linux/limits.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <thread>

#include "platform/control_groups.hpp"
#include "platform/systems/posix.hpp"

namespace widrow::detail::os {

std::size_t usable_processors() {
  // The quota is read once. No guarded static: a fork could leave its lock taken.
  static std::atomic<double> quota{0};
  if (quota == 0) quota = std::ceil(processors_in_container(""));
  cpu_set_t cpus;
  const double allowed = sched_getaffinity(0, sizeof cpus, &cpus) == 0
                             ? CPU_COUNT(&cpus)
                             : std::thread::hardware_concurrency();
  return static_cast<std::size_t>(std::min<double>(allowed, quota));
}

double free_memory() {
  const double physical = static_cast<double>(sysconf(_SC_PHYS_PAGES)) * getpagesize();
  const auto available = number_in("/proc/meminfo", "MemAvailable:");
  double room = std::min(available ? *available * 1024 : physical, room_in_container(""));
  for (const auto& [resource, key] : {std::pair{RLIMIT_AS, "VmSize:"}, {RLIMIT_DATA, "VmData:"}}) {
    rlimit limit{};
    if (getrlimit(resource, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) continue;
    const double used = number_in("/proc/self/status", key).value_or(0) * 1024;
    room = std::min(room, static_cast<double>(limit.rlim_cur) - used);
  }
  return std::max(room, 0.0);
}

void prefer_huge_pages(void* memory, std::size_t bytes) {
  constexpr std::size_t huge = std::size_t{2} << 20;
  if (bytes < 2 * huge) return;
  const std::size_t lead = -reinterpret_cast<std::uintptr_t>(memory) % huge;
  madvise(static_cast<char*>(memory) + lead, (bytes - lead) / huge * huge, MADV_HUGEPAGE);
}

// OpenBLAS starts a thread for each further CPU that the loading thread may run on, so that thread
// is held to one meanwhile.
void* open_without_threads(const char* path, int flags) {
  cpu_set_t allowed;
  cpu_set_t one;
  CPU_ZERO(&one);
  CPU_SET(sched_getcpu(), &one);
  const bool pinned = sched_getaffinity(0, sizeof allowed, &allowed) == 0 &&
                      sched_setaffinity(0, sizeof one, &one) == 0;
  void* library = dlopen(path, flags);
  if (pinned) sched_setaffinity(0, sizeof allowed, &allowed);
  return library;
}

void copy_access_list(const char* path, int descriptor) {
  constexpr const char* name = "system.posix_acl_access";
  std::string list(XATTR_SIZE_MAX, '\0');
  const ssize_t size = getxattr(path, name, list.data(), list.size());
  size > 0 ? fsetxattr(descriptor, name, list.data(), size, 0) : fremovexattr(descriptor, name);
}

void start_writing(std::FILE* file) { sync_file_range(fileno(file), 0, 0, SYNC_FILE_RANGE_WRITE); }

}  // namespace widrow::detail::os
