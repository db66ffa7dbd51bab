#include <dlfcn.h>
#include <sys/acl.h>
#include <unistd.h>

#include <thread>

#include "platform/systems/posix.hpp"

namespace widrow::detail::os {

std::size_t usable_processors() { return std::thread::hardware_concurrency(); }

// All of it, since macOS compresses other programs' memory to make room.
double free_memory() {
  return static_cast<double>(sysconf(_SC_PHYS_PAGES)) * static_cast<double>(sysconf(_SC_PAGESIZE));
}

void prefer_huge_pages(void* /*memory*/, std::size_t /*bytes*/) {}

// No thread can be held to one CPU here, so OpenBLAS starts its threads. They get no work.
void* open_without_threads(const char* path, int flags) { return dlopen(path, flags); }

void copy_access_list(const char* path, int descriptor) {
  acl_t list = acl_get_file(path, ACL_TYPE_EXTENDED);
  if (list == nullptr) list = acl_init(0);
  acl_set_fd_np(descriptor, list, ACL_TYPE_EXTENDED);
  acl_free(list);
}

void start_writing(std::FILE* /*file*/) {}

}  // namespace widrow::detail::os
