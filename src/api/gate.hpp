// Lets many readers or one writer at a model. It turns the others away rather than block them.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <thread>

namespace widrow::detail {

class Gate {
 public:
  /// Threads count themselves on different cache lines, so that readers do not slow each other.
  struct alignas(64) Readers {
    std::atomic<int> count{0};
  };

  /// Null if a writer is at work.
  Readers* enter() {
    static std::atomic<unsigned> threads{0};
    thread_local const unsigned own = threads++ % lines;
    Readers& readers = readers_[own];
    ++readers.count;
    if (state_ != State::closed) return &readers;
    leave(readers);
    return nullptr;
  }
  static void leave(Readers& readers) { readers.count.fetch_sub(1, std::memory_order_release); }

  /// False if anyone else is inside.
  bool close() {
    State expected = State::open;
    if (!state_.compare_exchange_strong(expected, State::closed)) return false;
    if (empty()) return true;
    open();
    return false;
  }
  void open() { state_.store(State::open, std::memory_order_release); }

  /// Lets readers in while a writer's callback runs, and waits for them to leave afterwards.
  class Pause {
   public:
    explicit Pause(Gate& gate) : gate_(&gate) { gate.state_ = State::paused; }
    ~Pause() {
      for (gate_->state_ = State::closed; !gate_->empty();) std::this_thread::yield();
    }
    Pause(const Pause&) = delete;
    Pause& operator=(const Pause&) = delete;

   private:
    Gate* gate_;
  };

 private:
  enum class State : std::uint8_t { open, closed, paused };
  static constexpr unsigned lines = 16;

  [[nodiscard]] bool empty() const {
    return std::ranges::all_of(readers_, [](const Readers& readers) { return readers.count == 0; });
  }

  std::array<Readers, lines> readers_;
  std::atomic<State> state_{State::open};
};

}  // namespace widrow::detail
