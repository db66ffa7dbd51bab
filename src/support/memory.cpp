#include "support/memory.hpp"

#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <limits>
#include <locale>
#include <new>
#include <optional>
#include <string>

#include "support/errors.hpp"

namespace widrow::detail {
namespace {

constexpr std::align_val_t alignment{64};
/// Below this, asking the system costs more than the memory does.
constexpr double checked_from = 32e6;
/// A thread keeps at most this much scratch between calls.
constexpr std::size_t scratch_kept = std::size_t{32} << 20;

/// The number that follows the word `key` in a file, or opens it if `key` is empty.
std::optional<double> number_in(const std::string& path, std::string_view key = {}) {
  std::ifstream file(path);
  file.imbue(std::locale::classic());
  for (std::string word; !key.empty() && file >> word && word != key;) {
  }
  double number = 0;
  return file >> number ? std::optional(number) : std::nullopt;
}

/// The room under the tightest memory limit of this process's control groups.
double room_in_container() {
  double room = std::numeric_limits<double>::infinity();
  std::ifstream groups("/proc/self/cgroup");
  for (std::string entry; std::getline(groups, entry);) {
    const bool unified = entry.starts_with("0::");
    if (!unified && entry.find(":memory:") == std::string::npos) continue;
    for (std::string group = entry.substr(entry.find(":/") + 1) + "/"; !group.empty();) {
      group.erase(std::min(group.rfind('/'), group.size() - 1));
      const std::string stem =
          message("/sys/fs/cgroup", unified ? "" : "/memory", group, "/memory.");
      if (const auto limit = number_in(stem + (unified ? "max" : "limit_in_bytes"))) {
        room = std::min(
            room, *limit - number_in(stem + "stat", unified ? "anon" : "total_rss").value_or(0));
      }
    }
  }
  return room;
}

double room() {
  const double physical = static_cast<double>(sysconf(_SC_PHYS_PAGES)) * getpagesize();
  const auto available = number_in("/proc/meminfo", "MemAvailable:");
  double room = std::min(available ? *available * 1024 : physical, room_in_container());
  for (const auto& [resource, key] : {std::pair{RLIMIT_AS, "VmSize:"}, {RLIMIT_DATA, "VmData:"}}) {
    rlimit limit{};
    if (getrlimit(resource, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) continue;
    const double used = number_in("/proc/self/status", key).value_or(0) * 1024;
    room = std::min(room, static_cast<double>(limit.rlim_cur) - used);
  }
  return std::max(room, 0.0);
}

std::string in_units(double bytes) {
  const bool large = bytes >= 1e9;
  const double tenths = bytes / (large ? 1e8 : 1e5);
  return message(__builtin_round(tenths) / 10, large ? " GB" : " MB");
}

}  // namespace

void require_memory(double bytes, std::string_view what, std::string_view advice) {
  if (bytes < checked_from) return;
  const double free = room();
  if (bytes <= free) return;
  fail(Failure::out_of_memory, what, " needs ", in_units(bytes), " of memory, and ", in_units(free),
       " is free", advice.empty() ? "" : "; ", advice);
}

void* allocate(std::size_t count, std::size_t size) {
  const double bytes = static_cast<double>(count) * static_cast<double>(size);
  require_memory(bytes, "one array of this job", "split the job or use a smaller model");
  void* memory = operator new(count * size, alignment, std::nothrow);
  if (memory == nullptr)
    fail(Failure::out_of_memory, "the system refused ", in_units(bytes), " of memory");
#ifdef MADV_HUGEPAGE
  // Huge pages spare a large array most of its page faults.
  constexpr std::size_t huge = std::size_t{2} << 20;
  if (count * size >= 2 * huge) {
    const std::size_t lead = -reinterpret_cast<std::uintptr_t>(memory) % huge;
    madvise(static_cast<char*>(memory) + lead, (count * size - lead) / huge * huge, MADV_HUGEPAGE);
  }
#endif
  return memory;
}

void release(void* memory) noexcept { operator delete(memory, alignment); }

/// One block for each take in progress, kept for the next take at that depth.
struct Scratch::Stack {
  struct Block {
    void* memory = nullptr;
    std::size_t bytes = 0;
  };
  std::vector<Block> blocks;
  std::size_t used = 0;
  std::size_t bytes = 0;

  Stack() = default;
  Stack(const Stack&) = delete;
  Stack& operator=(const Stack&) = delete;
  ~Stack() { trim(0); }

  void trim(std::size_t keep) {
    for (; blocks.size() > keep; blocks.pop_back()) {
      release(blocks.back().memory);
      bytes -= blocks.back().bytes;
    }
  }
};

Scratch::Scratch() {
  thread_local Stack stack;
  stack_ = &stack;
  mark_ = stack.used;
}

Scratch::~Scratch() {
  stack_->used = mark_;
  if (mark_ == 0 && stack_->bytes > scratch_kept) stack_->trim(0);
}

void* Scratch::take_bytes(std::size_t count, std::size_t size) {
  if (stack_->used == stack_->blocks.size()) stack_->blocks.emplace_back();
  Stack::Block& block = stack_->blocks[stack_->used];
  std::size_t bytes = 0;
  if (__builtin_mul_overflow(count, size, &bytes) || bytes > block.bytes ||
      block.memory == nullptr) {
    release(std::exchange(block.memory, nullptr));
    stack_->bytes -= std::exchange(block.bytes, 0);
    block = {allocate(count, size), bytes};
    stack_->bytes += bytes;
  }
  ++stack_->used;
  return block.memory;
}

}  // namespace widrow::detail
