// A Hopfield network as its rules, recall and diagnosis see it.
#pragma once

#include "models/hopfield/couplings.hpp"
#include "models/hopfield/options.hpp"

namespace widrow::detail {

struct Network {
  Coding coding = Coding::bipolar;
  bool literal = false;
  /// None if the weights were given.
  Patterns patterns;
  SharedCouplings couplings;
};

// rules.cpp

/// Couplings in precision T for `patterns`, of which `before`, if there is one, holds the first
/// few. The perceptron rule writes to `report`, and shows `on_epoch` its weights if it is watched.
template <class T>
SharedCouplings learn(const HopfieldOptions& options, const Patterns& patterns,
                      const Network& before, Report& report, const Session& session,
                      FunctionRef<void(const SharedCouplings&)> show);

// recall.cpp

Results recall(const Network& network, const View& cues, const View& known,
               const HopfieldRecallOptions& options);
Array energy(const Network& network, const View& states);

// diagnosis.cpp

Array overlaps(const Network& network, const View& states);
Results diagnose(const Network& network, const View& states, double min_overlap);
Buffer<std::int64_t> unstable_patterns(const Network& network);
/// What fit warns of when `unstable` is not empty.
std::string instability(const Network& network, HopfieldRule rule,
                        const Buffer<std::int64_t>& unstable);

// scans.cpp

Results scan_basins(const Network& network, const View& noise, const BasinOptions& options);
Results scan_capacity(FunctionRef<Network(Patterns)> store, const View& loads,
                      const CapacityOptions& options);

}  // namespace widrow::detail
