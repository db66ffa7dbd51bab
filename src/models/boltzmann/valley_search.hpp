// Finds a machine's valleys by mean fields, from nuclei that grow until they last.
#pragma once

#include <vector>

#include "models/boltzmann/mean_field.hpp"

namespace widrow::detail {

class ValleySearch {
 public:
  /// If it `descends`, each deeper valley that it finds becomes the centre.
  ValleySearch(MeanField start, bool descends);

  /// At first the valley that `start` settles in.
  MeanField centre;
  /// Those next to it.
  std::vector<MeanField> others;

 private:
  MeanField settled(MeanField state);
  bool grow(std::size_t seed);
  bool note(MeanField valley);

  bool descends_;
  /// The units that need not be seeds any more.
  Buffer<std::uint8_t> covered_;
  double cycles_left_;
};

}  // namespace widrow::detail
