// Model: saving and loading.
#include "api/state.hpp"
#include "io/files.hpp"

namespace widrow {

using namespace detail;

void Model::State::persist(Archive& archive) {
  std::size_t bits = 8 * size_of(contents.dtype);
  archive("precision", bits);
  archive.require(bits == 32 || bits == 64, "precision");
  if (archive.loading()) {
    contents.dtype = bits == 32 ? DType::f32 : DType::f64;
    impl = make(contents.dtype);
  }
  persist_fitted(archive, *impl);
}

std::vector<std::byte> Model::to_bytes() const {
  const State::Reading reading(*state_);
  const CallScope scope(state_->contents.threads, no_hooks.should_stop);
  ModelFile file{std::string(kind()), state_->contents.options, state_->contents.notes, {}};
  Archive archive(file, false);
  if (state_->impl) state_->persist(archive);
  return encode(file);
}

Model Model::from_bytes(std::span<const std::byte> bytes) try {
  const CallScope scope(0, no_hooks.should_stop);
  ModelFile file = decode(bytes);
  Model model(file.kind, file.options);
  model.set_notes(file.notes);
  Archive archive(file, true);
  if (!file.arrays.empty()) model.state_->persist(archive);
  return model;
} catch (const Error& error) {
  if (error.failure() != Failure::invalid_argument) throw;
  fail(Failure::bad_file, "this model file is damaged, or needs a newer widrow: ", error.what());
}

void Model::save(const std::string& path) const { write_file(path, to_bytes()); }

Model Model::load(const std::string& path) {
  const Array bytes = read_file(path);
  return from_bytes(std::as_bytes(bytes.values<std::uint8_t>()));
}

}  // namespace widrow
