// The chains that a call of "sample" or "temper" asks for.
#pragma once

#include <map>
#include <tuple>

#include "models/boltzmann/arguments.hpp"
#include "models/boltzmann/checkpoint.hpp"
#include "models/boltzmann/couplings.hpp"

namespace widrow::detail {

/// What a chain samples, and so which chains can be compared.
struct Conditions {
  Conditions(Checkpoint& chains, std::size_t chain);

  /// Fills in the row `header.index`. The free units begin at `signs`.
  void begin_chain(Checkpoint& chains, const ChainHeader& header, Buffer<std::int8_t> signs) const;

  std::vector<double> temperatures;
  /// The signs of the clamped units, and 0 for the others; or empty.
  Buffer<std::int8_t> clamped;

  bool operator<(const Conditions& other) const {
    return std::tie(temperatures, clamped) < std::tie(other.temperatures, other.clamped);
  }
};

/// The numbers of the chains, in groups that have the same `key(chain)`.
template <class Key>
std::vector<Buffer<std::size_t>> group_chains(const Checkpoint& chains, const Key& key) {
  std::map<decltype(key(0)), std::size_t> numbers;
  std::vector<Buffer<std::size_t>> groups;
  paced(chains.chains(), chains.header(0).units + 64, [&](std::size_t chain) {
    const std::size_t number = numbers.try_emplace(key(chain), groups.size()).first->second;
    if (number == groups.size()) groups.emplace_back();
    groups[number].push_back(chain);
  });
  return groups;
}

/// The checked temperatures of new chains; of a ladder that is still to be chosen, its two ends.
std::vector<double> temperatures_of(const SampleArguments& given, bool tempered);

/// Chains before their first sweep. Signs of 0 are still to be drawn.
Checkpoint new_chains(const Couplings& couplings, const Inputs& arrays,
                      const SampleArguments& given, const std::vector<double>& temperatures,
                      std::uint64_t seed, bool tempered);

/// Those of the array "checkpoint", if the options that came with them say nothing else.
Checkpoint resumed_chains(std::size_t units, const Inputs& arrays, const SampleArguments& given,
                          bool tempered);

}  // namespace widrow::detail
