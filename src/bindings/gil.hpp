// Letting go of the GIL while the core works, and taking it back for a hook.
//
// Once the interpreter is shutting down, Python ends a daemon thread that asks for the GIL by
// unwinding its stack, and that aborts the process at the first C++ destructor or noexcept
// function. Such a thread sleeps here instead until the process ends, as it does in Python 3.14.
#pragma once

#include <pybind11/pybind11.h>

#include <chrono>
#include <thread>

namespace widrow::bindings {

[[noreturn]] inline void sleep_until_exit() {
  for (;;) std::this_thread::sleep_for(std::chrono::hours(1));
}

/// The thread is without the GIL while this lives.
class NoGil {
 public:
  NoGil() { let_go(); }
  ~NoGil() { take_back(); }
  NoGil(const NoGil&) = delete;
  NoGil& operator=(const NoGil&) = delete;

  /// Runs a hook with the GIL, on a thread that has a NoGil.
  template <class Hook>
  static bool suspend_for(const Hook& hook) {
    take_back();
    try {
      const bool stop = hook();
      let_go();
      return stop;
    } catch (const std::exception&) {
      let_go();
      throw;
    } catch (...) {
      sleep_until_exit();
    }
  }

 private:
  static void let_go() { thread_ = PyEval_SaveThread(); }
  static void take_back() noexcept {
    try {
      PyEval_RestoreThread(thread_);
    } catch (...) {
      sleep_until_exit();
    }
  }

  static inline thread_local PyThreadState* thread_ = nullptr;
};

}  // namespace widrow::bindings
