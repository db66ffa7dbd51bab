// Model: creation, options and training.
#include "data/precision.hpp"
#include "runtime/state.hpp"

namespace widrow {
namespace {

using namespace detail;

/// The options of the training loop, which every fitted model lets change.
constexpr auto loop_options =
    names("learning_rate", "max_epochs", "tol", "patience", "shuffle", "random_state", "n_threads");

const Kind& kind_named(std::string_view name) {
  const auto found = std::ranges::find(kinds(), name, &Kind::name);
  if (found == kinds().end()) {
    refuse("\"model\" must be one of ", quoted_list(model_kinds()), "; got \"", name, "\"");
  }
  return *found;
}

Model model_from(std::string_view json) {
  const Json document(json, "the model's description");
  const auto node = document.root().find("model");
  const std::string kind(node ? node->string().value_or("") : "");
  document.root().erase("model");
  return {kind, document.text()};
}

void expect_adjustable(const Kind& kind, const Json& old_options, const Json& new_options) {
  for (const std::string_view name : new_options.root().keys()) {
    if (new_options.root().member(name).equals(old_options.root().member(name)) ||
        std::ranges::count(loop_options, name) + std::ranges::count(kind.adjustable, name) > 0) {
      continue;
    }
    throw FixedOptionError(message(name, " cannot change once this ", kind.name,
                                   " is fitted; fit a new one, or set it back to ",
                                   old_options.root().member(name).excerpt()));
  }
}

}  // namespace

Model::State::~State() {
  // Its pointers may be half changed, so even freeing it is unsafe.
  if (gate.torn()) static_cast<void>(impl.release());  // NOLINT(bugprone-unused-return-value)
}

std::unique_ptr<Impl> Model::State::make(DType dtype) const {
  std::unique_ptr<Impl> fresh = kind->in(dtype).make();
  fresh->kind = kind->name;
  kind->in(dtype).configure(*fresh, contents.configuration);
  return fresh;
}

void Model::State::restart(const View& first, FunctionRef<void()> fill) {
  const auto start = [&](DType dtype) {
    std::unique_ptr<Impl> other = make(dtype);
    other->report.seed = seed_or_fresh(contents.configuration.random_state);
    impl.swap(other);
    const DType old_dtype = std::exchange(contents.dtype, dtype);
    try {
      fill();
    } catch (...) {
      if (!impl->fitted) {
        impl.swap(other);
        contents.dtype = old_dtype;
      }
      throw;
    }
  };
  try {
    start(first && first.dtype() == DType::f32 ? DType::f32 : DType::f64);
  } catch (const NeedsFloat64&) {
    start(DType::f64);
  }
}

void Model::State::train(const Inputs& given, std::optional<std::size_t> epochs,
                         const Hooks& hooks) {
  std::vector<Input> room;
  const Inputs data = interface().admit(given, room);
  expect_declared(data, interface().training_arrays, "fit");
  const auto on_epoch = [&](const Progress& progress) {
    if (!hooks.on_epoch) return false;
    const Gate::Pause pause(gate);
    return hooks.on_epoch(progress);
  };
  // The last call's warnings go, unless this one is refused.
  std::vector<std::string> warnings = std::exchange(impl->report.warnings, {});
  try {
    impl->train(data, {epochs, on_epoch, static_cast<bool>(hooks.on_epoch)});
  } catch (const Error& error) {
    if (error.failure() == Failure::invalid_argument) impl->report.warnings = std::move(warnings);
    throw;
  }
}

void Model::State::refuse_unfitted() const {
  fail(Failure::not_fitted, "this ", kind->name, " is not fitted yet; call fit first");
}

void Model::State::refuse_busy() const {
  if (gate.torn()) {
    fail(Failure::busy, "another thread was changing this ", kind->name,
         " when the process forked, so the child has half a model; fit a new one, or fork "
         "between calls");
  }
  fail(Failure::busy, "this ", kind->name,
       " cannot be changed while it is in use, nor used while it is being changed; "
       "wait for the other call, or work on a copy");
}

Model::Model(std::string_view json) : Model(model_from(json)) {}

Model::Model(std::string_view kind, std::string_view options, const Hooks& hooks)
    : Model(Settings(options), kind, hooks) {}

Model::Model(const Settings& options, std::string_view kind, const Hooks& hooks)
    : state_(std::make_unique<State>()) {
  const CallScope scope(1, hooks.should_stop);
  state_->kind = &kind_named(kind);
  state_->contents.configuration = state_->kind->changed({}, options);
}

Model::Model(Model&& model, std::string_view kind) : Model(std::move(model)) {
  if (this->kind() != kind) refuse("this model is a ", this->kind(), ", not a ", kind);
}

Model::Model(const Model& other) : state_(std::make_unique<State>()) {
  const State::Reading reading(*other.state_);
  state_->kind = other.state_->kind;
  state_->contents = other.state_->contents;
  if (other.state_->impl)
    state_->impl = state_->kind->in(state_->contents.dtype).clone(*other.state_->impl);
}

Model::Model(Model&&) noexcept = default;
Model& Model::operator=(const Model& other) { return *this = Model(other); }
Model& Model::operator=(Model&&) noexcept = default;
Model::~Model() = default;

std::string_view Model::kind() const { return state_->kind->name; }

std::string Model::options() const {
  const State::Reading reading(*state_);
  return state_->kind->json(state_->contents.configuration).text();
}

void Model::set_options(std::string_view json, const Hooks& hooks) {
  const State::Writing writing(*state_);
  const CallScope scope(1, hooks.should_stop);
  const Kind& kind = *state_->kind;
  Configuration& now = state_->contents.configuration;
  Configuration next = kind.changed(now, Settings(json));
  if (state_->impl) {
    expect_adjustable(kind, kind.json(now), kind.json(next));
    kind.in(state_->contents.dtype).configure(*state_->impl, next);
  }
  now = std::move(next);
}

std::string Model::notes() const {
  const State::Reading reading(*state_);
  return state_->contents.notes;
}

void Model::set_notes(std::string_view notes) {
  const State::Writing writing(*state_);
  state_->contents.notes = notes;
}

void Model::fit(const Inputs& data, const Hooks& hooks) {
  const State::Writing writing(*state_);
  const CallScope scope(state_->threads(), hooks.should_stop);
  state_->restart(data.find("X"), [&] { state_->train(data, std::nullopt, hooks); });
}

void Model::partial_fit(const Inputs& data, std::optional<std::size_t> epochs, const Hooks& hooks) {
  const State::Writing writing(*state_);
  const CallScope scope(state_->threads(), hooks.should_stop);
  const auto train = [&] { state_->train(data, epochs, hooks); };
  state_->impl ? train() : state_->restart(data.find("X"), train);
}

void Model::assign(const Inputs& arrays, std::string_view arguments, const Hooks& hooks) {
  start_from(arrays, Settings(arguments), hooks);
}

void Model::start_from(const Inputs& arrays, const Settings& arguments, const Hooks& hooks) {
  const State::Writing writing(*state_);
  const CallScope scope(state_->threads(), hooks.should_stop);
  if (!state_->interface().from_weights) {
    fail(Failure::unsupported, kind(), " has no operation \"from_weights\"");
  }
  std::vector<Input> room;
  expect_declared(state_->interface().admit(arrays, room), state_->interface().weight_arrays,
                  "from_weights");
  state_->restart(arrays.begin() != arrays.end() ? arrays.begin()->view : View(),
                  [&] { state_->interface().from_weights(*state_->impl, arrays, arguments); });
}

}  // namespace widrow
