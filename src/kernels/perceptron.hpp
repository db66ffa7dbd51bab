// The perceptron's arithmetic. A sum is the dot product in PartialSums' order, plus the bias.
#pragma once

#include <cstddef>

namespace widrow::kernels {

template <class T>
struct Perceptron {
  struct Layer {
    const T* weights;  ///< (outputs, inputs), rows `stride` apart
    const T* bias;
    std::size_t inputs;
    std::size_t outputs;
    std::size_t stride;
  };
  /// sums (rows, outputs) of x (rows, inputs).
  void (*sums)(const Layer& layer, const T* x, T* sums, std::size_t rows);
};

}  // namespace widrow::kernels
