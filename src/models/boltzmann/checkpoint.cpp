#include "models/boltzmann/checkpoint.hpp"

#include "platform/pace.hpp"
#include "runtime/options.hpp"

namespace widrow::detail {

double Checkpoint::row_bytes(const ChainHeader& header) {
  const double replicas = static_cast<double>(header.rungs) * static_cast<double>(header.copies);
  const auto units = static_cast<double>(header.units);
  return sizeof(ChainHeader) + units + replicas * (sizeof(ReplicaState) + units);
}

Checkpoint::Checkpoint(const ChainHeader& header, std::size_t chains)
    : bytes_(DType::u8, {chains, static_cast<std::size_t>(row_bytes(header))}),
      rows_(static_cast<std::int8_t*>(bytes_.data())),
      units_(header.units),
      replicas_(header.replicas()) {}

Checkpoint::Checkpoint(const View& given, std::size_t units) : units_(units) {
  const auto require = [](bool condition) {
    if (!condition)
      refuse("checkpoint is not one that sample or temper returned, or it is damaged");
  };
  require(given.dtype() == DType::u8 && given.rank() == 2 && given.rows() > 0 &&
          given.columns() > sizeof(ChainHeader));
  bytes_ = Array(given);
  rows_ = static_cast<std::int8_t*>(bytes_.data());
  const ChainHeader first = header(0);
  require(row_bytes(first) == static_cast<double>(given.columns()) && first.tempered <= 1 &&
          (first.tempered == 1 ? first.rungs >= 2 : first.rungs == 1) &&
          (first.copies == 1 || first.copies == 2) &&
          array_extent.holds(static_cast<double>(first.thin)));
  if (first.units != units) {
    refuse("the chains to resume have ", first.units, " units, but this machine has ", units);
  }
  replicas_ = first.replicas();
  Pace pace;
  for (std::size_t chain = 0; chain < chains(); ++chain) {
    ChainHeader own = header(chain);
    require(own.rule <= rule_of(ChainUpdate::jump));
    own.rule = first.rule;
    own.burn_in = first.burn_in;
    own.sweeps = first.sweeps;
    own.index = first.index;
    require(own == first);
    require(std::all_of(known(chain), known(chain) + units,
                        [](int flag) { return flag == 0 || flag == 1; }));
    for (std::size_t replica = 0; replica < replicas_; ++replica, pace(units)) {
      require(std::all_of(signs(chain, replica), signs(chain, replica + 1),
                          [](int sign) { return sign * sign == 1; }));
      const double level = temperature(chain, replica);
      require(first.tempered == 1 ? level > 0 : level >= 0);
    }
  }
}

void Checkpoint::begin_chain(std::size_t chain, const ChainHeader& header,
                             const double* temperatures, const std::int8_t* first_signs,
                             const std::int8_t* clamps) {
  const auto copy = [this](const std::int8_t* from, std::int8_t* to) {
    from != nullptr ? std::copy_n(from, units_, to) : std::fill_n(to, units_, 0);
  };
  set_header(chain, header);
  copy(clamps, known(chain));
  Pace pace;
  for (std::size_t r = 0; r < replicas_; ++r, pace(units_)) {
    const Stream stream = r == 0 ? Stream(header.seed, header.index)
                                 : Stream(derived_seed(header.seed, header.index), r);
    set_replica_state(chain, r, {temperatures[r % header.rungs], stream});
    copy(first_signs, signs(chain, r));
  }
}

}  // namespace widrow::detail
