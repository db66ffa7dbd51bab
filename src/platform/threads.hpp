// The setting of one call into the library, and the threads that share its work.
#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>

#include "platform/float_mode.hpp"
#include "platform/function_ref.hpp"

namespace widrow::detail {

/// While it lives, the thread is in the standard floating-point mode, and can poll and share work.
class CallScope {
 public:
  /// `threads` is 0 for the default. `should_stop` may be empty.
  CallScope(std::size_t threads, const std::function<bool()>& should_stop);
  ~CallScope();
  CallScope(const CallScope&) = delete;
  CallScope& operator=(const CallScope&) = delete;

 private:
  friend void poll();
  friend std::size_t thread_count();
  friend class Pool;

  CallScope** current_;
  CallScope* outer_;
  std::size_t threads_;
  const std::function<bool()>* should_stop_;
  const std::atomic<bool>* abandoned_ = nullptr;
  std::chrono::steady_clock::time_point next_poll_;
  StandardFloatMode mode_;
};

/// Throws Failure::interrupted if the call should stop. Any thread of the call may use it, and
/// should every 50 ms at least, where the model is valid. It costs about 30 ns.
void poll();

/// The first number of OMP_NUM_THREADS, or else the processors that the process can keep busy.
std::size_t default_thread_count();
/// The threads this call may use. No result may depend on it.
std::size_t thread_count();

/// Work is counted in vectorised multiply-adds, about 30 a nanosecond. Less than this is not
/// worth waking a thread for.
constexpr double parallel_from = 3e6;

/// Runs body(0) ... body(tasks - 1) in any order and rethrows what they throw. `work` is that of
/// all tasks together. Small jobs and nested ones run on the calling thread.
void parallel_for(std::size_t tasks, double work, FunctionRef<void(std::size_t)> body);

/// parallel_for over [0, n) in ranges [begin, end) of `grain`.
void parallel_ranges(std::size_t n, std::size_t grain, double work,
                     FunctionRef<void(std::size_t, std::size_t)> body);

}  // namespace widrow::detail
