#pragma once

#include <widrow/boltzmann.hpp>

#include "data/coding.hpp"
#include "runtime/epochs.hpp"

namespace widrow {

constexpr auto names_of(Statistics /*tag*/) { return detail::names("auto", "exact", "sampled"); }
constexpr auto names_of(Pairs /*tag*/) { return detail::names("once", "sum"); }
constexpr auto names_of(FlipRule /*tag*/) { return detail::names("metropolis", "gibbs"); }
constexpr auto names_of(Cooling /*tag*/) { return detail::names("geometric", "linear"); }

void describe(detail::Fields& fields, BoltzmannOptions& options);
void describe(detail::Fields& fields, AnnealOptions& options);
void describe(detail::Fields& fields, SolveOptions& options);
void describe(detail::Fields& fields, CompletionOptions& options);

namespace detail {

struct MatrixArguments {
  std::optional<Pairs> pairs;
  std::optional<std::size_t> n_units;
};
void describe(Fields& fields, MatrixArguments& arguments);

}  // namespace detail
}  // namespace widrow
