// Between C's pointers and codes and the library's objects and exceptions.
#pragma once

#include <widrow/widrow.h>

#include <widrow/model.hpp>

#include "platform/errors.hpp"

struct widrow_model {
  widrow::Model model;
  widrow::Hooks hooks{};
};

struct widrow_results {
  widrow::Results owned;
  std::vector<widrow_array> arrays;
};

namespace widrow::capi {

/// Makes `text` the thread's last error, and returns `status`.
widrow_status remember(widrow_status status, std::string_view text) noexcept;

/// The code of the exception being handled, whose text becomes the thread's last error.
widrow_status current_failure() noexcept;

template <class Body>
widrow_status guarded(const Body& body) noexcept {
  try {
    body();
    return WIDROW_OK;
  } catch (...) {
    return current_failure();
  }
}

/// `pointer`, unless it is null.
template <class T>
T* given(T* pointer, const char* name) {
  if (pointer == nullptr) detail::refuse(name, " is a null pointer");
  return pointer;
}

/// Runs `body(model, hooks)` on a handle.
template <class Handle, class Body>
widrow_status with_model(Handle* handle, const Body& body) noexcept {
  return guarded([&] { body(given(handle, "model")->model, handle->hooks); });
}

/// Sets *out to what `make` returns, or to null if that fails.
template <class T, class Make>
widrow_status produce(T** out, const Make& make) noexcept {
  return guarded([&] {
    *given(out, "out") = nullptr;
    *out = make();
  });
}

inline std::string_view arguments(const char* json) { return json != nullptr ? json : "{}"; }

inline std::optional<std::size_t> epoch_count(std::size_t epochs) {
  return epochs == WIDROW_UNTIL_DONE ? std::nullopt : std::optional(epochs);
}

/// Throws unless `array`, which the caller knows as `name`, has `size` elements.
void expect_size(const Array& array, std::string_view name, std::size_t size);

/// Copies `array` to the caller's `size` elements, as float or double.
template <class T>
void copy_out(const Array& array, const char* name, T* values, std::size_t size);

}  // namespace widrow::capi
