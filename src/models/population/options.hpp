#pragma once

#include <widrow/population.hpp>

#include "models/mlp/options.hpp"

namespace widrow {

constexpr auto names_of(MLPRole /*tag*/) {
  return detail::names("MLP", "MLPClassifier", "MLPRegressor");
}

void describe(detail::Fields& fields, PopulationOptions& options);

namespace detail {

inline MLPRole role_of(const PopulationOptions& options) {
  return options.classifier  ? MLPRole::classifier
         : options.regressor ? MLPRole::regressor
                             : MLPRole::paper;
}

/// `body(options)`, with those of whichever class the members are.
template <class Options, class Body>
auto with_network(Options& options, const Body& body) {
  if (options.classifier) return body(*options.classifier);
  return options.regressor ? body(*options.regressor) : body(options.network);
}

struct MemberArguments {
  std::size_t index = 0;
};

inline void describe(Fields& fields, MemberArguments& given) { fields("index", given.index); }

/// Makes each member's options, checked, with its seed in `random_state`.
class MemberOptions {
 public:
  /// Borrows `options`.
  MemberOptions(const PopulationOptions& options, std::uint64_t seed);
  [[nodiscard]] MLPOptions of(std::size_t member) const;

 private:
  const PopulationOptions* options_;
  std::uint64_t seed_;
  Json vary_;
  Json changes_;
  /// For each option that varies, its place in `changes_` and its values.
  std::vector<std::pair<Node, std::vector<Node>>> lists_;
};

std::size_t population_size(const PopulationOptions& options);

}  // namespace detail
}  // namespace widrow
