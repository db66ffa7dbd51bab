#include "models/boltzmann/chains.hpp"

#include "models/boltzmann/start.hpp"

namespace widrow::detail {

Conditions::Conditions(Checkpoint& chains, std::size_t chain) {
  const ChainHeader header = chains.header(chain);
  for (std::size_t r = 0; r < header.rungs; ++r)
    temperatures.push_back(chains.temperature(chain, r));
  const std::int8_t* known = if_any(chains.known(chain), header.units);
  if (known == nullptr) return;
  clamped.resize(header.units);
  std::transform(known, known + header.units, chains.signs(chain, 0), clamped.begin(),
                 std::multiplies<std::int8_t>{});
}

void Conditions::begin_chain(Checkpoint& chains, const ChainHeader& header,
                             Buffer<std::int8_t> signs) const {
  Buffer<std::int8_t> known = cleared<std::int8_t>(signs.size());
  for (std::size_t i = 0; i < clamped.size(); ++i) {
    if (clamped[i] == 0) continue;
    known[i] = 1;
    signs[i] = clamped[i];
  }
  chains.begin_chain(header.index, header, temperatures.data(), signs.data(), known.data());
}

std::vector<double> temperatures_of(const SampleArguments& given, bool tempered) {
  if (const auto& ends = given.temperature_range) {
    if (!tempered) refuse("temperature_range applies to temper alone");
    if (given.temperature) refuse("pass temperatures or a temperature_range, not both");
    if (ends->size() != 2 || ends->front() == ends->back()) {
      refuse("temperature_range must be two different temperatures, the ends of the ladder");
    }
    return *ends;
  }
  std::vector<double> listed = given.temperature.value_or(std::vector{1.0});
  const bool ordered =
      std::ranges::is_sorted(listed) || std::ranges::is_sorted(listed, std::greater{});
  if (tempered && (listed.size() < 2 || !ordered || std::ranges::min(listed) == 0)) {
    refuse(
        "tempering needs two or more temperatures, all above 0, in rising or falling order; or a "
        "temperature_range");
  }
  if (listed.empty()) refuse("temperature is an empty list");
  return listed;
}

Checkpoint new_chains(const Couplings& couplings, const Inputs& arrays,
                      const SampleArguments& given, const std::vector<double>& temperatures,
                      std::uint64_t seed, bool tempered) {
  const bool one_each = !tempered && temperatures.size() > 1;
  const std::size_t listed = temperatures.size();
  if (one_each && given.n_chains.value_or(listed) != listed) {
    refuse("temperature must be one number, or one a chain; got ", listed,
           " for n_chains=", given.n_chains.value_or(0));
  }
  const Start start(couplings, arrays, one_each ? listed : given.n_chains, "n_chains", 1);
  ChainHeader header{.units = couplings.units(),
                     .tempered = tempered ? 1U : 0U,
                     .rule = rule_of(given.update),
                     .rungs = tempered ? listed : 1,
                     .copies = given.overlaps.value_or(false) ? 2U : 1U,
                     .seed = seed,
                     .burn_in = given.burn_in.value_or(0),
                     .thin = given.thin.value_or(1)};
  require_memory(static_cast<double>(start.count()) * Checkpoint::row_bytes(header),
                 "the states of these chains", "run them in several calls, with first_index");
  Checkpoint chains(header, start.count());
  Pace pace;
  for (std::size_t k = 0; k < start.count(); ++k) {
    header.index = given.first_index.value_or(0) + k;
    chains.begin_chain(k, header, &temperatures[one_each ? k : 0], start.signs(k), start.known(k));
    pace(header.replicas() * (header.units + 16));
  }
  return chains;
}

Checkpoint resumed_chains(std::size_t units, const Inputs& arrays, const SampleArguments& given,
                          bool tempered) {
  Checkpoint chains(arrays.at("checkpoint"), units);
  const ChainHeader header = chains.header(0);
  const auto expect = [](bool same, std::string_view name) {
    if (same) return;
    refuse("a resumed run goes on as it began, so leave ", name,
           " out; or begin a new one, with its final_states as initial_states");
  };
  if (header.tempered != (tempered ? 1 : 0)) {
    refuse("these chains came from ", tempered ? "sample" : "temper",
           ", and only it can resume them");
  }
  expect(!arrays.find("initial_states") && !arrays.find("known"), "initial_states and known");
  expect(given.n_chains.value_or(chains.chains()) == chains.chains(), "n_chains");
  expect(given.overlaps.value_or(header.copies == 2) == (header.copies == 2), "overlaps");
  expect(given.random_state.value_or(header.seed) == header.seed, "random_state");
  expect(given.first_index.value_or(header.index) == header.index, "first_index");
  if (given.temperature_range) {
    const std::vector ends{chains.temperature(0, 0), chains.temperature(0, header.rungs - 1)};
    expect(temperatures_of(given, tempered) == ends, "temperature_range");
  }
  for (std::size_t k = 0; k < chains.chains(); ++k) {
    ChainHeader own = chains.header(k);
    own.burn_in = given.burn_in.value_or(own.burn_in);
    own.thin = given.thin.value_or(own.thin);
    chains.set_header(k, own);
    expect(given.update == ChainUpdate::automatic || given.update == own.update(), "update");
    if (!given.temperature) continue;
    const std::vector<double>& listed = *given.temperature;
    const bool one_each = !tempered && listed.size() > 1;
    expect(listed.size() == (one_each ? chains.chains() : header.rungs), "the temperature");
    for (std::size_t r = 0; r < header.rungs; ++r) {
      expect(chains.temperature(k, r) == listed[one_each ? k : r], "the temperature");
    }
  }
  return chains;
}

}  // namespace widrow::detail
