// Rosenblatt's perceptron (Abdi 1.1-1.5).
//
// Output j fires, giving 1, when w_j . x + b_j > 0; a tie gives 0. After each pattern,
// w_j += learning_rate (target_j - output_j) x, from weights of zero.
#pragma once

#include <widrow/model.hpp>

namespace widrow {

struct PerceptronOptions {
  LearningRate learning_rate = 0.1;
  std::size_t max_epochs = 1000;
  /// The share of wrong outputs to reach. 0 stops on an error-free pass.
  std::optional<double> tol = 0.0;
  std::optional<std::size_t> patience{};
  bool shuffle = true;
  bool bias = true;
  bool scale = false;
  std::optional<std::uint64_t> random_state{};
  std::optional<std::size_t> n_threads{};
};

class WIDROW_API Perceptron : public Model {
 public:
  explicit Perceptron(const PerceptronOptions& options = {});
  /// For a loaded model: `Perceptron(Model::load(path))`.
  explicit Perceptron(Model model) : Model(std::move(model), "Perceptron") {}
  /// `weights` is (outputs, inputs) and `bias` (outputs).
  static Perceptron from_weights(const View& weights, const View& bias = {},
                                 const PerceptronOptions& options = {});

  /// `x` is (rows, inputs); `y` is (rows) or (rows, outputs), of 0 and 1.
  void fit(const View& x, const View& y, const Hooks& hooks = {}) {
    Model::fit({{"X", x}, {"y", y}}, hooks);
  }
  void partial_fit(const View& x, const View& y, std::optional<std::size_t> epochs = 1,
                   const Hooks& hooks = {}) {
    Model::partial_fit({{"X", x}, {"y", y}}, epochs, hooks);
  }
  [[nodiscard]] Array decision_function(const View& x) const {
    return apply("decision_function", x);
  }
  [[nodiscard]] Array weights() const { return array("weights"); }
  [[nodiscard]] Array bias() const { return array("bias"); }
};

}  // namespace widrow
