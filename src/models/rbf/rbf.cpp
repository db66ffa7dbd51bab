// RBFNetwork and RBFClassifier as models: their operations and arrays, by name.

#include "models/kinds.hpp"
#include "models/rbf/fit.hpp"
#include "models/rbf/online.hpp"
#include "models/rbf/options.hpp"
#include "runtime/classifier.hpp"
#include "runtime/differentiable.hpp"

namespace widrow::detail::rbf {
namespace {

/// Single rows wait for the next solve until there is one for every so many centres. A stream then
/// costs a few dozen fits for each doubling of its length.
constexpr std::size_t centers_to_a_waiting_row = 32;

template <class T>
class RbfImpl : public Differentiable<T> {
 public:
  static void declare(Table<RbfImpl> table) {
    using Self = RbfImpl;
    Differentiable<T>::declare(table);
    table.from_weights({"weights", "centers", "bias"}, &Self::from_weights);
    table.operation("hidden_activations", {"X"}, &Self::hidden_activations);
    table.operation("predict_std", {"X"}, &Self::predict_std);
    table.operation("leave_one_out_residuals", {}, &Self::leave_one_out_residuals);
    table.array("kernel", [](const Self& rbf) {
      return Array::scalar(static_cast<std::int64_t>(rbf.first().hidden().kernel()));
    });
    table.array("centers", &Self::centers);
    table.array("sigma", [](const Self& rbf) { return one_or_each(rbf.first().sigma); });
    table.array("weights", &Self::weights);
    table.array("tail", [](const Self& rbf) {
      return rbf.of_patches([](const Network<T>& net) { return net.tail.transposed_view(); });
    });
    table.array("powers", [](const Self& rbf) { return rbf.first().monomials.powers(); });
    table.array("offset", [](const Self& rbf) {
      return rbf.of_patches([](const Network<T>& net) { return View(net.map.offset()); });
    });
    table.array("length_scale",
                [](const Self& rbf) { return View(rbf.first().map.length_scale()); });
    table.array("ridge", [](const Self& rbf) { return one_or_each(rbf.first().ridge); });
    const auto process = [](const Self& rbf) { return rbf.nets_.has_error_bars(); };
    table
        .array(
            "noise",
            [](const Self& rbf) {
              return rbf.of_patches<double>([](const Network<T>& net) { return View(net.noise); });
            })
        .when(process);
    table
        .array("variance",
               [](const Self& rbf) {
                 return rbf.of_patches<double>(
                     [](const Network<T>& net) { return View(net.variance); });
               })
        .when(process);
    const auto patched = [](const Self& rbf) { return !rbf.nets_.whole(); };
    table.array("patch_starts", [](const Self& rbf) { return View(rbf.nets_.starts()); })
        .when(patched);
    table
        .array("patch_cells",
               [](const Self& rbf) {
                 return View(rbf.nets_.cells.data(), {rbf.nets_.cells.rows(), 2, rbf.inputs});
               })
        .when(patched);
    table.array("patch_margins", [](const Self& rbf) { return rbf.nets_.margins.view(); })
        .when(patched);
  }

  void configure(const RBFOptions& options) { options_ = options; }

  void learn(const Examples<T>& data, const TrainingCall& request) override {
    if (!this->fitted) {
      const bool solving = options_.solver == RBFSolver::solve;
      nets_ = fit_network(options_, classifier(), data, this->report);
      online_.start(this->report.seed, solving);
      this->adopt_shape(data.inputs, data.outputs, data.flat);
      const bool single = request.epochs && data.rows == 1;
      growing_ = single && may_grow();
      if (single && !growing_ && !std::holds_alternative<Rows>(options_.centers)) {
        this->report.warnings.emplace_back(
            "the first call places the centres, and this one had a single row; "
            "give centers, or start with a batch that covers the inputs");
      }
      if (solving) return;
    } else if (!nets_.whole() || (may_grow() && (growing_ || outgrown_by(data)))) {
      if (request.epochs != 0) solve_again(data);
      return;
    }
    online_.run(nets_.patches[0], data, options_, this->report, request);
  }

  void from_weights(const Inputs& arrays) {
    Network<T>& net = nets_.patches.emplace_back();
    net.centers = matrix_of(arrays.at("centers"), "centers");
    net.weights = matrix_of(arrays.at("weights"), "weights");
    const std::size_t n_inputs = net.centers.columns();
    const std::size_t n_outputs = net.weights.rows();
    expect_shape(arrays.at("weights"), "weights", {n_outputs, net.centers.rows()});
    net.sigma = given_widths(options_, net.centers.rows());
    if (net.sigma.empty()) refuse("from_weights needs sigma: one width, or one a centre");
    net.map = InputMap<T>(Buffer<T>(n_inputs), given_lengths<T>(options_, n_inputs));
    const View& bias = arrays.find("bias");
    net.monomials = Monomials(n_inputs, bias ? 0 : -1);
    net.tail = Matrix<T>(net.monomials.size(), n_outputs);
    if (bias) {
      expect_shape(bias, "bias", {n_outputs});
      std::ranges::copy(buffer_of<T>(bias, "bias"), net.tail.data());
    }
    net.build(options_.kernel == RBFKernel::automatic ? RBFKernel::gaussian : options_.kernel);
    nets_.build();
    online_.start(this->report.seed, true);
    this->adopt_shape(n_inputs, n_outputs, false);
  }

  void predict_rows(const T* x, T* y, std::size_t rows) const override {
    nets_.predict(x, y, rows);
  }
  [[nodiscard]] double row_work() const override { return nets_.row_work(); }

  [[nodiscard]] Array hidden_activations(const Inputs& arrays) const {
    const View& x = this->patterns(arrays);
    return this->map_rows(
        x, {x.rows(), nets_.units()}, row_work() + static_cast<double>(nets_.units()),
        [this](const T* block, T* h, std::size_t rows) { nets_.activations(block, h, rows); });
  }

  [[nodiscard]] Array predict_std(const Inputs& arrays) const {
    const View& x = this->patterns(arrays);
    expect_error_bars();
    Scratch scratch;
    Array result = Array::of<T>(this->output_shape(x.rows()));
    T* deviations = result.values<T>().data();
    nets_.deviations(values_as<T>(x, "X", scratch), deviations, x.rows());
    this->expect_finite(deviations, 0, x.rows(), this->outputs);
    return result;
  }

  [[nodiscard]] Array leave_one_out_residuals(const Inputs& /*arrays*/) const {
    expect_error_bars();
    if (!this->report.residual) {
      refuse("partial_fit has moved the weights since they were solved for; call fit again");
    }
    Array result = Array::of<T>(this->output_shape(nets_.units()));
    nets_.left_out_residuals(result.values<T>().data());
    return result;
  }

  void persist(Archive& archive) override {
    this->persist_shape(archive);
    nets_.persist(archive, options_.kernel, this->inputs, this->outputs);
    online_.persist(archive);
    if (archive.loading() ? archive.has("growing") : growing_) archive("growing", growing_);
    if (archive.loading() ? !archive.has("waiting_x") : waiting_.x.empty()) return;
    archive("waiting_x", waiting_.x);
    archive("waiting_y", waiting_.y);
    archive("waiting_weights", waiting_.weights);
    const std::size_t rows = waiting_.weights.size();
    archive.require(rows > 0 && std::ranges::min(waiting_.weights) >= 0, "waiting_weights");
    archive.require(waiting_.x.size() == rows * this->inputs, "waiting_x");
    archive.require(waiting_.y.size() == rows * this->outputs, "waiting_y");
  }

 private:
  [[nodiscard]] virtual bool classifier() const { return false; }
  [[nodiscard]] const Network<T>& first() const { return nets_.first(); }

  void jacobian_rows(const T* x, T* y, T* derivatives, std::size_t rows) const override {
    if (y != nullptr) nets_.predict(x, y, rows);
    nets_.jacobian(x, derivatives, rows);
  }
  [[nodiscard]] double jacobian_work() const override {
    const auto sums = static_cast<double>(first().weights.size() + 2 * first().centers.rows());
    return row_work() + sums * static_cast<double>(this->inputs);
  }

  void expect_error_bars() const {
    if (nets_.has_error_bars()) return;
    refuse(
        "error bars and leave-one-out residuals need a network that was solved with its data as ",
        R"(centres, one sigma and its kernel's least tail; fit it with centers="inputs")");
  }

  /// Whether the network chose its kernel, its width and its centres, and can choose again.
  [[nodiscard]] bool may_grow() const {
    return options_.kernel == RBFKernel::automatic && nets_.has_error_bars() &&
           is(options_.centers, CenterRule::automatic) &&
           is(options_.sigma, WidthRule::automatic) &&
           !std::holds_alternative<std::vector<double>>(options_.ridge);
  }

  /// Whether most rows lie outside the box around the centres. No change of the weights could learn
  /// those.
  [[nodiscard]] bool outgrown_by(const Examples<T>& data) const {
    const Matrix<T>& centers = first().centers;
    std::size_t outside = 0;
    paced(data.rows, centers.rows(), [&](std::size_t i) {
      for (std::size_t j = 0; j < data.inputs; ++j) {
        const T value = data.x[i * data.inputs + j];
        bool below = false;
        bool above = false;
        for (std::size_t l = 0; l < centers.rows() && !(below && above); ++l) {
          below = below || centers[l][j] <= value;
          above = above || centers[l][j] >= value;
        }
        if (!(below && above)) return void(++outside);
      }
    });
    return 2 * outside > data.rows;
  }

  /// Fits the points that it holds together with the new ones.
  void solve_again(const Examples<T>& data) {
    if (std::holds_alternative<std::vector<double>>(options_.ridge)) {
      refuse(
          "a network of patches with a ridge for each row cannot take more rows; call fit on all");
    }
    const std::size_t due = nets_.units() / centers_to_a_waiting_row;
    if (data.rows == 1 && waiting_.weights.size() + 1 < due) return waiting_.append(data);
    Dataset<T> all = nets_.remembered();
    all.append(waiting_.shaped_like(data));
    all.append(data);
    Report after = this->report;
    nets_ = fit_network(options_, classifier(), all.shaped_like(data), after);
    waiting_ = {};
    after.stop = Stop::solved;
    this->report = std::move(after);
    online_.start(this->report.seed, true);
  }

  static View one_or_each(const Buffer<double>& values) {
    return values.size() == 1 ? View(values.data(), Shape{}) : View(values);
  }

  /// The network's array, or those of the patches along a first axis.
  template <class Element = T, class Part>
  [[nodiscard]] Array of_patches(const Part& part) const {
    const View one = part(first());
    if (nets_.whole()) return Array(one);
    Shape shape{nets_.patches.size(), one.rows()};
    if (one.rank() == 2) shape.append(one.columns());
    Array result = Array::of<Element>(shape);
    Element* to = result.values<Element>().data();
    paced(one.shape().size() > 0 ? nets_.patches.size() : 0, 64,
          [&](std::size_t p) { convert(part(nets_.patches[p]), to + p * one.shape().size()); });
    return result;
  }

  [[nodiscard]] Array centers() const {
    Array result = Array::of<T>({nets_.units(), this->inputs});
    T* to = result.values<T>().data();
    for (const Network<T>& net : nets_.patches)
      to = std::copy_n(net.centers.data(), net.centers.size(), to);
    return result;
  }

  [[nodiscard]] Array weights() const {
    Array result = Array::of<T>({this->outputs, nets_.units()});
    T* to = result.values<T>().data();
    for (std::size_t j = 0; j < this->outputs; ++j) {
      for (const Network<T>& net : nets_.patches)
        to = std::copy_n(net.weights[j], net.centers.rows(), to);
    }
    return result;
  }

  static Matrix<T> matrix_of(const View& view, std::string_view name) {
    expect_matrix(view, name);
    Matrix<T> matrix(view.rows(), view.columns());
    std::ranges::copy(buffer_of<T>(view, name), matrix.data());
    return matrix;
  }

  RBFOptions options_;
  Patchwork<T> nets_;
  OnlineLearning<T> online_;
  bool growing_ = false;  ///< It began as a single row, so every later row is to be a centre.
  Dataset<T> waiting_;
};

/// Learns a classifier's 0/1 targets as -1/+1, so that an output above 0 speaks for its class.
template <class T>
class Signed : public RbfImpl<T> {
 public:
  void learn(const Examples<T>& data, const TrainingCall& request) override {
    Scratch scratch;
    T* signs = scratch.take<T>(data.rows * data.outputs);
    std::transform(data.y, data.y + data.rows * data.outputs, signs, [](T y) { return 2 * y - 1; });
    Examples<T> coded = data;
    coded.y = signs;
    RbfImpl<T>::learn(coded, request);
  }

 private:
  [[nodiscard]] bool classifier() const override { return true; }
};

template <class T>
using RbfClassifier = Classifier<Signed<T>>;

}  // namespace

Kind rbf_network_kind() { return kind_of<RBFOptions, RbfImpl>("RBFNetwork"); }

Kind rbf_classifier_kind() {
  return kind_of<WithClassWeight<RBFOptions>, RbfClassifier>("RBFClassifier", {"class_weight"});
}

}  // namespace widrow::detail::rbf
