// Radial basis function networks (Abdi 5.1-5.8).
//
//   z   = (x - offset) / length_scale        each input; the centres c_l are mapped likewise
//   h_l = phi(|z - c_l| / sigma_l)           the hidden layer
//   y   = weights h + tail p(z)              p(z) are the monomials up to `degree`
//
// With the inputs as centres, (H + ridge I) weights' + P tail' = Y and P' weights' = 0. With other
// centres, the weights minimise |H weights' + P tail' - Y|^2 + ridge |weights|^2.
// Large data gets many such networks, each on a patch of the inputs, and a smooth blend of them.
#pragma once

#include <widrow/class_weight.hpp>
#include <widrow/model.hpp>

namespace widrow {

/// phi(r), with the signs that make each conditionally positive definite.
enum class RBFKernel : std::uint8_t {
  gaussian,              ///< exp(-r^2 / 2) / (sigma sqrt(2 pi)), equation 5.8
  multiquadric,          ///< -sqrt(1 + r^2)
  inverse_multiquadric,  ///< 1 / sqrt(1 + r^2)
  inverse_quadratic,     ///< 1 / (1 + r^2)
  thin_plate,            ///< r^2 log(r)
  cubic,                 ///< r^3
  linear,                ///< -r
  quintic,               ///< -r^5
  exponential,           ///< exp(-r)
  matern32,              ///< (1 + s) exp(-s), for s = sqrt(3) r
  matern52,              ///< (1 + s + s^2 / 3) exp(-s), for s = sqrt(5) r
  automatic,             ///< Chosen from the data, but the Gaussian if `sigma` is given.
};

enum class CenterRule : std::uint8_t {
  automatic,  ///< The inputs, in overlapping patches once they are too many for one system.
  inputs,     ///< The distinct rows of X, in order.
  greedy,     ///< Rows of X picked by orthogonal least squares, until `tol` is reached.
};

enum class WidthRule : std::uint8_t {
  automatic,  ///< One width, chosen from the data.
  local,      ///< In proportion to each centre's distance from its neighbours.
};

enum class RBFSolver : std::uint8_t { solve, widrow_hoff };

/// A rule, a number of k-means centres, or the centres themselves, one a row.
using RBFCenters = std::variant<CenterRule, std::size_t, std::vector<std::vector<double>>>;

struct RBFOptions {
  RBFCenters centers = CenterRule::automatic;
  /// A rule, one width, or one a centre.
  std::variant<WidthRule, double, std::vector<double>> sigma = WidthRule::automatic;
  RBFKernel kernel = RBFKernel::automatic;
  /// One for all points or one a row of X. "auto" goes by marginal likelihood, but with `sigma`
  /// given it adds nothing unless the system needs it.
  std::variant<Auto, double, std::vector<double>> ridge = Auto::automatic;
  /// Of the polynomial tail; std::nullopt for none. "auto" is the least that the kernel needs,
  /// and at least 0 unless `sigma` is given.
  std::variant<Auto, std::optional<std::size_t>> degree = Auto::automatic;
  /// One an input. "auto" finds how much each input matters, unless `sigma` is given.
  std::variant<Auto, std::vector<double>> length_scale = Auto::automatic;
  /// Bounds the automatic and the greedy centres.
  std::optional<std::size_t> max_centers{};
  /// How `fit` finds the output weights. On a fitted model, see `partial_fit`.
  RBFSolver solver = RBFSolver::solve;
  LearningRate learning_rate = Auto::automatic;
  std::size_t max_epochs = 100;
  /// The mean squared error at which Widrow-Hoff learning and greedy selection stop.
  std::optional<double> tol{};
  std::optional<std::size_t> patience{};
  bool shuffle = true;
  std::optional<std::uint64_t> random_state{};
  std::optional<std::size_t> n_threads{};
};

/// What RBFNetwork and RBFClassifier share.
class WIDROW_API RBFModel : public Model {
 public:
  /// `x` is (rows, inputs).
  void fit(const View& x, const View& y, const Hooks& hooks = {}) {
    Model::fit({{"X", x}, {"y", y}}, hooks);
  }
  void fit(const View& x, const View& y, const View& sample_weight, const Hooks& hooks = {}) {
    Model::fit({{"X", x}, {"y", y}, {"sample_weight", sample_weight}}, hooks);
  }
  /// Widrow-Hoff learning of the weights. A network that chose its kernel and its centres is
  /// solved afresh instead if it has patches, if it began with a single row, or if most of the rows
  /// lie beyond its centres. Single rows then wait until there is one for every 32 centres.
  void partial_fit(const View& x, const View& y, std::optional<std::size_t> epochs = 1,
                   const Hooks& hooks = {}) {
    Model::partial_fit({{"X", x}, {"y", y}}, epochs, hooks);
  }
  using Model::fit;
  using Model::partial_fit;

  /// (rows, centres)
  [[nodiscard]] Array hidden_activations(const View& x) const {
    return apply("hidden_activations", x);
  }
  /// The derivatives of the outputs in the caller's units: (rows, outputs, inputs), or
  /// (rows, inputs) where the prediction is (rows).
  [[nodiscard]] Array jacobian(const View& x) const { return apply("jacobian", x); }

  /// The kernel in use, which is never `automatic`.
  [[nodiscard]] RBFKernel kernel() const {
    return static_cast<RBFKernel>(array("kernel").values<std::int64_t>()[0]);
  }
  /// (inputs)
  [[nodiscard]] Array length_scale() const { return array("length_scale"); }
  /// (centres, outputs): each centre's target less what the other centres predict for it.
  [[nodiscard]] Array leave_one_out_residuals() const {
    return call("leave_one_out_residuals", {}).take("result");
  }
  /// (centres, inputs), in the caller's units.
  [[nodiscard]] Array centers() const { return array("centers"); }
  /// A scalar, or one width a centre.
  [[nodiscard]] Array sigma() const { return array("sigma"); }
  /// (outputs, centres)
  [[nodiscard]] Array weights() const { return array("weights"); }
  /// (outputs, terms), or (patches, outputs, terms)
  [[nodiscard]] Array tail() const { return array("tail"); }

 protected:
  RBFModel(std::string_view kind, const RBFOptions& options);
  RBFModel(const detail::Settings& options, std::string_view kind) : Model(options, kind) {}
  RBFModel(Model&& model, std::string_view kind) : Model(std::move(model), kind) {}
};

/// `y` is (rows) or (rows, outputs).
class WIDROW_API RBFNetwork : public RBFModel {
 public:
  explicit RBFNetwork(const RBFOptions& options = {}) : RBFModel("RBFNetwork", options) {}
  /// For a loaded model: `RBFNetwork(Model::load(path))`.
  explicit RBFNetwork(Model model) : RBFModel(std::move(model), "RBFNetwork") {}
  /// `weights` is (outputs, centres) and `bias` (outputs). `options` must give `sigma`.
  static RBFNetwork from_weights(const View& weights, const View& centers, const View& bias,
                                 const RBFOptions& options);

  /// The standard deviation of a new observation about each prediction. Each call factors the
  /// system afresh, so pass many rows at once.
  [[nodiscard]] Array predict_std(const View& x) const { return apply("predict_std", x); }
};

/// `y` holds one whole number a row. Each class has an output that learns +1 for it and -1 for
/// the others, and the highest wins; two classes share one output.
class WIDROW_API RBFClassifier : public RBFModel {
 public:
  explicit RBFClassifier(const RBFOptions& options = {}, const ClassWeight& class_weight = {});
  explicit RBFClassifier(Model model) : RBFModel(std::move(model), "RBFClassifier") {}

  [[nodiscard]] Array decision_function(const View& x) const {
    return apply("decision_function", x);
  }
  [[nodiscard]] Array classes() const { return array("classes"); }
};

}  // namespace widrow
