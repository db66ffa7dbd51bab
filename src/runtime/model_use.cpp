// Model: using one that is fitted.
#include "data/checks.hpp"
#include "runtime/hooks.hpp"
#include "runtime/state.hpp"

namespace widrow {

using namespace detail;

namespace {

thread_local const Hooks* hooks_in_force = nullptr;

/// A hook may itself run an operation, so the outer one's hooks come back afterwards.
class HooksInForce {
 public:
  explicit HooksInForce(const Hooks& hooks) : outer_(std::exchange(hooks_in_force, &hooks)) {}
  ~HooksInForce() { hooks_in_force = outer_; }
  HooksInForce(const HooksInForce&) = delete;
  HooksInForce& operator=(const HooksInForce&) = delete;

 private:
  const Hooks* outer_;
};

}  // namespace

const Hooks& detail::operation_hooks() { return *hooks_in_force; }

bool Model::fitted() const {
  const State::Reading reading(*state_);
  return state_->impl != nullptr;
}

DType Model::dtype() const {
  const State::Reading reading(*state_);
  static_cast<void>(state_->fitted());
  return state_->contents.dtype;
}

std::size_t Model::n_inputs() const {
  const State::Reading reading(*state_);
  return state_->fitted().inputs;
}

Report Model::report() const {
  const State::Reading reading(*state_);
  return state_->fitted().report;
}

std::vector<std::string> Model::warnings() const {
  const State::Reading reading(*state_);
  return state_->fitted().report.warnings;
}

Model::Prediction Model::prediction(std::size_t rows) const {
  const State::Reading reading(*state_);
  const Impl& impl = state_->fitted();
  return {state_->contents.dtype, impl.prediction_shape(rows),
          impl.row_work() * static_cast<double>(rows)};
}

Array Model::predict(const View& x, const Hooks& hooks) const {
  return call("predict", {{"X", x}}, "{}", hooks).take("result");
}

Results Model::call(std::string_view operation, const Inputs& arrays, std::string_view arguments,
                    const Hooks& hooks) const {
  return invoke(operation, arrays, Settings(arguments), hooks);
}

Results Model::invoke(std::string_view operation, const Inputs& arrays, const Settings& arguments,
                      const Hooks& hooks) const {
  const State::Reading reading(*state_);
  const CallScope scope(state_->threads(), hooks.should_stop);
  const HooksInForce in_force(hooks);
  const Operation& found = state_->interface().operation(kind(), operation);
  std::vector<Input> room;
  const std::vector<Input> given = by_own_names(state_->interface().admit(arrays, room), found);
  if (found.needs_fit) return found.run(state_->fitted(), {given}, arguments);
  const Operation& in_float64 = state_->kind->in(DType::f64).interface.operation(kind(), operation);
  return in_float64.run(*state_->make(DType::f64), {given}, arguments);
}

Array Model::apply(std::string_view operation, const View& x) const {
  return call(operation, {{"X", x}}).take("result");
}

std::vector<std::string> Model::array_names() const {
  const State::Reading reading(*state_);
  return state_->interface().array_names(state_->fitted());
}

Array Model::array(std::string_view name, const Hooks& hooks) const {
  const State::Reading reading(*state_);
  const CallScope scope(state_->threads(), hooks.should_stop);
  return state_->interface().get(state_->fitted(), name);
}

void Model::set_array(std::string_view name, const View& values) {
  const State::Writing writing(*state_);
  const CallScope scope(state_->threads(), no_hooks.should_stop);
  static_cast<void>(state_->fitted());
  state_->interface().set(*state_->impl, name, values);
}

}  // namespace widrow
