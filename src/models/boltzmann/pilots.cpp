#include "models/boltzmann/pilots.hpp"

#include <cmath>
#include <map>

#include "data/split_chains.hpp"

namespace widrow::detail {
namespace {

/// Gelman and Rubin's limit. R-hat^2 - 1 is about the sweeps of one independent sample over those
/// of half a watched stretch, so pilots that pass have run for some 20 independent samples in all.
constexpr double agreeing_rhat = 1.1;
/// A few slow units among many hardly show in the observables of the whole. Single flips may leave
/// such units behind, so they get at least this burn-in; clusters carry them along.
constexpr std::size_t least_gibbs_burn_in = 1000;
/// Pilots give up after some seconds, or after `most_sweeps`, but never before `sure_sweeps`.
constexpr double most_pilot_cycles = 3e10;
constexpr std::size_t sure_sweeps = 1024;
constexpr std::size_t most_sweeps(bool tempered) { return tempered ? 1 << 18 : 1 << 15; }

/// All that pilots know of a chain.
struct Conditions {
  std::vector<double> temperatures;
  /// The signs of the clamped units, and 0 for the others; or empty.
  Buffer<std::int8_t> clamped;
  /// It starts in one of the two ground states of a ferromagnet without fields, and so in a phase
  /// of the caller's choosing.
  bool aligned = false;

  bool operator<(const Conditions& other) const {
    return std::tie(temperatures, aligned, clamped) <
           std::tie(other.temperatures, other.aligned, other.clamped);
  }
};

/// Chains with one update. The first starts with all units on, the second with all off, and the
/// others at random. But Gibbs pilots for an aligned chain all start as it does.
class Team {
 public:
  /// With `up_to_sign`, a state and its mirror image count as the same.
  Team(const Sampler& sampler, const Conditions& conditions, ChainUpdate update, std::uint64_t seed,
       bool up_to_sign)
      : sampler_(&sampler),
        header_{.units = sampler.problem().units(),
                .tempered = conditions.temperatures.size() > 1 ? 1U : 0U,
                .clustered = update == ChainUpdate::cluster ? 1U : 0U,
                .rungs = conditions.temperatures.size(),
                .seed = pilot_seed(seed),
                // Two sweeps of single flips cost about one of clusters.
                .burn_in = update == ChainUpdate::cluster ? 32U : 64U},
        // Plain Gibbs chains share a vector, so many cost no more than a few.
        chains_(header_, header_.tempered == 0 && header_.clustered == 0 ? 16 : 4),
        up_to_sign_(up_to_sign) {
    const std::size_t n = header_.units;
    const bool aligned = conditions.aligned && update == ChainUpdate::gibbs;
    Buffer<std::int8_t> signs = cleared<std::int8_t>(n);
    Buffer<std::int8_t> known = cleared<std::int8_t>(n);
    for (std::size_t k = 0; k < chains_.chains(); ++k) {
      std::ranges::fill(signs, aligned || k == 0 ? 1 : k == 1 ? -1 : 0);
      for (std::size_t i = 0; i < conditions.clamped.size(); ++i) {
        known[i] = conditions.clamped[i] != 0 ? 1 : 0;
        if (known[i] != 0) signs[i] = conditions.clamped[i];
      }
      header_.index = k;
      chains_.begin_chain(k, header_, conditions.temperatures.data(), signs.data(), known.data());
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
    Buffer<const double*> series(chains_.chains());
    for (std::size_t observable = 0; observable < 3; ++observable) {
      for (std::size_t rung = 0; rung < header_.rungs; ++rung) {
        for (std::size_t k = 0; k < series.size(); ++k) {
          series[k] = &found[observable * each + (k * header_.rungs + rung) * samples];
        }
        rhat_ = std::max(rhat_, SplitChains(series, samples).rhat());
      }
    }
  }

  void run_until_agreed(std::size_t most = ~std::size_t{0}) {
    while (!agrees() && !spent() && sweeps() < most) run_on();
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
  ChainUpdate update = ChainUpdate::gibbs;
  std::size_t sweeps = 0;
  bool agreed = false;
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

  [[nodiscard]] Conditions conditions_of(Checkpoint& chains, std::size_t k) const {
    const ChainHeader header = chains.header(k);
    const std::span known(chains.known(k), header.units);
    const std::span signs(chains.signs(k, 0), header.units);
    const auto all = [](std::span<const std::int8_t> flags, int value) {
      return std::ranges::all_of(flags, [=](std::int8_t flag) { return flag == value; });
    };
    Conditions conditions;
    for (std::size_t r = 0; r < header.rungs; ++r) {
      conditions.temperatures.push_back(chains.temperature(k, r));
    }
    if (all(known, 0)) {
      conditions.aligned = ferromagnet_ && (all(signs, 1) || all(signs, -1));
    } else {
      std::ranges::transform(signs, known, std::back_inserter(conditions.clamped),
                             std::multiplies<std::int8_t>{});
    }
    return conditions;
  }

  [[nodiscard]] Advice advise(const Conditions& conditions) const {
    // Without fields, a chain that keeps its sign is right in all but that. Still, a ladder is
    // there to cross the barrier, and so are clusters.
    const bool up_to_sign =
        symmetric_ && conditions.clamped.empty() && conditions.temperatures.size() == 1 && !racing_;
    const auto team = [&](ChainUpdate update) {
      return Team(*sampler_, conditions, update, seed_, up_to_sign);
    };
    const auto advice = [](const Team& of) {
      return Advice{of.update(), of.sweeps(), of.agrees()};
    };
    if (racing_) {
      Team gibbs = team(ChainUpdate::gibbs);
      // Clusters would flip the phase that the caller chose, so single flips get the first turn.
      if (conditions.aligned) gibbs.run_until_agreed(sure_sweeps / 2);
      if (gibbs.agrees()) return advice(gibbs);
      Team cluster = team(ChainUpdate::cluster);
      Team& winner = faster_of(gibbs, cluster);
      if (!given_->burn_in) winner.run_until_agreed();
      return advice(winner);
    }
    const bool automatic = given_->update == ChainUpdate::automatic;
    Team first = team(automatic ? ChainUpdate::gibbs : given_->update);
    first.run_until_agreed();
    if (first.agrees() || !automatic || conditions.temperatures.size() > 1) return advice(first);
    // In a glass one cluster swallows the rest. But a few frustrated loops do no harm, and then
    // clusters agree soon.
    Team second = team(ChainUpdate::cluster);
    second.run_until_agreed(sure_sweeps);
    return advice(second.agrees() ? second : first);
  }

 private:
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
  std::map<Conditions, Buffer<std::size_t>> alike;
  paced(chains.chains(), sampler.problem().units() + 64,
        [&](std::size_t k) { alike[pilots.conditions_of(chains, k)].push_back(k); });
  std::vector<const decltype(alike)::value_type*> groups;
  groups.reserve(alike.size());
  for (const auto& group : alike) groups.push_back(&group);

  Array agreed = Array::of<bool>({chains.chains()});
  const auto lead = [&](std::size_t group) {
    const Advice advice = pilots.advise(groups[group]->first);
    const bool clustered = advice.update == ChainUpdate::cluster;
    for (const std::size_t k : groups[group]->second) {
      ChainHeader header = chains.header(k);
      header.clustered = clustered ? 1 : 0;
      header.burn_in =
          given.burn_in.value_or(std::max(advice.sweeps, clustered ? 0 : least_gibbs_burn_in));
      chains.set_header(k, header);
      agreed.values<bool>()[k] = advice.agreed;
    }
  };
  // A lone team keeps the threads for its own chains.
  groups.size() == 1 ? lead(0) : parallel_for(groups.size(), parallel_from, lead);
  return agreed;
}

}  // namespace widrow::detail
