#include "models/boltzmann/pilots.hpp"

#include <cmath>
#include <limits>

#include "data/split_chains.hpp"
#include "models/boltzmann/chains.hpp"
#include "models/boltzmann/stays.hpp"

namespace widrow::detail {
namespace {

/// Gelman and Rubin's limit. R-hat^2 - 1 is about the sweeps of one independent sample over those
/// of half a watched stretch, so pilots that pass have run for some 20 independent samples in all.
constexpr double agreeing_rhat = 1.1;
/// Pilots give up after some seconds, or after `most_sweeps`, but never before `sure_sweeps`.
constexpr double most_pilot_cycles = 3e10;
constexpr std::size_t sure_sweeps = 1024;
constexpr std::size_t most_sweeps(bool tempered) { return tempered ? 1 << 18 : 1 << 15; }

/// How a team begins and is judged.
struct Trial {
  ChainUpdate update;
  /// All its chains start with every unit on. Otherwise a quarter do, a quarter start with every
  /// unit off, and the others at random.
  bool aligned;
  /// A state and its mirror image count as the same.
  bool up_to_sign;
};

class Team {
 public:
  Team(const Sampler& sampler, const Conditions& conditions, const Trial& trial, std::uint64_t seed)
      : sampler_(&sampler),
        header_{.units = sampler.problem().units(),
                .tempered = conditions.temperatures.size() > 1 ? 1U : 0U,
                .rule = rule_of(trial.update),
                .rungs = conditions.temperatures.size(),
                .seed = pilot_seed(seed),
                // Two sweeps of single flips cost about one of clusters.
                .burn_in = trial.update == ChainUpdate::gibbs ? 64U : 32U},
        // Single flips need many starts to find a glass's valleys. Ladders and clusters roam.
        chains_(header_, header_.tempered == 0 && trial.update != ChainUpdate::cluster ? 16 : 4),
        up_to_sign_(trial.up_to_sign) {
    // Jumps would take chains to the known valleys before they could fall into any other. So those
    // chains first settle without them.
    ChainHeader first = header_;
    if (trial.update == ChainUpdate::jump) first.rule = rule_of(ChainUpdate::gibbs);
    for (std::size_t k = 0; k < chains_.chains(); ++k) {
      const int sign = trial.aligned || k % 4 == 0 ? 1 : k % 4 == 1 ? -1 : 0;
      first.index = k;
      conditions.begin_chain(chains_, first,
                             Buffer<std::int8_t>(header_.units, static_cast<std::int8_t>(sign)));
    }
    sampler.advance(chains_, {});
  }

  [[nodiscard]] ChainUpdate update() const { return header_.update(); }
  [[nodiscard]] std::size_t sweeps() const { return chains_.header(0).sweeps; }
  [[nodiscard]] bool agrees() const { return rhat_ < agreeing_rhat; }
  /// In proportion to the work that it needs in order to agree.
  [[nodiscard]] double wait() const {
    return (rhat_ * rhat_ - 1) * static_cast<double>(sweeps()) /
           static_cast<double>(header_.burn_in);
  }
  [[nodiscard]] bool spent() const {
    const double cycles = sampler_->sweep_cycles(update()) * static_cast<double>(sweeps()) *
                          static_cast<double>(chains_.chains() * header_.rungs);
    return sweeps() >= most_sweeps(header_.tempered == 1) ||
           (sweeps() >= sure_sweeps && 2 * cycles > most_pilot_cycles);
  }

  /// Runs for as long again as it has so far, and compares the chains over that stretch.
  void run_on() {
    const std::size_t samples = std::min<std::size_t>(sweeps() / 2, 128);
    const std::size_t each = chains_.chains() * header_.rungs * samples;
    for (std::size_t k = 0; k < chains_.chains(); ++k) {
      ChainHeader own = chains_.header(k);
      own.rule = header_.rule;
      own.thin = own.sweeps / samples;
      chains_.set_header(k, own);
    }
    // The overlap with one chain's state shows valleys that energy and magnetisation may not.
    const std::int8_t* last = chains_.signs(chains_.chains() - 1, 0);
    const Buffer<std::int8_t> reference(last, last + header_.rungs * header_.units);
    Buffer<double> found = cleared<double>(3 * each);
    sampler_->advance(chains_, {.samples = samples,
                                .energies = found.data(),
                                .magnetizations = &found[each],
                                .overlaps = &found[2 * each],
                                .reference = reference.data()});
    if (up_to_sign_) drop_signs(&found[each], &found[2 * each], each);
    rhat_ = 0;
    std::vector<const double*> series(chains_.chains());
    for (std::size_t observable = 0; observable < 3; ++observable) {
      for (std::size_t rung = 0; rung < header_.rungs; ++rung) {
        for (std::size_t k = 0; k < series.size(); ++k) {
          series[k] = &found[observable * each + (k * header_.rungs + rung) * samples];
        }
        rhat_ = std::max(rhat_, SplitChains(series, samples).rhat());
      }
    }
  }

  Team& run_until_agreed(std::size_t most = ~std::size_t{0}) {
    while (!agrees() && !spent() && sweeps() < most) run_on();
    return *this;
  }

 private:
  /// In whole units, so that mirror images tie exactly.
  void drop_signs(double* magnetizations, double* overlaps, std::size_t count) const {
    const auto n = static_cast<double>(header_.units);
    const double middle = n * (1 + off_value(sampler_->problem().couplings.coding)) / 2;
    for (std::size_t k = 0; k < count; ++k) {
      magnetizations[k] = std::abs(std::round(n * magnetizations[k]) - middle);
      overlaps[k] = std::abs(overlaps[k]);
    }
  }

  const Sampler* sampler_;
  ChainHeader header_;
  Checkpoint chains_;
  bool up_to_sign_;
  double rhat_ = std::numeric_limits<double>::infinity();
};

/// Runs both until one agrees, or is four times nearer to it than the other.
Team& faster_of(Team& gibbs, Team& cluster) {
  for (;;) {
    if (gibbs.sweeps() < 4 * cluster.sweeps()) gibbs.run_on();
    if (gibbs.agrees()) return gibbs;
    cluster.run_on();
    if (cluster.agrees() || gibbs.wait() > 4 * cluster.wait()) return cluster;
    if (cluster.wait() > 4 * gibbs.wait()) return gibbs;
    if (cluster.sweeps() >= sure_sweeps) return cluster.wait() < gibbs.wait() ? cluster : gibbs;
  }
}

struct Advice {
  /// A few slow units among many hardly show in the observables of the whole, and a chain may stay
  /// in a trap for longer than any pilot did. Clusters carry such units along and tear such traps
  /// apart, but single flips get twice the pilots' sweeps, and at least a thousand.
  explicit Advice(const Team& team)
      : update(team.update()),
        agreed(team.agrees()),
        burn_in(update == ChainUpdate::cluster || !agreed
                    ? team.sweeps()
                    : std::max<std::size_t>(2 * team.sweeps(), 1000)) {}

  ChainUpdate update;
  bool agreed;
  std::size_t burn_in;
};

class Pilots {
 public:
  Pilots(const Sampler& sampler, const SampleArguments& given, std::uint64_t seed)
      : sampler_(&sampler),
        given_(&given),
        seed_(seed),
        racing_(given.update == ChainUpdate::automatic &&
                !is_frustrated(sampler.problem().couplings)) {
    const Couplings& c = sampler.problem().couplings;
    symmetric_ = needed() && fields_on_signs(c).empty();
    ferromagnet_ = symmetric_ && std::ranges::all_of(c.values, [](double j) { return j < 0; });
  }

  [[nodiscard]] bool needed() const { return racing_ || !given_->burn_in; }

  /// Whether the chain starts in one of the two ground states of a ferromagnet without fields, and
  /// so in a phase of the caller's choosing.
  [[nodiscard]] bool starts_aligned(Checkpoint& chains, std::size_t k) const {
    const std::size_t n = chains.header(k).units;
    const std::int8_t* signs = chains.signs(k, 0);
    const auto all = [n](const std::int8_t* flags, int value) {
      return std::all_of(flags, flags + n, [=](int flag) { return flag == value; });
    };
    return ferromagnet_ && all(chains.known(k), 0) && (all(signs, 1) || all(signs, -1));
  }

  [[nodiscard]] Advice advise(const Conditions& conditions, bool aligned) const {
    // Without fields, a chain that keeps its sign is right in all but that. Still, a ladder is
    // there to cross the barrier, and so are clusters.
    const bool up_to_sign =
        symmetric_ && conditions.clamped.empty() && conditions.temperatures.size() == 1 && !racing_;
    const auto team = [&](ChainUpdate update) {
      const Trial trial{update, aligned && update == ChainUpdate::gibbs, up_to_sign};
      return Team(*sampler_, conditions, trial, seed_);
    };
    const bool automatic = given_->update == ChainUpdate::automatic;
    const bool plain = automatic && conditions.temperatures.size() == 1;
    Team first = team(automatic ? ChainUpdate::gibbs : given_->update);
    const auto single_flips = [&] {
      return plain ? with_jumps_if_needed(first, conditions, team)
                   : Advice(first.run_until_agreed());
    };
    if (racing_) {
      // Clusters would flip the phase that the caller chose, so single flips get the first turn.
      if (aligned && first.run_until_agreed(sure_sweeps / 2).agrees()) return Advice(first);
      Team cluster = team(ChainUpdate::cluster);
      Team& winner = faster_of(first, cluster);
      if (given_->burn_in) return Advice(winner);
      if (&winner == &cluster && cluster.run_until_agreed().agrees()) return Advice(cluster);
      const Advice advice = single_flips();
      return !advice.agreed && cluster.run_until_agreed().agrees() ? Advice(cluster) : advice;
    }
    const Advice advice = single_flips();
    if (advice.agreed || !plain) return advice;
    // In a glass one cluster swallows the rest. But a few frustrated loops do no harm, and then
    // clusters agree soon.
    Team cluster = team(ChainUpdate::cluster);
    return cluster.run_until_agreed(sure_sweeps).agrees() ? Advice(cluster) : advice;
  }

 private:
  /// Pilots agree as soon as they have all left a rare valley, so they cannot tell by themselves
  /// that it needs jumps. Without fields, the valley that holds them longest is the mirror image,
  /// which needs none. In any case jumps get as much work as slow single flips have had.
  [[nodiscard]] Advice with_jumps_if_needed(Team& gibbs, const Conditions& conditions,
                                            FunctionRef<Team(ChainUpdate)> team) const {
    const bool mirrored = symmetric_ && conditions.clamped.empty();
    if (mirrored && gibbs.run_until_agreed(sure_sweeps).agrees()) return Advice(gibbs);
    const Valleys valleys(sampler_->problem().couplings, conditions.temperatures[0],
                          conditions.clamped);
    if (valleys.assemblies.empty()) return Advice(gibbs.run_until_agreed());
    const bool needed =
        !mirrored && jumps_leave_sooner(*sampler_, conditions, valleys, pilot_seed(seed_));
    if (!needed && gibbs.run_until_agreed().sweeps() <= 4 * sure_sweeps) return Advice(gibbs);
    Team jump = team(ChainUpdate::jump);
    if (needed && jump.run_until_agreed(256).agrees()) return Advice(jump);
    jump.run_until_agreed(gibbs.run_until_agreed().sweeps() / (needed ? 32 : 128));
    return Advice(jump.agrees() ? jump : gibbs);
  }

  const Sampler* sampler_;
  const SampleArguments* given_;
  std::uint64_t seed_;
  bool racing_;
  bool symmetric_ = false;
  bool ferromagnet_ = false;
};

}  // namespace

Array follow_pilots(const Sampler& sampler, Checkpoint& chains, const SampleArguments& given) {
  const Pilots pilots(sampler, given, chains.header(0).seed);
  if (!pilots.needed()) return {};
  const auto groups = group_chains(chains, [&](std::size_t k) {
    return std::pair(pilots.starts_aligned(chains, k), Conditions(chains, k));
  });
  Array agreed = Array::of<bool>({chains.chains()});
  const auto lead = [&](std::size_t group) {
    const std::size_t first = groups[group][0];
    const Advice advice =
        pilots.advise(Conditions(chains, first), pilots.starts_aligned(chains, first));
    for (const std::size_t k : groups[group]) {
      ChainHeader header = chains.header(k);
      header.rule = rule_of(advice.update);
      header.burn_in = given.burn_in.value_or(advice.burn_in);
      chains.set_header(k, header);
      agreed.values<bool>()[k] = advice.agreed;
    }
  };
  // A lone team keeps the threads for its own chains.
  groups.size() == 1 ? lead(0) : parallel_for(groups.size(), parallel_from, lead);
  return agreed;
}

}  // namespace widrow::detail
