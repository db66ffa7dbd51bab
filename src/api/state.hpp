// What a Model holds, and the guards around each call into it.
#pragma once

#include <widrow/model.hpp>

#include <atomic>

#include "models/common/impl.hpp"
#include "support/threads.hpp"

namespace widrow {

inline const Hooks no_hooks;

struct Model::State {
  /// A configured, unfitted model of each precision, made when first needed and shared by copies.
  struct Blanks {
    std::array<std::atomic<const detail::Impl*>, 2> models{};

    Blanks() = default;
    Blanks(const Blanks&) = delete;
    Blanks& operator=(const Blanks&) = delete;
    ~Blanks() {
      for (const auto& model : models) delete model.load();
    }
  };

  /// Everything that a copy or a file carries.
  struct Contents {
    const detail::Kind* kind = nullptr;
    std::string options;
    std::string notes;
    DType dtype = DType::f64;
    /// Taken from `options`.
    std::size_t threads = 0;
    std::optional<std::uint64_t> random_state;
    std::shared_ptr<Blanks> blanks;
  };

  Contents contents;
  std::unique_ptr<detail::Impl> impl;
  /// The number of readers, or -1 for a writer. It has its own cache line, since readers write it.
  alignas(64) mutable std::atomic<int> users{0};

  class Reading;
  class Writing;

  void adopt_options(std::string options);
  /// A configured, unfitted model of this kind.
  [[nodiscard]] std::unique_ptr<detail::Impl> make(DType dtype) const;
  [[nodiscard]] const detail::Impl& fitted() const {
    if (!impl || !impl->fitted) refuse_unfitted();
    return *impl;
  }
  /// Runs `fill` on a fresh model. If it throws before that model is fitted, the old one stays.
  void restart(const View& first, detail::FunctionRef<void()> fill);
  void train(const Inputs& data, std::optional<std::size_t> epochs, const Hooks& hooks);
  void persist(detail::Archive& archive);
  template <class T>
  void predict(const View& x, std::span<T> y, const Hooks& hooks) const;

  [[noreturn]] void refuse_unfitted() const;
  [[noreturn]] void refuse_busy() const;
};

class Model::State::Reading {
 public:
  explicit Reading(const State& state) : state_(&state) {
    int readers = state.users.load(std::memory_order_relaxed);
    do {
      if (readers < 0) state.refuse_busy();
    } while (!state.users.compare_exchange_weak(readers, readers + 1, std::memory_order_acquire));
  }
  ~Reading() { state_->users.fetch_sub(1, std::memory_order_release); }
  Reading(const Reading&) = delete;
  Reading& operator=(const Reading&) = delete;

 private:
  const State* state_;
};

class Model::State::Writing {
 public:
  explicit Writing(State& state) : state_(&state) {
    int none = 0;
    if (!state.users.compare_exchange_strong(none, -1, std::memory_order_acquire))
      state.refuse_busy();
  }
  ~Writing() { state_->users.store(0, std::memory_order_release); }
  Writing(const Writing&) = delete;
  Writing& operator=(const Writing&) = delete;

 private:
  State* state_;
};

}  // namespace widrow
