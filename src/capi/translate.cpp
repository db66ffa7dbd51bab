#include "capi/translate.hpp"

#include <cerrno>
#include <new>

#include "data/checks.hpp"
#include "data/convert.hpp"
#include "platform/threads.hpp"

namespace widrow::capi {
namespace {

/// Of fixed size, so that a lack of memory can be reported too.
thread_local std::array<char, 2048> last_error{};

}  // namespace

widrow_status remember(widrow_status status, std::string_view text) noexcept {
  last_error[text.copy(last_error.data(), last_error.size() - 1)] = '\0';
  return status;
}

widrow_status current_failure() noexcept {
  try {
    throw;
  } catch (const Error& error) {
    if (error.failure() == Failure::io) errno = error.system_error();
    return remember(static_cast<widrow_status>(error.failure()), error.what());
  } catch (const std::bad_alloc&) {
    return remember(WIDROW_OUT_OF_MEMORY, "the system refused more memory");
  } catch (const std::exception& error) {
    return remember(WIDROW_INTERNAL, error.what());
  } catch (...) {
    return remember(WIDROW_INTERNAL, "a callback threw an exception of unknown type");
  }
}

void expect_size(const Array& array, std::string_view name, std::size_t size) {
  if (array.size() == size) return;
  detail::refuse(name, " has shape ", array.shape(), ", but the sizes given make ", size,
                 " values");
}

template <class T>
void copy_out(const Array& array, const char* name, T* values, std::size_t size) {
  expect_size(array, name, size);
  if (size == 0) return;
  const std::function<bool()> never;
  const detail::CallScope scope(1, never);
  if (sizeof(T) < size_of(array.dtype())) {  // narrowing can overflow
    detail::Scratch scratch;
    std::copy_n(detail::values_as<T>(View(array.data(), array.dtype(), {size}), name, scratch),
                size, given(values, name));
  } else {
    detail::convert(array.view(), given(values, name));
  }
}

template void copy_out(const Array&, const char*, float*, std::size_t);
template void copy_out(const Array&, const char*, double*, std::size_t);

}  // namespace widrow::capi

const char* widrow_last_error() { return widrow::capi::last_error.data(); }

widrow_status widrow_refuse(const char* message) {
  return widrow::capi::remember(WIDROW_INVALID_ARGUMENT, message != nullptr ? message : "");
}
