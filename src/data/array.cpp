// Defines widrow/array.hpp and convert.hpp.
#include <algorithm>
#include <cstring>

#include "data/columns.hpp"
#include "data/convert.hpp"
#include "linalg/matrix.hpp"
#include "platform/errors.hpp"
#include "platform/pace.hpp"

namespace widrow {
namespace detail {
namespace {

const char* advance(const void* data, std::size_t index, std::ptrdiff_t stride) {
  return static_cast<const char*>(data) + static_cast<std::ptrdiff_t>(index) * stride;
}

template <class S>
S read(const char* from) {
  S value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

template <class S, class T>
void copy_line(const char* from, std::ptrdiff_t stride, std::size_t n, T* out) {
  if (stride == sizeof(S)) {
    for (std::size_t i = 0; i < n; ++i) out[i] = static_cast<T>(read<S>(from + i * sizeof(S)));
  } else {
    for (std::size_t i = 0; i < n; ++i) out[i] = static_cast<T>(read<S>(advance(from, i, stride)));
  }
}

/// Column-major storage of the wanted type goes through the transposing kernel.
template <class S, class T>
bool copy_transposed(const View& view, T* out) {
  if constexpr (std::is_same_v<S, T> && std::is_floating_point_v<T>) {
    if (const std::size_t stride = column_stride<T>(view)) {
      constexpr std::size_t band = 64;
      for (std::size_t i = 0; i < view.rows(); i += band) {
        dense<T>().transpose(static_cast<const T*>(view.data()) + i, stride, view.columns(),
                             std::min(band, view.rows() - i), out + i * view.columns(),
                             view.columns());
      }
      return true;
    }
  }
  return false;
}

template <class S, class T>
void copy_as(const View& view, T* out) {
  if (view.sparse()) refuse("this array is sparse, and must be dense here");
  const Shape& shape = view.shape();
  const std::size_t size = shape.size();
  if (size == 0) return;
  if (view.rank() == 0 || view.contiguous()) {
    return copy_line<S>(static_cast<const char*>(view.data()), sizeof(S), size, out);
  }
  if (copy_transposed<S>(view, out)) return;
  const std::size_t last = view.rank() - 1;
  for (std::size_t line = 0; line < size / shape[last]; ++line) {
    const auto* from = static_cast<const char*>(view.data());
    for (std::size_t axis = last, rest = line; axis-- > 0; rest /= shape[axis]) {
      from = advance(from, rest % shape[axis], view.strides()[axis]);
    }
    copy_line<S>(from, view.strides()[last], shape[last], out + line * shape[last]);
  }
}

}  // namespace

View slice_rows(const View& view, std::size_t first, std::size_t count) {
  Shape shape{count};
  for (std::size_t axis = 1; axis < view.rank(); ++axis) shape.append(view.shape()[axis]);
  return {advance(view.data(), first, view.strides()[0]), view.dtype(), shape, view.strides()};
}

template <class T>
void convert(const View& view, T* out) {
  with_type(view.dtype(), [&]<class S>(std::type_identity<S>) { copy_as<S>(view, out); });
}

template void convert(const View&, float*);
template void convert(const View&, double*);

double element(const View& view, std::size_t index) {
  const auto* from = static_cast<const char*>(view.data());
  for (std::size_t axis = view.rank(); axis-- > 0; index /= view.shape()[axis]) {
    from = advance(from, index % view.shape()[axis], view.strides()[axis]);
  }
  return with_type(view.dtype(), [&]<class S>(std::type_identity<S>) {
    return static_cast<double>(read<S>(from));
  });
}

}  // namespace detail

using detail::refuse;

std::size_t Shape::size() const {
  std::size_t size = 1;
  for (const std::size_t extent : extents_) {
    if (__builtin_mul_overflow(size, extent, &size) || size >> 60 != 0) {
      detail::fail(Failure::out_of_memory, "an array of shape ", *this,
                   " is larger than any memory");
    }
  }
  return size;
}

void Shape::refuse_rank() { refuse("arrays can have at most ", max_rank, " dimensions"); }

bool View::contiguous() const {
  std::size_t step = size_of(dtype_);
  if (sparse() || (reinterpret_cast<std::uintptr_t>(data_) & (step - 1)) != 0) return false;
  for (std::size_t axis = rank(); axis-- > 0; step *= shape_[axis]) {
    if (shape_[axis] > 1 && strides_[axis] != static_cast<std::ptrdiff_t>(step)) return false;
  }
  return true;
}

void View::expect_size(std::size_t size) const {
  if (size != shape_.size()) refuse(size, " values do not make an array of shape ", shape_);
}

Array::Array(DType dtype, const Shape& shape)
    : bytes_(detail::allocate(shape.size(), size_of(dtype))), shape_(shape), dtype_(dtype) {}

Array::Array(const View& view) {
  if (!view) return;
  *this = Array(view.dtype(), view.shape());
  detail::with_type(dtype_, [&]<class S>(std::type_identity<S>) {
    detail::copy_as<S>(view, static_cast<S*>(data()));
  });
}

Array::Array(const Array& other) : Array(other.view()) {}

void Array::Release::operator()(void* bytes) const noexcept { detail::release(bytes); }

void Array::expect(DType dtype) const {
  constexpr std::array names{"float32", "float64", "int8",   "uint8",
                             "int32",   "int64",   "uint64", "bool"};
  if (dtype == dtype_ || !bytes_) return;
  refuse("this array holds ", names.at(static_cast<std::size_t>(dtype_)), ", not ",
         names.at(static_cast<std::size_t>(dtype)));
}

std::vector<double> Array::to_vector() const {
  std::vector<double> values(size());
  if (bytes_) detail::convert(view(), values.data());
  return values;
}

const View& Inputs::find(std::string_view name) const {
  static constexpr View absent;
  const auto found = std::ranges::find(inputs_, name, &Input::name);
  return found != inputs_.end() ? found->view : absent;
}

const View& Inputs::at(std::string_view name) const {
  const View& view = find(name);
  if (!view) refuse("this call requires ", name, " to be passed, but it is missing");
  return view;
}

void Results::add(std::string name, Array array) {
  entries_.emplace_back(std::move(name), std::move(array));
}

const Array* Results::find(std::string_view name) const {
  const auto found = std::ranges::find(entries_, name, &Entry::first);
  return found != entries_.end() ? &found->second : nullptr;
}

const Array& Results::at(std::string_view name) const {
  const Array* array = find(name);
  if (array == nullptr) refuse("there is no result called \"", name, "\"");
  return *array;
}

Array Results::take(std::string_view name) {
  const auto found = std::ranges::find(entries_, name, &Entry::first);
  return found != entries_.end() ? std::exchange(found->second, {}) : Array();
}

}  // namespace widrow
