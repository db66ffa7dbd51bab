#pragma once

#include <widrow/associator.hpp>

#include "runtime/epochs.hpp"

namespace widrow {

constexpr auto names_of(AssociatorRule /*tag*/) {
  return detail::names("pinv", "hebb", "widrow_hoff", "batch");
}

inline void describe(detail::Fields& fields, LinearAssociatorOptions& options) {
  fields("rule", options.rule);
  fields("ridge", options.ridge, detail::non_negative);
  fields.require(options.ridge == 0 || options.rule == AssociatorRule::pinv,
                 "ridge needs rule=\"pinv\"; the other rules have none");
  fields("salience", options.salience, detail::non_negative);
  fields("record_every", options.record_every, detail::positive);
  fields.require(
      !(options.salience || options.record_every) || options.rule == AssociatorRule::widrow_hoff,
      "salience and record_every need rule=\"widrow_hoff\", which learns trial by trial");
  detail::describe_shared(fields, options);
}

inline void describe(detail::Fields& fields, AutoAssociatorOptions& options) {
  fields("rule", options.rule);
  fields("n_components", options.n_components, detail::array_extent);
  fields("center", options.center);
  detail::describe_shared(fields, options);
}

inline void describe(detail::Fields& fields, AutoRecallOptions& options) {
  fields("first", options.first);
  fields("last", options.last);
  fields("steps", options.steps);
}

namespace detail {

/// The argument of weights_at.
struct Steps {
  std::optional<std::size_t> t;
};

inline void describe(Fields& fields, Steps& steps) {
  fields("t", steps.t);
  fields.require(steps.t.has_value(), "weights_at needs t, the number of steps");
}

}  // namespace detail
}  // namespace widrow
