#include "platform/memory.hpp"

#include <new>
#include <string>
#include <utility>

#include "platform/errors.hpp"
#include "platform/system.hpp"

namespace widrow::detail {
namespace {

constexpr std::align_val_t alignment{64};
/// Below this, asking the system costs more than the memory does.
constexpr double checked_from = 32e6;
/// A thread keeps at most this much scratch between calls.
constexpr std::size_t scratch_kept = std::size_t{32} << 20;

std::string in_units(double bytes) {
  const bool large = bytes >= 1e9;
  const double tenths = bytes / (large ? 1e8 : 1e5);
  return message(__builtin_round(tenths) / 10, large ? " GB" : " MB");
}

}  // namespace

void require_memory(double bytes, std::string_view what, std::string_view advice) {
  if (bytes < checked_from) return;
  const double free = os::free_memory();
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
  os::prefer_huge_pages(memory, count * size);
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
