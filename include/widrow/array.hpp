// Arrays going in (View, Inputs) and coming out (Array, Results). Rows are patterns.
#pragma once

#include <widrow/export.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <ranges>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

namespace widrow {

/// The values are part of the C interface, so they never change.
enum class DType : std::uint8_t { f32, f64, i8, u8, i32, i64, u64, boolean };

template <class T>
consteval DType dtype_of() {
  constexpr bool is_signed = std::is_signed_v<T>;
  if constexpr (std::is_same_v<T, bool>) {
    return DType::boolean;
  } else if constexpr (std::is_same_v<T, float>) {
    return DType::f32;
  } else if constexpr (std::is_same_v<T, double>) {
    return DType::f64;
  } else if constexpr (std::is_integral_v<T> && sizeof(T) == 1) {
    return is_signed ? DType::i8 : DType::u8;
  } else if constexpr (std::is_integral_v<T> && sizeof(T) == 8) {
    return is_signed ? DType::i64 : DType::u64;
  } else {
    static_assert(std::is_same_v<T, std::int32_t>, "widrow takes no arrays of this type");
    return DType::i32;
  }
}

constexpr std::size_t size_of(DType dtype) {
  constexpr std::array<std::size_t, 8> sizes{4, 8, 1, 1, 4, 8, 8, 1};
  return sizes.at(static_cast<std::size_t>(dtype));
}

/// The extents of an array, outermost first. A scalar has none.
class WIDROW_API Shape {
 public:
  static constexpr std::size_t max_rank = 4;

  Shape() = default;
  Shape(std::initializer_list<std::size_t> extents) {
    for (const std::size_t extent : extents) append(extent);
  }

  void append(std::size_t extent) {
    if (rank_ == max_rank) refuse_rank();
    extents_[rank_++] = extent;
  }
  [[nodiscard]] std::size_t rank() const { return rank_; }
  /// 1 beyond the rank, so that a vector reads as a column.
  [[nodiscard]] std::size_t operator[](std::size_t axis) const { return extents_[axis]; }
  /// The number of elements. Throws Failure::out_of_memory if that overflows.
  [[nodiscard]] std::size_t size() const;
  [[nodiscard]] const std::size_t* begin() const { return extents_.data(); }
  [[nodiscard]] const std::size_t* end() const { return extents_.data() + rank_; }
  bool operator==(const Shape&) const = default;

 private:
  [[noreturn]] static void refuse_rank();

  std::array<std::size_t, max_rank> extents_{1, 1, 1, 1};
  std::size_t rank_ = 0;
};

/// The caller's numbers, borrowed for the length of a call and never changed.
class WIDROW_API View {
 public:
  using Strides = std::array<std::ptrdiff_t, Shape::max_rank>;

  /// An argument that was left out.
  View() = default;
  /// Any layout; strides are in bytes.
  View(const void* data, DType dtype, const Shape& shape, const Strides& strides)
      : data_(data), shape_(shape), strides_(strides), dtype_(dtype), given_(true) {}
  /// Row-major.
  View(const void* data, DType dtype, const Shape& shape)
      : View(data, dtype, shape, row_major(dtype, shape)) {}
  template <class T>
  View(const T* data, const Shape& shape) : View(data, dtype_of<T>(), shape) {}
  /// A vector, array or span as one dimension.
  template <std::ranges::contiguous_range R>
  View(const R& values) : View(std::ranges::data(values), {std::ranges::size(values)}) {}
  /// A vector, array or span as a row-major array: `View{x, {rows, columns}}`.
  template <std::ranges::contiguous_range R>
  View(const R& values, const Shape& shape) : View(std::ranges::data(values), shape) {
    expect_size(std::ranges::size(values));
  }
  /// A sparse matrix in compressed rows, as SciPy's data, indices and indptr: row r has values[k]
  /// in column indices[k], for k from starts[r] up to starts[r + 1]. The indices of a row may come
  /// in any order, and the values of repeated ones add up. Throws, naming `name`, if any is
  /// invalid.
  static View compressed(const View& values, const View& indices, const View& starts,
                         std::size_t columns, std::string_view name = "the sparse matrix");

  explicit operator bool() const { return given_; }
  [[nodiscard]] const void* data() const { return data_; }
  [[nodiscard]] DType dtype() const { return dtype_; }
  [[nodiscard]] const Shape& shape() const { return shape_; }
  [[nodiscard]] const Strides& strides() const { return strides_; }
  [[nodiscard]] std::size_t rank() const { return shape_.rank(); }
  [[nodiscard]] std::size_t rows() const { return shape_[0]; }
  [[nodiscard]] std::size_t columns() const { return shape_[1]; }
  /// Row-major without gaps, and aligned for its type.
  [[nodiscard]] bool contiguous() const;
  /// Whether `compressed` made it. Only then does it have these three parts, and no strides.
  [[nodiscard]] bool sparse() const { return starts_ != nullptr; }
  [[nodiscard]] View values() const;
  [[nodiscard]] View indices() const;
  [[nodiscard]] View starts() const;

 private:
  static Strides row_major(DType dtype, const Shape& shape) {
    Strides strides{};
    std::size_t step = size_of(dtype);
    for (std::size_t axis = shape.rank(); axis-- > 0; step *= shape[axis]) {
      strides[axis] = static_cast<std::ptrdiff_t>(step);
    }
    return strides;
  }
  void expect_size(std::size_t size) const;

  const void* data_ = nullptr;
  Shape shape_;
  Strides strides_{};
  const void* indices_ = nullptr;
  const void* starts_ = nullptr;
  DType dtype_ = DType::f64;
  DType index_type_ = DType::i32;
  DType start_type_ = DType::i32;
  bool given_ = false;
};

/// A row-major array that owns its numbers.
class WIDROW_API Array {
 public:
  Array() = default;
  /// The elements are not initialised.
  Array(DType dtype, const Shape& shape);
  /// A copy of the viewed numbers.
  explicit Array(const View& view);
  Array(const Array& other);
  Array(Array&&) noexcept = default;
  Array& operator=(const Array& other) { return *this = Array(other); }
  Array& operator=(Array&&) noexcept = default;
  ~Array() = default;

  template <class T>
  static Array of(const Shape& shape) {
    return {dtype_of<T>(), shape};
  }
  template <class T>
  static Array scalar(T value) {
    return Array(View(&value, Shape{}));
  }

  [[nodiscard]] DType dtype() const { return dtype_; }
  [[nodiscard]] const Shape& shape() const { return shape_; }
  [[nodiscard]] std::size_t size() const { return bytes_ ? shape_.size() : 0; }
  [[nodiscard]] void* data() { return bytes_.get(); }
  [[nodiscard]] const void* data() const { return bytes_.get(); }
  /// The elements. Throws unless T is the array's own type.
  template <class T>
  [[nodiscard]] std::span<T> values() {
    expect(dtype_of<T>());
    return {static_cast<T*>(data()), size()};
  }
  template <class T>
  [[nodiscard]] std::span<const T> values() const {
    expect(dtype_of<T>());
    return {static_cast<const T*>(data()), size()};
  }
  /// The elements converted to double, whatever their type.
  [[nodiscard]] std::vector<double> to_vector() const;
  [[nodiscard]] View view() const { return bytes_ ? View(data(), dtype_, shape_) : View(); }
  operator View() const { return view(); }

 private:
  struct Release {
    WIDROW_API void operator()(void* bytes) const noexcept;
  };
  void expect(DType dtype) const;

  std::unique_ptr<void, Release> bytes_;
  Shape shape_{0};
  DType dtype_ = DType::f64;
};

struct Input {
  std::string_view name;
  View view;
};

/// The array arguments of a call, under their Python names: `{{"X", x}, {"y", y}}`.
/// Like a span it borrows its list, so use it as a parameter only.
class WIDROW_API Inputs {
 public:
  Inputs() = default;
  Inputs(std::initializer_list<Input> inputs) : inputs_(inputs.begin(), inputs.size()) {}
  Inputs(std::span<const Input> inputs) : inputs_(inputs) {}

  /// An empty View if it was left out.
  [[nodiscard]] const View& find(std::string_view name) const;
  /// Throws if it was left out.
  [[nodiscard]] const View& at(std::string_view name) const;
  [[nodiscard]] auto begin() const { return inputs_.begin(); }
  [[nodiscard]] auto end() const { return inputs_.end(); }

 private:
  std::span<const Input> inputs_;
};

/// Named arrays, as an operation returns them.
class WIDROW_API Results {
 public:
  using Entry = std::pair<std::string, Array>;

  Results() = default;
  Results(std::string name, Array array) { add(std::move(name), std::move(array)); }

  void add(std::string name, Array array);
  /// nullptr if there is none.
  [[nodiscard]] const Array* find(std::string_view name) const;
  [[nodiscard]] const Array& at(std::string_view name) const;
  /// Moves the array out; an empty Array if there is none.
  [[nodiscard]] Array take(std::string_view name);
  [[nodiscard]] auto begin() { return entries_.begin(); }
  [[nodiscard]] auto end() { return entries_.end(); }
  [[nodiscard]] auto begin() const { return entries_.begin(); }
  [[nodiscard]] auto end() const { return entries_.end(); }

 private:
  std::vector<Entry> entries_;
};

}  // namespace widrow
