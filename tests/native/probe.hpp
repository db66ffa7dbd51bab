// Reaches the vector functions that no table of the library offers on their own.
#pragma once

#include <cstddef>

namespace widrow::kernels {

template <class T>
struct Probe {
  /// c = a b + c
  void (*fused)(const T* a, const T* b, T* c, std::size_t n);
  void (*tanh)(const T* x, T* y, std::size_t n);
};

}  // namespace widrow::kernels
