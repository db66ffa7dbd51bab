#include "models/population/options.hpp"

namespace widrow {

Variation::Variation(const std::map<std::string, std::vector<double>>& values) {
  const detail::Json document;
  for (const auto& [name, list] : values) {
    detail::Codec<std::vector<double>>::write(document.root().member(name), list);
  }
  json = document.text();
}

Variation Variation::from_json(std::string text) {
  Variation variation;
  variation.json = std::move(text);
  return variation;
}

Population::Population(const PopulationOptions& options) : Model(options, "Population") {}

Model Population::member(std::size_t index) const {
  const Results parts = invoke("member", {}, detail::MemberArguments{index});
  Model copy = from_bytes(std::as_bytes(parts.at("file").values<std::uint8_t>()));
  copy.set_array("errors", parts.at("errors"));
  return copy;
}

std::vector<Array> Population::hidden_activations(const View& x) const {
  std::vector<Array> layers;
  for (auto& layer : call("hidden_activations", {{"X", x}}))
    layers.push_back(std::move(layer.second));
  return layers;
}

}  // namespace widrow
