// The arguments of sampling and of the partition function.
#pragma once

#include "models/boltzmann/options.hpp"

namespace widrow {

constexpr auto names_of(ChainUpdate /*tag*/) {
  return detail::names("auto", "gibbs", "cluster", "jump");
}

void describe(detail::Fields& fields, EstimateOptions& options);

namespace detail {

struct SampleArguments : SampleOptions {
  std::optional<std::size_t> n_samples;
};
void describe(Fields& fields, SampleArguments& arguments);

struct LogPartitionArguments : EstimateOptions {
  double temperature = 1;
};
void describe(Fields& fields, LogPartitionArguments& arguments);

}  // namespace detail
}  // namespace widrow
