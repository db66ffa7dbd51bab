#include "models/population/options.hpp"

namespace widrow {

template <>
struct detail::Codec<Variation> {
  static bool read(Node node, Variation& value) {
    value.json = node.is_null() ? "{}" : node.text();
    return node.is_null() || node.is_object();
  }
  static bool holds(const Variation& value, const Range& /*range*/) {
    const Json lists(value.json, "vary");
    return std::ranges::all_of(lists.root().keys(), [&](std::string_view key) {
      return lists.root().member(key).is_list();
    });
  }
  static void write(Node node, const Variation& value) {
    node.set(Json(value.json, "vary").root());
  }
  static std::string expected(const Range& /*range*/) {
    return "a mapping from options to lists, with one value for each member";
  }
};

void describe(detail::Fields& fields, PopulationOptions& o) {
  fields.require(!o.regressor || !o.classifier, "give regressor or classifier, not both");
  MLPRole role = detail::role_of(o);
  fields("kind", role);
  if (role != detail::role_of(o)) {
    o.regressor.reset();
    o.classifier.reset();
    if (role == MLPRole::regressor) o.regressor.emplace();
    if (role == MLPRole::classifier) o.classifier.emplace();
  }
  detail::with_network(o, [&](auto& network) { fields("network", network); });
  fields("size", o.size, detail::array_extent);
  fields("vary", o.vary);
  fields("first_index", o.first_index);
  fields("weights", o.weights);
  fields("biases", o.biases);
  fields.require(o.weights.empty() || role == MLPRole::paper,
                 "only members that are an MLP can start from given weights");
  detail::describe_shared(fields, o);
  detail::with_network(o, [&](const auto& network) {
    if (!o.random_state) o.random_state = network.random_state;
    if (!o.n_threads) o.n_threads = network.n_threads;
  });
}

namespace detail {

std::size_t population_size(const PopulationOptions& options) {
  constexpr std::size_t usual = 100;
  const Json vary(options.vary.json, "vary");
  std::optional<std::size_t> size = options.size;
  for (const std::string_view name : vary.root().keys()) {
    const std::size_t length = vary.root().member(name).items().size();
    if (length == 0 || length != size.value_or(length)) {
      refuse("vary gives ", length, " values of ", name, ", but there are ", size.value_or(usual),
             " members");
    }
    size = length;
  }
  return size.value_or(usual);
}

MemberOptions::MemberOptions(const PopulationOptions& options, std::uint64_t seed)
    : options_(&options), seed_(seed), vary_(options.vary.json, "vary") {
  for (const std::string_view name : vary_.root().keys())
    lists_.emplace_back(changes_.root().member(name), vary_.root().member(name).items());
}

MLPOptions MemberOptions::of(std::size_t member) const {
  for (const auto& [change, values] : lists_) change.set(values[member]);
  MLPOptions own = with_network(*options_, [&]<class Options>(Options network) {
    network.random_state.reset();
    try {
      if (!lists_.empty()) Codec<Options>::read(changes_.root(), network);
    } catch (const Error& error) {
      refuse("vary, for member ", member, ": ", error.what());
    }
    return same_options(network);
  });
  if (!own.random_state) own.random_state = derived_seed(seed_, options_->first_index + member);
  return own;
}

}  // namespace detail
}  // namespace widrow
