#include "kernels/perceptron.hpp"

#include "kernels/simd.hpp"

namespace widrow::kernels {
namespace {

template <class T>
void sums(const typename Perceptron<T>::Layer& layer, const T* x, T* out, size_t rows) {
  for (; rows > 0; --rows, x += layer.inputs) {
    for (size_t j = 0; j < layer.outputs; ++j) {
      *out++ = dot(layer.weights + j * layer.stride, x, layer.inputs) + layer.bias[j];
    }
  }
}

template <class T>
constexpr Perceptron<T> perceptron{.sums = sums<T>};

}  // namespace

WIDROW_KERNEL_TABLE(Perceptron<float>) = perceptron<float>;
WIDROW_KERNEL_TABLE(Perceptron<double>) = perceptron<double>;

}  // namespace widrow::kernels
