// Replaces the program's operator new, through which the library takes all its memory. On Windows
// a DLL keeps its own, so there nothing is counted.
#include <cstdlib>
#include <new>

using std::size_t;

namespace {

thread_local size_t count = 0;

}  // namespace

size_t allocations_of_this_thread() { return count; }

#ifndef _WIN32
namespace {

void* counted(size_t size, std::align_val_t alignment = std::align_val_t{16}) {
  ++count;
  void* memory = nullptr;
  return posix_memalign(&memory, static_cast<size_t>(alignment), size) == 0 ? memory : nullptr;
}

}  // namespace

void* operator new(size_t size) { return counted(size); }
void* operator new(size_t size, std::align_val_t alignment) { return counted(size, alignment); }
void* operator new(size_t size, const std::nothrow_t&) noexcept { return counted(size); }
void* operator new(size_t size, std::align_val_t alignment, const std::nothrow_t&) noexcept {
  return counted(size, alignment);
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t) noexcept { std::free(memory); }
void operator delete(void* memory, std::align_val_t) noexcept { std::free(memory); }
void operator delete(void* memory, size_t, std::align_val_t) noexcept { std::free(memory); }
#endif
