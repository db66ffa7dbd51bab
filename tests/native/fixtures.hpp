// The saved models that tests start from: one or more of every kind.
#pragma once

#include <widrow/model.hpp>

#include <filesystem>
#include <set>
#include <string>

inline std::set<std::string> fixture_paths() {
  std::set<std::string> paths;
  for (const auto& entry :
       std::filesystem::recursive_directory_iterator(WIDROW_SOURCE "/tests/fixtures")) {
    if (entry.path().extension() == ".safetensors") paths.insert(entry.path().string());
  }
  return paths;
}
