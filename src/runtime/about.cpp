// What the library says of itself.
#include <widrow/model.hpp>

#include "platform/threads.hpp"
#include "runtime/kind.hpp"

namespace widrow {

const char* version() noexcept { return WIDROW_VERSION; }

std::string_view simd_path() { return kernels::name_of(kernels::choose_path()); }

std::vector<std::string_view> simd_paths() {
  using enum kernels::Path;
  std::vector<std::string_view> paths;
  for (const kernels::Path path : {portable, avx2, avx512, neon}) {
    if (kernels::runs(path)) paths.emplace_back(kernels::name_of(path));
  }
  return paths;
}

std::size_t default_threads() { return detail::default_thread_count(); }

std::vector<std::string_view> model_kinds() {
  std::vector<std::string_view> names;
  for (const detail::Kind& kind : detail::kinds()) names.push_back(kind.name);
  std::ranges::sort(names);
  return names;
}

}  // namespace widrow
