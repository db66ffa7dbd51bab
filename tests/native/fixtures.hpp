// The saved models that tests start from: one or more of every kind.
#pragma once

#include <widrow/model.hpp>

#include <filesystem>
#include <set>

inline std::set<std::filesystem::path> fixture_paths() {
  std::set<std::filesystem::path> paths;
  for (const auto& entry :
       std::filesystem::recursive_directory_iterator(WIDROW_SOURCE "/tests/fixtures")) {
    if (entry.path().extension() == ".safetensors") paths.insert(entry.path());
  }
  return paths;
}
