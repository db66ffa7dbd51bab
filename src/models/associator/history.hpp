#pragma once

#include "data/checks.hpp"
#include "models/linear/linear_map.hpp"

namespace widrow::detail {

/// The weights and biases of a map, in the caller's units, as the latest call's trials went by.
template <class T>
class WeightHistory {
 public:
  explicit operator bool() const { return count.records > 0; }

  /// Starts afresh with the map as it is, or with an `every` of 0, keeps nothing.
  void begin(const LinearMap<T>& map, std::size_t every) {
    *this = {};
    every_ = every;
    if (every > 0) record(map);
  }
  /// Makes room for so many more trials, or refuses them.
  void reserve(const LinearMap<T>& map, std::size_t more) {
    if (every_ == 0) return;
    const std::size_t records = 1 + (count.trials + more) / every_;
    const double bytes = static_cast<double>(records) * static_cast<double>(map.matrix.size());
    if (records * map.outputs() <= biases_.capacity()) return;
    require_memory(2 * bytes * sizeof(T), "recording the weights", "raise record_every");
    const std::size_t room = std::max(records * map.outputs(), 2 * biases_.size());
    biases_.reserve(room);
    weights_.reserve(room * map.inputs());
  }

  /// Calls `learn(rows)` on runs of `order`, and adds up the results. `settle()` makes the map
  /// readable.
  template <class Learn, class Settle>
  double follow(const LinearMap<T>& map, std::span<const std::uint32_t> order, const Learn& learn,
                const Settle& settle) {
    if (every_ == 0) return learn(order);
    double sum = 0;
    for (Pace pace; !order.empty(); pace(map.matrix.size())) {
      const std::size_t run = std::min(order.size(), every_ - count.trials % every_);
      sum += learn(order.first(run));
      order = order.subspan(run);
      count.trials += run;
      if (count.trials % every_ != 0) continue;
      settle();
      record(map);
    }
    return sum;
  }

  [[nodiscard]] View weights(const LinearMap<T>& map) const {
    return {weights_.data(), {count.records, map.outputs(), map.inputs()}};
  }
  [[nodiscard]] View biases(const LinearMap<T>& map) const {
    return {biases_.data(), {count.records, map.outputs()}};
  }

  void persist(Archive& archive, const LinearMap<T>& map) {
    if (archive.loading() ? !archive.has("history.biases") : !*this) return;
    if (!archive.loading()) {
      archive.put("history.weights", weights(map));
      return archive.put("history.biases", biases(map));
    }
    const View all_weights = archive.get("history.weights", dtype_of<T>(), 3);
    const View all_biases = archive.get("history.biases", dtype_of<T>(), 2);
    count.records = all_biases.rows();
    archive.require(
        all_weights.shape() == weights(map).shape() && all_biases.shape() == biases(map).shape(),
        "history.weights");
    weights_ = buffer_of<T>(all_weights, "history.weights");
    biases_ = buffer_of<T>(all_biases, "history.biases");
  }

  /// Putting it back drops the later records.
  struct {
    std::size_t trials = 0;
    std::size_t records = 0;
  } count;

 private:
  void record(const LinearMap<T>& map) {
    const auto append = [&](Buffer<T>& to, typename LinearMap<T>::Part part) {
      const Array values = map.get(part);
      to.insert(to.end(), values.values<T>().begin(), values.values<T>().end());
    };
    append(weights_, LinearMap<T>::Part::weights);
    append(biases_, LinearMap<T>::Part::bias);
    ++count.records;
  }

  std::size_t every_ = 0;
  Buffer<T> weights_;
  Buffer<T> biases_;
};

}  // namespace widrow::detail
