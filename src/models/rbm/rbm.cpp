// RBM: its table of operations, and how it takes in weights, patterns and files.
#include "data/checks.hpp"
#include "models/kinds.hpp"
#include "models/rbm/contrastive_rule.hpp"
#include "models/rbm/operations.hpp"

namespace widrow::detail {
namespace {

template <class T>
class RbmImpl : public Rbm<T> {
  using Rbm<T>::layers_, Rbm<T>::coding_, Rbm<T>::options_, Rbm<T>::recent_;
  using Impl::inputs, Impl::fitted, Impl::report;

 public:
  static void declare(Table<RbmImpl> table) {
    table.fit({"X"});
    table.from_weights({"weights", "visible_bias", "hidden_bias"}, &RbmImpl::from_weights);
    table.operation("transform", {"X"}, &RbmImpl::hidden_means);
    table.operation("inverse_transform", {"X"}, &RbmImpl::visible_means);
    table.operation("free_energy", {"X"}, &RbmImpl::free_energies);
    table.operation("log_likelihood", {"X"}, arguments<EstimateOptions>, &RbmImpl::log_likelihoods);
    table.operation("log_partition", {}, arguments<LogPartitionArguments>, &RbmImpl::partition);
    table.operation("pseudo_likelihood", {"X"}, &RbmImpl::pseudo_likelihoods);
    table.operation("score_samples", {"X"}, &RbmImpl::score_samples);
    table.operation("sample", {"initial_states"}, arguments<RBMSampleOptions>, &RbmImpl::sample);
    table.array("weights", [](const RbmImpl& rbm) { return rbm.layers_.weights_view(); });
    table.array("visible_bias", [](const RbmImpl& rbm) {
      return View(rbm.layers_.visible_bias.data(), {rbm.layers_.visible});
    });
    table.array("hidden_bias", [](const RbmImpl& rbm) {
      return View(rbm.layers_.hidden_bias.data(), {rbm.layers_.hidden});
    });
  }

  void configure(const RBMOptions& options) { options_ = options; }

  void from_weights(const Inputs& arrays) {
    const View& weights = arrays.at("weights");
    expect_matrix(weights, "weights");
    if (weights.rows() != options_.n_hidden) {
      refuse("weights has ", weights.rows(), " rows, one a hidden unit, but n_hidden is ",
             options_.n_hidden);
    }
    Scratch scratch;
    layers_ = Layers<T>(weights.columns(), weights.rows());
    layers_.set_weights(values_as<T>(weights, "weights", scratch));
    const auto read = [&](std::string_view name, std::size_t size, Buffer<T>& bias) {
      if (!arrays.find(name)) return;
      expect_shape(arrays.at(name), name, {size});
      std::copy_n(values_as<T>(arrays.at(name), name, scratch), size, bias.begin());
    };
    read("visible_bias", layers_.visible, layers_.visible_bias);
    read("hidden_bias", layers_.hidden, layers_.hidden_bias);
    if (!layers_.bounded())
      refuse("weights and biases must be at most ", Layers<T>::largest, " in size");
    start(options_.coding.value_or(Coding::binary));
  }

  void train(const Inputs& data, const TrainingCall& request) override {
    const View& view = this->patterns(data);
    const std::size_t rows = view.rows();
    const std::size_t batch = std::min(options_.batch_size, rows);
    require_memory(4.0 * sizeof(T) * static_cast<double>(batch) *
                       static_cast<double>(view.columns() + options_.n_hidden),
                   "a batch of this size", "lower batch_size or n_hidden");
    Scratch scratch;
    const T* x = rows_as<T>(view, "X", 0, rows, scratch, false);
    const Coding coding =
        fitted ? coding_ : options_.coding.value_or(coding_of(x, rows * view.columns()));
    x = unit_values(x, 0, rows, view, "X", coding, scratch);
    if (!fitted) {
      layers_ =
          ContrastiveRule<T>::first_layers(x, rows, view.columns(), options_.n_hidden, report.seed);
      start(coding);
    }
    rule_.train({layers_, recent_, options_, report}, x, rows, request);
  }

  void persist(Archive& archive) override {
    layers_.persist(archive);
    archive.require(layers_.hidden == options_.n_hidden, "weights");
    archive("coding", coding_);
    archive.require(coding_ <= Coding::bipolar, "coding");
    if (archive.loading() && archive.has("recent.means")) recent_.emplace(layers_);
    if (recent_) archive.nested("recent", [&] { recent_->persist(archive); });
    rule_.persist(archive, layers_);
    if (archive.loading()) inputs = layers_.visible;
  }

 private:
  /// Probabilities show the binary coding at once, so only data of ones is read far.
  static Coding coding_of(const T* x, std::size_t size) {
    const T* telling = std::find_if(x, x + size, [](T value) { return value != 1; });
    return telling != x + size && *telling == -1 ? Coding::bipolar : Coding::binary;
  }

  void start(Coding coding) {
    coding_ = coding;
    recent_.emplace(layers_);
    rule_ = ContrastiveRule<T>(report.seed);
    inputs = layers_.visible;
    fitted = true;
  }

  ContrastiveRule<T> rule_;
};

}  // namespace

Kind rbm_kind() {
  return kind_of<RBMOptions, RbmImpl>("RBM", {"batch_size", "persistent", "n_steps"});
}

}  // namespace widrow::detail
