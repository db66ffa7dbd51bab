#include "models/boltzmann/stays.hpp"

namespace widrow::detail {

bool jumps_leave_sooner(const Sampler& sampler, const Conditions& conditions,
                        const Valleys& valleys, std::uint64_t seed) {
  const std::size_t n = sampler.problem().units();
  const std::size_t count = std::max<std::size_t>(16, valleys.assemblies.size());
  const auto assembly = [&](std::size_t chain) -> const Assembly& {
    return valleys.assemblies[chain % valleys.assemblies.size()];
  };
  const auto sign = [](double step) { return static_cast<std::int8_t>(step < 0 ? 1 : -1); };
  const double span = sampler.problem().couplings.span();

  // The sweeps that chains spend on the side where they begin, for each that leaves it.
  const auto stay = [&](std::size_t side, ChainUpdate update, std::size_t sweeps) {
    ChainHeader header{.units = n, .rule = rule_of(update), .seed = seed};
    Checkpoint chains(header, count);
    Buffer<std::int8_t> signs(n);
    for (; header.index < count; ++header.index) {
      std::ranges::transform(valleys.ground.steps, signs.begin(), sign);
      for (const Assembly::Member& member : assembly(header.index).members)
        signs[member.unit] = sign(member.step[side]);
      conditions.begin_chain(chains, header, signs);
    }
    Buffer<std::int8_t> states = cleared<std::int8_t>(count * sweeps * n);
    Buffer<double> unused(2 * count * sweeps);
    sampler.advance(chains, {.samples = sweeps,
                             .states = states.data(),
                             .energies = unused.data(),
                             .magnetizations = &unused[count * sweeps]});
    double spent = 0;
    double exits = 0;
    paced(count, sweeps * n, [&](std::size_t chain) {
      bool left = false;
      for (std::size_t sweep = 0; sweep < sweeps && !left; ++sweep, ++spent) {
        const std::int8_t* values = &states[(chain * sweeps + sweep) * n];
        const double position =
            assembly(chain).position([&](std::size_t i) { return values[i] > 0 ? -span : span; });
        left = side == 0 ? position > 1.0 / 3 : position < 0.5;
      }
      exits += left ? 1 : 0;
    });
    return spent / exits;
  };

  // Mean fields order too soon. In a glass that is not yet frozen, chains drift from even the
  // deepest toward the middle, and there are no true valleys.
  if (stay(0, ChainUpdate::gibbs, 32) < 32) return false;
  // A sweep with jumps costs ten or more without, and seldom ends a stay in less than two. The cap
  // keeps a few exits by chance from passing for a gain.
  const double usual = std::min(stay(1, ChainUpdate::gibbs, 32), 64.0);
  return usual >= 8 && 4 * stay(1, ChainUpdate::jump, 8) <= usual;
}

}  // namespace widrow::detail
