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

  // The mean number of sweeps that chains begin in their valley, of at most so many.
  const auto stay = [&](ChainUpdate update, std::size_t sweeps) {
    ChainHeader header{.units = n, .rule = rule_of(update), .seed = seed};
    Checkpoint chains(header, count);
    Buffer<std::int8_t> signs(n);
    for (; header.index < count; ++header.index) {
      std::ranges::transform(valleys.ground.steps, signs.begin(), sign);
      for (const Assembly::Member& member : assembly(header.index).members)
        signs[member.unit] = sign(member.step[1]);
      conditions.begin_chain(chains, header, signs);
    }
    Buffer<std::int8_t> states = cleared<std::int8_t>(count * sweeps * n);
    Buffer<double> unused(2 * count * sweeps);
    sampler.advance(chains, {.samples = sweeps,
                             .states = states.data(),
                             .energies = unused.data(),
                             .magnetizations = &unused[count * sweeps]});
    double sum = 0;
    paced(count, sweeps * n, [&](std::size_t chain) {
      const std::int8_t* values = &states[chain * sweeps * n];
      const auto step = [&](std::size_t unit) { return values[unit] > 0 ? -span : span; };
      std::size_t done = 1;
      for (; done < sweeps && assembly(chain).side_of(step) == 1; ++done) values += n;
      sum += static_cast<double>(done);
    });
    return sum / static_cast<double>(count);
  };

  // A sweep with jumps costs about four of one Gibbs chain, and seldom ends a stay in less than two.
  const double usual = stay(ChainUpdate::gibbs, 64);
  return usual >= 8 && 4 * stay(ChainUpdate::jump, static_cast<std::size_t>(usual / 2)) <= usual;
}

}  // namespace widrow::detail
