// What the solver's methods share: states as signs, and one round's stream and count of work.
#pragma once

#include <chrono>

#include "platform/pace.hpp"
#include "platform/random.hpp"

namespace widrow::detail {

/// +1 for each unit that is on, and -1 for each that is off.
using Signs = Buffer<std::int8_t>;

struct Candidate {
  Signs signs;
  double energy = 0;
};
using Candidates = std::vector<Candidate>;

template <class State>
const State& best_of(const std::vector<State>& states) {
  return *std::ranges::min_element(states, {}, &State::energy);
}

/// Orders by energy, with ties in their present order, and keeps at most so many.
template <class State>
void keep_best(std::vector<State>& states, std::size_t count) {
  std::ranges::stable_sort(states, {}, &State::energy);
  states.resize(std::min(count, states.size()));
}

/// The only use of the clock: it discards rounds, and never changes one.
class Deadline {
 public:
  struct Passed : std::exception {};

  explicit Deadline(std::optional<double> seconds) : seconds_(seconds) {}

  void check() const {
    if (seconds_ && std::chrono::duration<double>(Clock::now() - start_).count() >= *seconds_)
      throw Passed();
  }

 private:
  using Clock = std::chrono::steady_clock;

  std::optional<double> seconds_;
  Clock::time_point start_ = Clock::now();
};

/// One round. Its work is counted by formula, in about the nanoseconds of an AVX2 core, so that
/// every machine counts the same.
class Task {
 public:
  Task(Stream own, const Deadline& deadline) : stream(own), deadline_(&deadline) {}

  /// Throws if the run should stop.
  void spend(double nanoseconds) {
    work_ += nanoseconds;
    if (work_ < next_check_) return;
    next_check_ = work_ + 1e5;
    deadline_->check();
    Pace::step();
  }
  [[nodiscard]] double work() const { return work_; }

  /// Uniform on 0 ... n - 1.
  std::uint32_t below(std::size_t n) { return stream.below(static_cast<std::uint32_t>(n)); }

  Stream stream;

 private:
  const Deadline* deadline_;
  double work_ = 0;
  double next_check_ = 0;
};

}  // namespace widrow::detail
