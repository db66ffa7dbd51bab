// What the library throws.
#pragma once

#include <widrow/export.h>

#include <stdexcept>
#include <string>

namespace widrow {

/// The values are the C interface's status codes, so they never change.
enum class Failure : int {
  invalid_argument = 1,  ///< Bad data or options. The model is as it was.
  not_fitted = 2,
  diverged = 3,       ///< The model keeps its last good weights.
  out_of_memory = 4,  ///< Thrown before the memory is taken.
  interrupted = 5,    ///< Hooks::should_stop asked. The model can go on training.
  io = 6,
  bad_file = 7,  ///< Damaged, not a model, or of a newer format.
  busy = 8,      ///< One call would change a model that another is using.
  unsupported = 9,
};

class WIDROW_API Error : public std::runtime_error {
 public:
  Error(Failure failure, const std::string& message, int system_error = 0)
      : std::runtime_error(message), failure_(failure), system_error_(system_error) {}

  [[nodiscard]] Failure failure() const noexcept { return failure_; }
  /// The errno behind a Failure::io, otherwise 0.
  [[nodiscard]] int system_error() const noexcept { return system_error_; }

 private:
  Failure failure_;
  int system_error_;
};

/// The new value of an option is valid, but only a new fit could apply it.
class WIDROW_API FixedOptionError : public Error {
 public:
  explicit FixedOptionError(const std::string& message)
      : Error(Failure::invalid_argument, message) {}
};

}  // namespace widrow
