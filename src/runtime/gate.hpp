// Lets many readers or one writer at a model. It turns the others away rather than block them.
//
// The child of a fork has only the thread that forked, so there a gate forgets the others.
#pragma once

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
  struct Ticket {
    Readers* readers;  ///< Null if a writer is at work.
    unsigned forks;
  };

  Ticket enter() {
    thread_local unsigned known = lines;  // a constant, so that one look-up finds it
    unsigned own = known;
    if (own == lines) [[unlikely]]
      own = known = next_line();
    const Ticket ticket{&readers_[own], catch_up()};
    ++ticket.readers->count;
    if (state_ <= State::paused) return ticket;
    leave(ticket);
    return {};
  }
  static void leave(const Ticket& ticket) {
    if (ticket.forks == forks_) ticket.readers->count.fetch_sub(1, std::memory_order_release);
  }

  /// False if anyone else is inside.
  bool close();
  void open() { state_.store(State::open, std::memory_order_release); }
  /// Whether a fork caught another thread writing. Then nobody is let in again.
  [[nodiscard]] bool torn() {
    catch_up();
    return state_ == State::torn;
  }

  /// Lets readers in while a writer's callback runs, and waits for them to leave afterwards.
  class Pause {
   public:
    explicit Pause(Gate& gate) : gate_(&gate) { gate.state_ = State::paused; }
    ~Pause();
    Pause(const Pause&) = delete;
    Pause& operator=(const Pause&) = delete;

   private:
    Gate* gate_;
  };

 private:
  enum class State : std::uint8_t { open, paused, closed, torn };
  static constexpr unsigned lines = 16;

  unsigned catch_up() {
    if (seen_forks_.load(std::memory_order_acquire) != forks_) forget_lost_threads();
    return forks_;
  }
  [[gnu::cold]] void forget_lost_threads();
  [[gnu::cold]] static unsigned next_line();
  [[nodiscard]] bool empty() const;

  /// The forks between the first process and this one. It changes only while there is one thread.
  static inline unsigned forks_ = 0;
  static const bool watching_forks_;

  std::array<Readers, lines> readers_;
  std::atomic<State> state_{State::open};
  std::atomic<unsigned> seen_forks_{forks_};
  std::thread::id writer_;
};

}  // namespace widrow::detail
