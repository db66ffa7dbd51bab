#include "runtime/gate.hpp"

#include <algorithm>

#include "platform/system.hpp"

namespace widrow::detail {
namespace {

/// The thread that made the latest fork.
std::thread::id survivor;
/// Not a mutex, since a fork must be able to clear it.
std::atomic_flag forgetting;

}  // namespace

const bool Gate::watching_forks_ = os::on_fork(nullptr, nullptr, [] {
  ++forks_;
  survivor = std::this_thread::get_id();
  forgetting.clear();
});

void Gate::forget_lost_threads() {
  while (forgetting.test_and_set()) std::this_thread::yield();
  if (seen_forks_ != forks_) {
    for (Readers& readers : readers_) readers.count = 0;
    if (state_ != State::open && writer_ != survivor) {
      // During a callback the model is whole.
      state_ = state_ == State::paused ? State::open : State::torn;
    }
    seen_forks_ = forks_;
  }
  forgetting.clear();
}

unsigned Gate::next_line() {
  static std::atomic<unsigned> threads{0};
  return threads++ % lines;
}

bool Gate::empty() const {
  return std::ranges::all_of(readers_, [](const Readers& readers) { return readers.count == 0; });
}

bool Gate::close() {
  catch_up();
  State expected = State::open;
  if (!state_.compare_exchange_strong(expected, State::closed)) return false;
  writer_ = std::this_thread::get_id();
  if (empty()) return true;
  open();
  return false;
}

Gate::Pause::~Pause() {
  gate_->catch_up();
  for (gate_->state_ = State::closed; !gate_->empty();) std::this_thread::yield();
}

}  // namespace widrow::detail
