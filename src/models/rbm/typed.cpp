#include "models/boltzmann/arguments.hpp"
#include "models/rbm/options.hpp"

namespace widrow {

RBM::RBM(const RBMOptions& options) : Model(options, "RBM") {}

RBM RBM::from_weights(const View& weights, const View& visible_bias, const View& hidden_bias,
                      RBMOptions options) {
  options.n_hidden = std::max<std::size_t>(1, weights.rows());
  RBM model(options);
  model.assign(
      {{"weights", weights}, {"visible_bias", visible_bias}, {"hidden_bias", hidden_bias}});
  return model;
}

Array RBM::sample(const RBMSampleOptions& options, const View& initial_states,
                  const Hooks& hooks) const {
  return invoke("sample", {{"initial_states", initial_states}}, options, hooks).take("result");
}

Array RBM::log_likelihood(const View& x, const EstimateOptions& options, const Hooks& hooks) const {
  return invoke("log_likelihood", {{"X", x}}, options, hooks).take("result");
}

LogPartition RBM::log_partition(double temperature, const EstimateOptions& options,
                                const Hooks& hooks) const {
  const Results found =
      invoke("log_partition", {}, detail::LogPartitionArguments{options, temperature}, hooks);
  return {found.at("value").values<double>()[0], found.at("error").values<double>()[0]};
}

}  // namespace widrow
