// Where a network's parameters lie in its one flat array: all weights, then all biases.
#pragma once

#include <widrow/mlp.hpp>

#include <algorithm>
#include <cmath>

#include "models/mlp/kernels/mlp.hpp"
#include "platform/memory.hpp"

namespace widrow::detail {

template <class T>
class Layout {
 public:
  Layout() = default;
  Layout(const MLPOptions& options, std::size_t inputs, std::size_t outputs);

  [[nodiscard]] kernels::Topology network() const {
    return {layers_.data(), layers_.size(), cross_entropy_, bias_};
  }
  [[nodiscard]] const std::vector<kernels::Layer>& layers() const { return layers_; }
  [[nodiscard]] const kernels::Layer& first() const { return layers_.front(); }
  [[nodiscard]] const kernels::Layer& last() const { return layers_.back(); }
  /// The length of the array, padding included, and of its weights.
  [[nodiscard]] std::size_t size() const { return last().bias + last().pitch; }
  [[nodiscard]] std::size_t weights_size() const { return first().bias; }
  /// The length of the first layer's weights, with which it starts.
  [[nodiscard]] std::size_t first_size() const {
    return layers_.size() > 1 ? layers_[1].weights : weights_size();
  }
  /// The number of parameters.
  [[nodiscard]] std::size_t count() const { return count_; }
  /// The length of one pattern's activations, padding included.
  [[nodiscard]] std::size_t units() const { return last().units_before + last().pitch; }
  /// Room for Block::slopes, if there are units that need it.
  [[nodiscard]] T* slopes(std::size_t rows, Scratch& scratch) const {
    const auto smooth = [](const auto& layer) { return layer.unit > kernels::Unit::softmax; };
    return std::ranges::any_of(layers_, smooth) ? scratch.take<T>(rows * units()) : nullptr;
  }
  /// What a row's loss is divided by to give the reported error.
  [[nodiscard]] double error_terms() const {
    return cross_entropy_ && last().unit == kernels::Unit::softmax
               ? 1
               : static_cast<double>(last().outputs);
  }

  /// Calls `visit(place, layer)` for each parameter in the order that users see: layer by layer,
  /// the weights row by row and then the biases.
  template <class Visit>
  void for_each(const Visit& visit) const {
    for (const kernels::Layer& layer : layers_) {
      for (std::size_t j = 0; j < layer.outputs; ++j) {
        for (std::size_t i = 0; i < layer.inputs; ++i) visit(place(layer, j, i), layer);
      }
      for (std::size_t j = 0; bias_ && j < layer.outputs; ++j) visit(layer.bias + j, layer);
    }
  }
  static std::size_t place(const kernels::Layer& layer, std::size_t output, std::size_t input) {
    return layer.weights +
           (layer.by_output ? output * layer.stride + input : input * layer.stride + output);
  }

  /// Glorot and Bengio's range, widened for very few inputs, whose units would all start alike.
  static double initial_range(const kernels::Layer& layer) {
    const auto fan_in = static_cast<double>(layer.inputs);
    return std::max(std::sqrt(6 / (fan_in + static_cast<double>(layer.outputs))), 1 / fan_in);
  }

  /// Between the array and `count()` values in the users' order, `stride` apart.
  void read(const T* array, T* flat, std::size_t stride = 1) const;
  void write(const T* flat, T* array, std::size_t stride = 1) const;

  /// (outputs, inputs)
  [[nodiscard]] View weights(const T* array, std::size_t layer) const;
  [[nodiscard]] View biases(const T* array, std::size_t layer) const;
  /// Those of `count` units from `first` on, from row-major (count, inputs).
  static void set_weights(T* array, const kernels::Layer& layer, std::size_t first,
                          std::size_t count, const T* values);

 private:
  std::vector<kernels::Layer> layers_;
  std::size_t count_ = 0;
  bool cross_entropy_ = false;
  bool bias_ = true;
};

}  // namespace widrow::detail
