#include "models/boltzmann/arguments.hpp"

#include <iterator>
#include <limits>

namespace widrow {
namespace detail {

/// JSON has no number for it.
enum class Infinity : std::uint8_t { above };
constexpr auto names_of(Infinity /*tag*/) { return names("inf"); }

namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();
using Temperature = std::variant<double, Infinity>;

Temperature spelled(double value) {
  return value == infinity ? Temperature(Infinity::above) : Temperature(value);
}

double number(const Temperature& value) {
  return std::holds_alternative<double>(value) ? std::get<double>(value) : infinity;
}

void describe_temperatures(Fields& fields, std::string_view name,
                           std::optional<std::vector<double>>& values, const Range& range) {
  std::optional<std::vector<Temperature>> listed;
  if (values) std::ranges::transform(*values, std::back_inserter(listed.emplace()), spelled);
  fields(name, listed, range);
  values.reset();
  if (listed) std::ranges::transform(*listed, std::back_inserter(values.emplace()), number);
}

void describe_burn_in(Fields& fields, std::optional<std::size_t>& sweeps) {
  std::optional<std::variant<Auto, std::size_t>> given;
  if (sweeps) given = *sweeps;
  fields("burn_in", given);
  sweeps.reset();
  if (given && std::holds_alternative<std::size_t>(*given)) sweeps = std::get<std::size_t>(*given);
}

}  // namespace

void describe(Fields& fields, SampleArguments& arguments) {
  fields("n_samples", arguments.n_samples, {.high = array_extent.high});
  fields.require(arguments.n_samples.has_value(), "n_samples is required");
  describe_temperatures(fields, "temperature", arguments.temperature, non_negative);
  describe_temperatures(fields, "temperature_range", arguments.temperature_range, positive);
  fields("n_chains", arguments.n_chains, array_extent);
  describe_burn_in(fields, arguments.burn_in);
  fields("thin", arguments.thin, array_extent);
  fields("update", arguments.update);
  fields("keep_states", arguments.keep_states);
  fields("overlaps", arguments.overlaps);
  fields("random_state", arguments.random_state);
  fields("first_index", arguments.first_index);
}

void describe(Fields& fields, LogPartitionArguments& arguments) {
  Temperature temperature = spelled(arguments.temperature);
  fields("temperature", temperature, positive);
  arguments.temperature = number(temperature);
  widrow::describe(fields, static_cast<EstimateOptions&>(arguments));
}

}  // namespace detail

void describe(detail::Fields& fields, EstimateOptions& options) {
  fields("tol", options.tol, detail::positive);
  fields("random_state", options.random_state);
}

}  // namespace widrow
