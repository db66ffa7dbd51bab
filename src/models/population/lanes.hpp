#pragma once

#include "models/mlp/mlp.hpp"

namespace widrow::detail {

/// A member's part in one call of fit or partial_fit.
template <class T>
struct Runner {
  Mlp<T>* net;
  TrainingSet<T>* set;
  /// The epochs it may still run in this call; 0 once it has stopped.
  std::size_t left = 0;
  bool diverged = false;
};

/// Whether the network trains in a vector lane. That sets the order of its sums, so it depends
/// on the network and its data alone.
template <class T>
bool fits_a_lane(const Mlp<T>& net, const Examples<T>& examples);

/// Whether two such networks run the same instructions.
template <class T>
bool can_share_lanes(const Mlp<T>& a, const Mlp<T>& b);

/// The networks that train together.
template <class T>
std::size_t lane_count();

/// Trains each for up to `epochs`. As one stops, the next takes its lane.
template <class T>
void train_in_lanes(std::span<Runner<T>* const> runners, std::size_t epochs,
                    const TrainingCall& request);

}  // namespace widrow::detail
