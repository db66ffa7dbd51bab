#include "kernels/perceptron.hpp"

#include <cmath>

#include "models/common/scaler.hpp"
#include "models/common/supervised.hpp"
#include "models/perceptron/options.hpp"
#include "support/threads.hpp"

namespace widrow::detail {
namespace {

template <class T>
class PerceptronImpl : public Supervised<T> {
 public:
  [[nodiscard]] std::unique_ptr<Impl> clone() const override {
    return std::make_unique<PerceptronImpl>(*this);
  }
  void configure(std::string_view options) override {
    options_ = parse_options<PerceptronOptions>(options);
  }

  void learn(const Examples<T>& data, const Session& session) override {
    if (data.weights != nullptr) refuse("Perceptron takes no sample_weight");
    for (std::size_t i = 0; i < data.rows * data.outputs; ++i) {
      if (data.y[i] == 0 || data.y[i] == 1) continue;
      refuse("y at row ", i / data.outputs, " is ", data.y[i],
             "; a perceptron's targets are coded 0/1");
    }
    if (!this->fitted) {
      if (options_.scale) scaler_.fit(data.x, data.rows, data.inputs, nullptr, options_.bias);
      start(data.inputs, data.outputs, data.flat);
    }
    Scratch scratch;
    const std::span order(scratch.take<std::uint32_t>(data.rows), data.rows);
    const auto pass = [&](T rate) {
      std::size_t wrong = 0;
      for (const std::size_t row : order) {
        wrong += present(data.x + row * data.inputs, data.y + row * data.outputs, rate);
        if (row % 1024 == 1023) poll();
      }
      return static_cast<double>(wrong) / static_cast<double>(data.rows * data.outputs);
    };
    const auto epoch = [&] {
      const double rate = rate_at(options_.learning_rate, this->report.epochs, 1);
      next_order(order, options_.shuffle, stream_);
      return Epoch{pass(static_cast<T>(rate)), rate};
    };
    epochs_.run(
        this->report, session, StoppingRule::of(options_), epoch, [&] { return pass(0); },
        []() -> std::string { return "The classes may not be linearly separable"; });
  }

  void assign(const Inputs& arrays, std::string_view arguments) override {
    arrays.allow({"weights", "bias"});
    parse_options<NoOptions>(arguments);
    const View& weights = arrays.at("weights");
    expect_matrix(weights, "weights");
    const Buffer<T> values = buffer_of<T>(weights, "weights");
    Buffer<T> bias(weights.rows());
    if (const View& given = arrays.find("bias")) {
      expect_shape(given, "bias", {weights.rows()});
      bias = buffer_of<T>(given, "bias");
    }
    start(weights.columns(), weights.rows(), false);
    for (std::size_t j = 0; j < this->outputs; ++j) {
      std::copy_n(&values[j * this->inputs], this->inputs, weights_[j]);
    }
    bias_ = std::move(bias);
  }

  void score_rows(const T* x, T* y, std::size_t rows) const override {
    Scratch scratch;
    kernels::use<kernels::Perceptron<T>>().sums(layer(), scaler_.apply(x, rows, scratch), y, rows);
  }

  void predict_rows(const T* x, T* y, std::size_t rows) const override {
    score_rows(x, y, rows);
    for (std::size_t i = 0; i < rows * this->outputs; ++i)
      y[i] = std::isnan(y[i]) ? y[i] : T(y[i] > 0);
  }

  [[nodiscard]] double row_work() const override { return static_cast<double>(weights_.size()); }

  [[nodiscard]] Results call(std::string_view operation, const Inputs& arrays,
                             std::string_view arguments) const override {
    if (operation != "decision_function") return Impl::call(operation, arrays, arguments);
    const View& x = this->patterns(arrays);
    return this->map_rows(
        x, this->output_shape(x.rows()), row_work(),
        [this](const T* block, T* y, std::size_t rows) { score_rows(block, y, rows); });
  }

  [[nodiscard]] std::vector<std::string> array_names() const override {
    return {"weights", "bias"};
  }
  [[nodiscard]] Array array(std::string_view name) const override {
    return Array(name == "weights" ? weights_.view() : View(bias_));
  }

  void persist(Archive& archive) override {
    this->persist_shape(archive);
    archive("weights", weights_, true);
    archive("bias", bias_);
    archive.require(weights_.rows() == this->outputs && weights_.columns() == this->inputs &&
                        bias_.size() == this->outputs,
                    "weights");
    archive("stream", stream_);
    scaler_.persist(archive, "x_scale", this->inputs);
    epochs_.persist(archive);
  }

 private:
  void start(std::size_t n_inputs, std::size_t n_outputs, bool one_dimension) {
    weights_ = Matrix<T>::aligned(n_outputs, n_inputs);
    bias_.resize(n_outputs);
    stream_ = Stream(this->report.seed, 0);
    this->adopt_shape(n_inputs, n_outputs, one_dimension);
  }

  [[nodiscard]] typename kernels::Perceptron<T>::Layer layer() const {
    return {weights_.data(), bias_.data(), this->inputs, this->outputs, weights_.stride()};
  }

  /// Equation 1.5 for one pattern. Returns the number of wrong outputs.
  std::size_t present(const T* pattern, const T* targets, T rate) {
    Scratch scratch;
    const T* x = scaler_.apply(pattern, 1, scratch);
    T* sums = scratch.take<T>(this->outputs);
    kernels::use<kernels::Perceptron<T>>().sums(layer(), x, sums, 1);
    std::size_t wrong = 0;
    for (std::size_t j = 0; j < this->outputs; ++j) {
      const T error = targets[j] - T(sums[j] > 0);
      if (error == 0) continue;
      ++wrong;
      dense<T>().add_scaled(weights_[j], rate * error, x, this->inputs);
      if (options_.bias) bias_[j] += rate * error;
    }
    return wrong;
  }

  PerceptronOptions options_;
  Matrix<T> weights_;
  Buffer<T> bias_;
  Scaler<T> scaler_;
  Stream stream_;
  Epochs epochs_;
};

const Registration<PerceptronOptions, PerceptronImpl<float>, PerceptronImpl<double>> registered(
    "Perceptron");

}  // namespace
}  // namespace widrow::detail
