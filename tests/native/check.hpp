// A test runner small enough that `make test` needs no library for one.
#pragma once

#include <widrow/error.hpp>

#include <optional>
#include <string>

namespace check {

/// Adds a test to those that main runs.
bool add(const char* name, void (*test)()) noexcept;
/// Any thread may call it.
void fail(const char* file, int line, const char* condition);
/// Printed with each failure, until the test ends.
void describe(std::string subject);

template <class Body>
std::optional<widrow::Failure> failure_of(const Body& body) {
  try {
    static_cast<void>(body());
    return std::nullopt;
  } catch (const widrow::Error& error) {
    return error.failure();
  }
}

}  // namespace check

#define TEST(name)                                        \
  namespace {                                             \
  struct name {                                           \
    static void run();                                    \
  };                                                      \
  const bool name##_added = check::add(#name, name::run); \
  }                                                       \
  void name::run()

#define CHECK(...) ((__VA_ARGS__) ? void() : check::fail(__FILE__, __LINE__, #__VA_ARGS__))

/// CHECK_FAILS(busy, model.fit(x, y))
#define CHECK_FAILS(failure, ...) \
  CHECK(check::failure_of([&] { return __VA_ARGS__; }) == widrow::Failure::failure)
