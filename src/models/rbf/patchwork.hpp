// One network, or many on overlapping patches of the inputs and a smooth blend of them.
#pragma once

#include "models/rbf/boxes.hpp"
#include "models/rbf/network.hpp"
#include "runtime/supervised.hpp"

namespace widrow::detail::rbf {

/// Examples that own their arrays.
template <class T>
struct Dataset {
  Buffer<T> x;
  Buffer<T> y;
  Buffer<T> weights;

  void append(const Examples<T>& more) {
    x.insert(x.end(), more.x, more.x + more.rows * more.inputs);
    y.insert(y.end(), more.y, more.y + more.rows * more.outputs);
    for (std::size_t i = 0; i < more.rows; ++i) {
      weights.push_back(more.weights != nullptr ? more.weights[i] : 1);
    }
  }

  [[nodiscard]] Examples<T> shaped_like(const Examples<T>& other) const {
    return {x.data(),     y.data(),      weights.data(), weights.size(),
            other.inputs, other.outputs, other.flat};
  }
};

/// Small patches are shared among the threads. Large ones take turns, which spares memory, and each
/// has them all.
inline void for_patches(std::size_t count, std::size_t order, FunctionRef<void(std::size_t)> body) {
  if (order <= 1500)
    return parallel_for(count, static_cast<double>(count * order * order) * 200, body);
  for (std::size_t p = 0; p < count; ++p) body(p);
}

/// A patch's say is 1 in its cell, and falls to 0 across its margin as a product over the inputs of
/// t^2 (3 - 2 t). The prediction is the mean of the patches', weighted by their say.
template <class T>
class Patchwork {
 public:
  // The parameters. Call `build` after setting them.
  Buffer<Network<T>> patches;
  Matrix<double> cells;    ///< (patches, 2 inputs): boxes that fill the space. Empty for one patch.
  Matrix<double> margins;  ///< (patches, inputs)

  void build();
  /// `kernel` is the option, which may leave the choice to the file.
  void persist(Archive& archive, RBFKernel kernel, std::size_t inputs, std::size_t outputs);

  [[nodiscard]] bool whole() const { return patches.size() == 1; }
  [[nodiscard]] const Network<T>& first() const { return patches.front(); }
  /// The first centre of each patch among those of all, and then their number.
  [[nodiscard]] const Buffer<std::int64_t>& starts() const { return starts_; }
  [[nodiscard]] std::size_t units() const { return static_cast<std::size_t>(starts_.back()); }
  [[nodiscard]] double row_work() const { return (whole() ? 1 : 2) * first().row_work(); }

  // As Network's. An activation includes its patch's share.
  void predict(const T* x, T* y, std::size_t rows) const;
  void activations(const T* x, T* h, std::size_t rows) const;
  void jacobian(const T* x, T* derivatives, std::size_t rows) const;

  /// Whether the centres are the data of a Gaussian process, as the next three need.
  [[nodiscard]] bool has_error_bars() const;
  /// (rows, outputs), across threads. Each patch that the rows reach is factored afresh.
  void deviations(const T* x, T* out, std::size_t rows) const;
  /// (centres, outputs), each within its own patch; NaN where the tail needs the centre.
  void left_out_residuals(T* out) const;
  /// The points that were solved for. Their targets follow from the weights.
  [[nodiscard]] Dataset<T> remembered() const;

 private:
  /// Calls `visit(patch, say)` for those with a say at x, and returns the sum of that.
  template <class Visit>
  double blend(const T* x, const Visit& visit) const;
  /// How far x is across the margin on one axis: 1 in the cell, and 0 beyond the margin.
  [[nodiscard]] double depth(std::size_t patch, std::size_t axis, double x) const;

  BoxTree supports_;
  Buffer<std::int64_t> starts_;
};

}  // namespace widrow::detail::rbf
