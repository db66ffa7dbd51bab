// Runs every test, or those whose names hold the first argument.
#include "check.hpp"

#include <atomic>
#include <cstdio>
#include <cstring>
#include <vector>

namespace check {
namespace {

auto& tests() {
  static std::vector<std::pair<const char*, void (*)()>> all;
  return all;
}

std::atomic<int> faults{0};
std::string current_subject;

}  // namespace

bool add(const char* name, void (*test)()) noexcept {
  tests().emplace_back(name, test);
  return true;
}

void fail(const char* file, int line, const char* condition) {
  if (++faults <= 20) std::printf("%s:%d: %s %s\n", file, line, condition, current_subject.c_str());
}

void describe(std::string subject) { current_subject = std::move(subject); }

}  // namespace check

int main(int argc, char** argv) {
  int passed = 0;
  int failed = 0;
  for (const auto& [name, test] : check::tests()) {
    if (argc > 1 && std::strstr(name, argv[1]) == nullptr) continue;
    check::faults = 0;
    check::describe("");
    try {
      test();
    } catch (const std::exception& error) {
      check::fail(name, 0, error.what());
    }
    std::printf("%s %s\n", check::faults == 0 ? "ok    " : "FAILED", name);
    ++(check::faults == 0 ? passed : failed);
  }
  std::printf("%d passed, %d failed\n", passed, failed);
  return failed == 0 && passed > 0 ? 0 : 1;
}
