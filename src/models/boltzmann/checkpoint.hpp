// All that a chain needs to go on, as one row of bytes. Rows stand alone, so they can be split up.
#pragma once

#include <widrow/boltzmann.hpp>

#include <algorithm>
#include <cstring>

#include "platform/random.hpp"

namespace widrow::detail {

/// An update's number in a header: 0 for Gibbs's rule, which also stands for one not yet chosen.
constexpr std::uint32_t rule_of(ChainUpdate update) {
  return static_cast<std::uint32_t>(std::max(update, ChainUpdate::gibbs)) - 1;
}

/// A chain is `copies` ladders of `rungs` replicas. Its row holds this header, each replica's
/// ReplicaState, the flags of the clamped units, and each replica's signs. Chains of one run may
/// differ in `rule`, `burn_in`, `sweeps` and `index`.
struct ChainHeader {
  std::uint64_t units = 0;
  std::uint32_t tempered = 0;
  std::uint32_t rule = 0;  ///< See `rule_of`.
  std::uint64_t rungs = 1;
  std::uint64_t copies = 1;
  std::uint64_t seed = 0;
  std::uint64_t burn_in = 0;
  std::uint64_t thin = 1;
  std::uint64_t sweeps = 0;  ///< Since the chain began.
  std::uint64_t index = 0;

  [[nodiscard]] std::size_t replicas() const { return rungs * copies; }
  [[nodiscard]] ChainUpdate update() const { return static_cast<ChainUpdate>(rule + 1); }
  [[nodiscard]] std::uint64_t burn_in_left() const { return std::max(burn_in, sweeps) - sweeps; }
  bool operator==(const ChainHeader&) const = default;
};

struct ReplicaState {
  double temperature;
  Stream stream;
};

class Checkpoint {
 public:
  /// Rows that are not yet filled in.
  Checkpoint(const ChainHeader& header, std::size_t chains);
  /// A checked copy of the caller's array, which must suit a machine of so many units.
  Checkpoint(const View& given, std::size_t units);

  /// Fills in a row, from a temperature for each rung. Null stands for signs and flags of 0.
  void begin_chain(std::size_t chain, const ChainHeader& header, const double* temperatures,
                   const std::int8_t* first_signs, const std::int8_t* clamps);

  [[nodiscard]] std::size_t chains() const { return bytes_.shape()[0]; }
  [[nodiscard]] ChainHeader header(std::size_t chain) const { return read<ChainHeader>(chain, 0); }
  void set_header(std::size_t chain, const ChainHeader& header) { write(chain, 0, header); }
  [[nodiscard]] ReplicaState replica_state(std::size_t chain, std::size_t replica) const {
    return read<ReplicaState>(chain, walker_at(replica));
  }
  [[nodiscard]] double temperature(std::size_t chain, std::size_t replica) const {
    return replica_state(chain, replica).temperature;
  }
  void set_replica_state(std::size_t chain, std::size_t replica,
                         const ReplicaState& replica_state) {
    write(chain, walker_at(replica), replica_state);
  }
  [[nodiscard]] std::int8_t* known(std::size_t chain) { return row(chain) + walker_at(replicas_); }
  [[nodiscard]] std::int8_t* signs(std::size_t chain, std::size_t replica) {
    return known(chain) + (1 + replica) * units_;
  }
  [[nodiscard]] Array release() { return std::move(bytes_); }

  static double row_bytes(const ChainHeader& header);

 private:
  static std::size_t walker_at(std::size_t replica) {
    return sizeof(ChainHeader) + replica * sizeof(ReplicaState);
  }
  [[nodiscard]] std::int8_t* row(std::size_t chain) const {
    return rows_ + chain * bytes_.shape()[1];
  }
  template <class T>
  [[nodiscard]] T read(std::size_t chain, std::size_t offset) const {
    T value;
    std::memcpy(static_cast<void*>(&value), row(chain) + offset, sizeof value);
    return value;
  }
  template <class T>
  void write(std::size_t chain, std::size_t offset, const T& value) {
    std::memcpy(row(chain) + offset, &value, sizeof value);
  }

  Array bytes_;
  std::int8_t* rows_ = nullptr;
  std::size_t units_;
  std::size_t replicas_ = 0;
};

}  // namespace widrow::detail
