// Model: answering into the caller's memory, as a simulation asks, with nothing allocated.
#include "data/checks.hpp"
#include "runtime/state.hpp"

namespace widrow {

using namespace detail;

namespace {

View one_pattern(const View& x) {
  return {x.data(), x.dtype(), {1, x.rows()}, {0, x.strides()[0]}};
}

void expect_patterns(const View& x, const Impl& model) {
  if (x.rank() != 2 || x.rows() != 1 || x.columns() != model.inputs)
    expect_width(x, "X", model.inputs, model.kind);
}

void expect_room(std::string_view name, std::size_t room, std::string_view result,
                 const Shape& shape) {
  if (room == (shape.rank() <= 2 ? shape[0] * shape[1] : shape.size())) return;
  refuse(name, " has room for ", room, " values, but ", result, " has shape ", shape);
}

bool overlap(std::span<const std::byte> a, std::span<const std::byte> b) {
  return std::less{}(a.data(), b.data() + b.size()) && std::less{}(b.data(), a.data() + a.size());
}

/// Whether a model of type `dtype` can write straight to `out` while it reads `x`.
template <class T>
bool can_write_to(std::span<T> out, DType dtype, const View& x) {
  const std::span input(static_cast<const std::byte*>(x.data()),
                        x.rows() * x.columns() * size_of(x.dtype()));
  return dtype == dtype_of<T>() && !overlap(input, std::as_bytes(out));
}

template <class T>
void deliver(const View& result, std::string_view name, std::span<T> out, Scratch& scratch) {
  std::copy_n(values_as<T>(result, name, scratch), out.size(), out.begin());
}

}  // namespace

template <class T>
[[gnu::always_inline]] inline bool Model::State::answer_row(const View& x, std::span<T> y,
                                                            std::span<T> jacobian) const {
  const std::size_t axis = x.rank() - 1;
  if ((axis != 0 && (axis != 1 || x.rows() != 1)) || x.dtype() != dtype_of<T>() ||
      x.strides()[axis] != sizeof(T) ||
      reinterpret_cast<std::uintptr_t>(x.data()) % sizeof(T) != 0 || !impl || !impl->fitted ||
      contents.dtype != dtype_of<T>() || x.shape()[axis] != impl->inputs) [[unlikely]] {
    return false;
  }
  const Impl& model = *impl;
  if (jacobian.data() != nullptr) {
    const auto row = std::as_bytes(std::span(static_cast<const T*>(x.data()), model.inputs));
    const auto [values, slopes] = std::pair(std::as_bytes(y), std::as_bytes(jacobian));
    if (overlap(row, values) || overlap(row, slopes) || overlap(values, slopes)) return false;
  }
  const StandardFloatMode mode;
  return model.answer_row({x.data(), y.data(), y.size(), jacobian.data(), jacobian.size()});
}

template <class T>
[[gnu::noinline]] void Model::State::predict(const View& x, std::span<T> y,
                                             const Hooks& hooks) const {
  if (x.rank() == 1) return predict(one_pattern(x), y, hooks);
  const CallScope scope(threads(), hooks.should_stop);
  const Impl& model = fitted();
  expect_patterns(x, model);
  const Shape shape = model.prediction_shape(x.rows());
  expect_room("y", y.size(), "the prediction", shape);
  if (can_write_to(y, contents.dtype, x)) return model.predict(x, y.data());

  Scratch scratch;
  void* own = scratch.take<double>(y.size());
  model.predict(x, own);
  deliver(View(own, contents.dtype, shape), "the prediction", y, scratch);
}

template <class T>
[[gnu::noinline]] void Model::State::value_and_jacobian(const View& x, std::span<T> y,
                                                        std::span<T> jacobian,
                                                        const Hooks& hooks) const {
  if (x.rank() == 1) return value_and_jacobian(one_pattern(x), y, jacobian, hooks);
  const CallScope scope(threads(), hooks.should_stop);
  const Impl& model = fitted();
  const Shape shape = model.jacobian_shape(x.rows());
  expect_patterns(x, model);
  expect_room("jacobian", jacobian.size(), "the Jacobian", shape);
  const Shape y_shape{x.rows(), shape.rank() == 3 ? shape[1] : 1};
  if (!y.empty()) {
    expect_room("y", y.size(), "the output", y_shape);
    if (overlap(std::as_bytes(y), std::as_bytes(jacobian))) refuse("y and jacobian overlap");
  }
  if (can_write_to(y, contents.dtype, x) && can_write_to(jacobian, contents.dtype, x))
    return model.value_and_jacobian(x, y.empty() ? nullptr : y.data(), jacobian.data());

  Scratch scratch;
  void* own_y = y.empty() ? nullptr : scratch.take<double>(y.size());
  void* own = scratch.take<double>(jacobian.size());
  model.value_and_jacobian(x, own_y, own);
  deliver(View(own, contents.dtype, shape), "the Jacobian", jacobian, scratch);
  if (!y.empty()) deliver(View(own_y, contents.dtype, y_shape), "the output", y, scratch);
}

void Model::predict(const View& x, std::span<float> y, const Hooks& hooks) const {
  const State::Reading reading(*state_);
  if (!state_->answer_row(x, y)) state_->predict(x, y, hooks);
}

void Model::predict(const View& x, std::span<double> y, const Hooks& hooks) const {
  const State::Reading reading(*state_);
  if (!state_->answer_row(x, y)) state_->predict(x, y, hooks);
}

void Model::value_and_jacobian(const View& x, std::span<float> y, std::span<float> jacobian,
                               const Hooks& hooks) const {
  const State::Reading reading(*state_);
  if (jacobian.empty() || !state_->answer_row(x, y, jacobian))
    state_->value_and_jacobian(x, y, jacobian, hooks);
}

void Model::value_and_jacobian(const View& x, std::span<double> y, std::span<double> jacobian,
                               const Hooks& hooks) const {
  const State::Reading reading(*state_);
  if (jacobian.empty() || !state_->answer_row(x, y, jacobian))
    state_->value_and_jacobian(x, y, jacobian, hooks);
}

}  // namespace widrow
