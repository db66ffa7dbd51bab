// What the attractor memories return. In every shape, the axis of cues is left out when the cue
// was one-dimensional.
#pragma once

#include <widrow/array.hpp>

namespace widrow {

/// The values are those of the array "stop", so they never change.
enum class RecallStop : std::uint8_t {
  fixed_point,  ///< A further sweep would change nothing.
  cycle,        ///< The state is that of two synchronous sweeps ago.
  budget,       ///< `max_sweeps` ran out.
};

struct Recall {
  Array states;    ///< (cues, units)
  Array energies;  ///< (cues), float64
  Array sweeps;    ///< (cues), int64. A sweep that only confirms a fixed point is not counted.
  Array stops;     ///< (cues), uint8; `stop` reads it.
  /// Passing it as `random_state` repeats the call. 0 for the memories that draw no numbers.
  std::uint64_t seed = 0;
  /// With `trace`: the start and each sweep. A cue that stops early holds its last value.
  Array trace_states;    ///< (cues, steps, units)
  Array trace_energies;  ///< (cues, steps)
  Array trace_overlaps;  ///< (cues, steps, stored patterns)

  explicit Recall(Results results)
      : states(results.take("states")),
        energies(results.take("energies")),
        sweeps(results.take("sweeps")),
        stops(results.take("stop")),
        trace_states(results.take("trace_states")),
        trace_energies(results.take("trace_energies")),
        trace_overlaps(results.take("trace_overlaps")) {
    if (const Array* drawn = results.find("seed")) seed = drawn->values<std::uint64_t>()[0];
  }

  [[nodiscard]] RecallStop stop(std::size_t cue) const {
    return static_cast<RecallStop>(stops.values<std::uint8_t>()[cue]);
  }
};

}  // namespace widrow
