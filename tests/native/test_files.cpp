// Damaged model files, and saving. tests/contracts/test_files.py has the rest of the format.
#include <cerrno>

#include "check.hpp"
#include "fixtures.hpp"

using widrow::Model;

TEST(every_damaged_byte_and_truncation_is_refused) {
  std::set<std::string> kinds;
  for (const auto& path : fixture_paths()) {
    check::describe(path);
    const Model model = Model::load(path);
    if (!kinds.emplace(model.kind()).second) continue;
    std::vector<std::byte> bytes = model.to_bytes();
    CHECK(Model::from_bytes(bytes).to_bytes() == bytes);
    for (std::size_t at = 0; at < bytes.size(); ++at) {
      CHECK_FAILS(bad_file, Model::from_bytes(std::span(bytes).first(at)));
      const std::byte flip = std::byte{1} << at % 8;
      bytes[at] ^= flip;
      CHECK_FAILS(bad_file, Model::from_bytes(bytes));
      bytes[at] ^= flip;
    }
    bytes.emplace_back();
    CHECK_FAILS(bad_file, Model::from_bytes(bytes));
  }
  CHECK(kinds.size() == widrow::model_kinds().size());
}

TEST(a_file_with_any_name_is_replaced_whole_or_not_at_all) {
  namespace fs = std::filesystem;
  const fs::path folder = fs::temp_directory_path() / u8"widrow-\u00e9\u795e";
  fs::remove_all(folder);
  const std::u8string name = (folder / u8"\u03bc.safetensors").u8string();
  const std::string path(name.begin(), name.end());
  const auto error_of = [](const std::string& target) {
    try {
      Model(R"({"model": "RBM"})").save(target);
    } catch (const widrow::Error& error) {
      return error.system_error();
    }
    return 0;
  };
  CHECK(error_of(path) == ENOENT);
  fs::create_directory(folder);
  CHECK(error_of(path) == 0);
  Model(R"({"model": "Hopfield"})").save(path);
  fs::permissions(name, fs::perms::owner_read);
  CHECK(error_of(path) == EACCES);
  CHECK(Model::load(path).kind() == "Hopfield");
  CHECK(error_of(path.substr(0, path.find_last_of("/\\"))) == EISDIR);
  fs::permissions(name, fs::perms::owner_all);
  CHECK(fs::remove_all(folder) == 2);  // and so no draft
}
