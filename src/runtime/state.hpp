// What a Model holds, and the guards around each call into it.
#pragma once

#include <widrow/model.hpp>

#include "platform/threads.hpp"
#include "runtime/gate.hpp"
#include "runtime/kind.hpp"

namespace widrow {

inline const Hooks no_hooks;

struct Model::State {
  /// What a copy or a file carries, besides the kind and the fitted model.
  struct Contents {
    detail::Configuration configuration;
    std::string notes;
    DType dtype = DType::f64;
  };

  /// Never changes, so it is read without the gate.
  const detail::Kind* kind = nullptr;
  Contents contents;
  std::unique_ptr<detail::Impl> impl;
  mutable detail::Gate gate;

  State() = default;
  State(const State&) = delete;
  State& operator=(const State&) = delete;
  ~State();

  class Reading;
  class Writing;

  [[nodiscard]] std::size_t threads() const { return contents.configuration.threads; }
  [[nodiscard]] const detail::Interface& interface() const {
    return kind->in(contents.dtype).interface;
  }
  /// A configured, unfitted model of this kind.
  [[nodiscard]] std::unique_ptr<detail::Impl> make(DType dtype) const;
  [[nodiscard]] const detail::Impl& fitted() const {
    if (!impl || !impl->fitted) refuse_unfitted();
    return *impl;
  }
  /// Runs `fill` on a fresh model. If it throws before that model is fitted, the old one stays.
  void restart(const View& first, detail::FunctionRef<void()> fill);
  void train(const Inputs& given, std::optional<std::size_t> epochs, const Hooks& hooks);
  void persist(detail::Archive& archive);
  /// Shows `use` the model as a file, whose arrays last until it returns.
  void as_file(const Hooks& hooks, detail::FunctionRef<void(const detail::ModelFile&)> use);
  /// False if that is not one plain row, or the model has no shorter way with it.
  template <class T>
  [[nodiscard]] bool answer_row(const View& x, std::span<T> y, std::span<T> jacobian = {}) const;
  template <class T>
  void predict(const View& x, std::span<T> y, const Hooks& hooks) const;
  template <class T>
  void value_and_jacobian(const View& x, std::span<T> y, std::span<T> jacobian,
                          const Hooks& hooks) const;

  [[noreturn]] void refuse_unfitted() const;
  [[noreturn]] void refuse_busy() const;
};

class Model::State::Reading {
 public:
  explicit Reading(const State& state) : ticket_(state.gate.enter()) {
    if (ticket_.readers == nullptr) state.refuse_busy();
  }
  ~Reading() { detail::Gate::leave(ticket_); }
  Reading(const Reading&) = delete;
  Reading& operator=(const Reading&) = delete;

 private:
  detail::Gate::Ticket ticket_;
};

class Model::State::Writing {
 public:
  explicit Writing(State& state) : gate_(&state.gate) {
    if (!gate_->close()) state.refuse_busy();
  }
  ~Writing() { gate_->open(); }
  Writing(const Writing&) = delete;
  Writing& operator=(const Writing&) = delete;

 private:
  detail::Gate* gate_;
};

}  // namespace widrow
