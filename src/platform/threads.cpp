#include "platform/threads.hpp"

#include <algorithm>
#include <charconv>
#include <condition_variable>
#include <cstdlib>
#include <cstring>
#include <exception>
#include <mutex>
#include <system_error>
#include <thread>

#include "platform/errors.hpp"
#include "platform/system.hpp"

namespace widrow::detail {
namespace {

using Clock = std::chrono::steady_clock;
using namespace std::chrono_literals;

#if defined(__x86_64__)
void relax() { __builtin_ia32_pause(); }
#else
void relax() { asm volatile("yield"); }
#endif

thread_local CallScope* current_scope = nullptr;

/// Waits actively for a moment, since sleeping and waking cost more than many a task.
template <class Done>
void spin_until(const Done& done) {
  for (const auto end = Clock::now() + 100us; !done() && Clock::now() < end;) relax();
}

}  // namespace

CallScope::CallScope(std::size_t threads, const std::function<bool()>& should_stop)
    : current_(&current_scope),
      outer_(std::exchange(*current_, this)),
      threads_(threads),
      should_stop_(&should_stop) {}

CallScope::~CallScope() { *current_ = outer_; }

void poll() {
  CallScope* scope = current_scope;
  if (scope == nullptr) return;
  bool stop = scope->abandoned_ != nullptr && scope->abandoned_->load(std::memory_order_relaxed);
  if (!stop && *scope->should_stop_) {
    const auto now = Clock::now();
    if (now < scope->next_poll_) return;
    // The first poll only starts the clock, so a short call never pays for the hook.
    const bool started = std::exchange(scope->next_poll_, now + 50ms) != Clock::time_point{};
    stop = started && (*scope->should_stop_)();
  }
  if (stop) fail(Failure::interrupted, "the call was interrupted");
}

std::size_t default_thread_count() {
  // The later numbers of a list are for nested levels, which widrow lacks.
  std::size_t count = 0;
  if (const char* text = std::getenv("OMP_NUM_THREADS")) {  // NOLINT(concurrency-mt-unsafe)
    std::from_chars(text + std::strspn(text, " \t\n\v\f\r"), text + std::strlen(text), count);
  }
  return count > 0 ? count : std::max<std::size_t>(os::usable_processors(), 1);
}

std::size_t thread_count() {
  CallScope* scope = current_scope;
  if (scope == nullptr) return 1;
  if (scope->threads_ == 0) scope->threads_ = default_thread_count();
  return scope->threads_;
}

/// Workers that start on first use and serve one job at a time. A pool is never destroyed: the
/// child of a fork, which has none of the threads, forgets it and starts its own.
class Pool {
 public:
  struct Job {
    FunctionRef<void(std::size_t)> body;
    std::size_t tasks;
    std::size_t seats;
    std::atomic<std::size_t> next{0};
    std::atomic<std::size_t> helpers{0};
    std::atomic<bool> abandoned{false};
    std::exception_ptr error{};
  };

  static Pool& instance() {
    static std::atomic<Pool*> pool{nullptr};
    Pool* found = pool.load();
    if (found != nullptr) return *found;
    os::on_fork(nullptr, nullptr, [] { pool.store(nullptr); });
    auto fresh = std::make_unique<Pool>();
    return pool.compare_exchange_strong(found, fresh.get()) ? *fresh.release() : *found;
  }

  /// False, with nothing done, while another host thread has the workers.
  bool run(Job& job) {
    if (taken_.exchange(true, std::memory_order_acquire)) return false;
    hire(job.seats);
    {
      const std::scoped_lock lock(mutex_);
      job_ = &job;
      ++generation_;
    }
    posted_.notify_all();
    CallScope& scope = *current_scope;
    const std::size_t threads = std::exchange(scope.threads_, 1);
    work(job, scope);
    await_helpers(job);
    scope.threads_ = threads;
    taken_.store(false, std::memory_order_release);
    if (job.error) std::rethrow_exception(job.error);
    return true;
  }

 private:
  void hire(std::size_t workers) noexcept {
    if (workers_ >= workers) return;
    os::start_workers([&] {
      try {
        for (; workers_ < workers; ++workers_) std::thread([this] { serve(); }).detach();
      } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): fewer threads, same bits
      }
    });
  }

  template <class Step>
  static void guarded(Job& job, const Step& step) noexcept {
    try {
      step();
    } catch (...) {
      if (!job.abandoned.exchange(true)) job.error = std::current_exception();
    }
  }

  static void work(Job& job, CallScope& scope) noexcept {
    scope.abandoned_ = &job.abandoned;
    guarded(job, [&] {
      for (std::size_t task = job.next++; task < job.tasks; task = job.next++) {
        poll();
        job.body(task);
      }
    });
    scope.abandoned_ = nullptr;
  }

  void await_helpers(Job& job) {
    const auto done = [&] { return job.helpers == 0; };
    spin_until(done);
    std::unique_lock lock(mutex_);
    job_ = nullptr;
    while (!finished_.wait_for(lock, 20ms, done)) {
      lock.unlock();
      if (!job.abandoned) guarded(job, poll);
      lock.lock();
    }
  }

  [[noreturn]] void serve() {
    const std::function<bool()> never;
    CallScope scope(1, never);
    for (std::uint64_t seen = 0;;) {
      const auto news = [&] { return generation_ != seen; };
      spin_until(news);
      std::unique_lock lock(mutex_);
      posted_.wait(lock, news);
      seen = generation_;
      Job* job = job_;
      if (job == nullptr || job->seats == 0) continue;
      --job->seats;
      ++job->helpers;
      lock.unlock();
      work(*job, scope);
      lock.lock();
      --job->helpers;
      lock.unlock();
      finished_.notify_one();
    }
  }

  std::atomic<bool> taken_{false};
  std::size_t workers_ = 0;
  std::mutex mutex_;
  std::condition_variable posted_;
  std::condition_variable finished_;
  std::atomic<std::uint64_t> generation_{0};
  Job* job_ = nullptr;
};

void parallel_for(std::size_t tasks, double work, FunctionRef<void(std::size_t)> body) {
  if (tasks == 1) return body(0);
  const bool large = work >= parallel_from;
  if (large && tasks > 1 && thread_count() > 1) {
    const auto worthwhile = static_cast<std::size_t>(std::min(1024.0, 2 * work / parallel_from));
    Pool::Job job{body, tasks, std::min({thread_count(), tasks, worthwhile}) - 1};
    if (Pool::instance().run(job)) return;
  }
  for (std::size_t task = 0; task < tasks; ++task) {
    if (large) poll();
    body(task);
  }
}

void parallel_ranges(std::size_t n, std::size_t grain, double work,
                     FunctionRef<void(std::size_t, std::size_t)> body) {
  parallel_for((n + grain - 1) / grain, work,
               [&](std::size_t task) { body(task * grain, std::min(n, (task + 1) * grain)); });
}

}  // namespace widrow::detail
