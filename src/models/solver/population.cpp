#include "models/solver/population.hpp"

#include <cmath>

namespace widrow::detail {
namespace {

constexpr std::size_t least_vectors = 4;
/// Placing and measuring the reads of a stage takes as long as about 10 sweeps.
constexpr std::size_t least_stage = 64;
constexpr std::size_t most_stages = 100;

/// A spin glass chooses its valley in the upper part of its range, so a long run leaves out both
/// ends and cools linearly. Only costs of very different sizes need the geometric schedule.
Temperatures slow_cooling(const Annealer& annealer, std::size_t sweeps) {
  FlipLandscape range = annealer.landscape();
  if (range.hot > 32 * range.cold) return annealer.temperatures(sweeps);
  range.top = range.hot *= 0.75;
  range.cold *= 1.5;
  return {{.n_sweeps = sweeps, .schedule = Cooling::linear}, [&] { return range; }};
}

/// Systematic resampling, for a step from one temperature to a lower one. The square roots of the
/// Boltzmann weights keep more valleys alive than the weights do, and the deepest is often not the
/// best while it is hot.
template <class Read>
std::vector<const Read*> resampled(const std::vector<Read>& reads, double from, double to,
                                   Stream& stream) {
  const double least = best_of(reads).energy;
  std::vector<double> cumulative;
  double total = 0;
  for (const Read& read : reads) {
    const double excess = read.energy - least;
    total += excess == 0 ? 1 : exact_exp(-std::min(700.0, excess / to * (1 - to / from) / 2));
    cumulative.push_back(total);
  }
  const double offset = stream.uniform();
  std::vector<const Read*> chosen;
  for (std::size_t k = 0, at = 0; k < reads.size(); ++k) {
    const double place = (static_cast<double>(k) + offset) / static_cast<double>(reads.size());
    while (at + 1 < reads.size() && cumulative[at] < place * total) ++at;
    chosen.push_back(&reads[at]);
  }
  return chosen;
}

template <class Engine>
Candidates anneal_population(const Engine& engine, const Annealer& annealer, double work,
                             std::size_t count, Rounds& rounds, Stream& stream) {
  using Read = typename Engine::Read;
  // More work goes equally into more reads and more sweeps, at about 32 sweeps to the read.
  const double all_sweeps = work / engine.sweep_work();
  const double balanced = std::sqrt(all_sweeps / (32 * static_cast<double>(engine.reads())));
  const std::size_t vectors =
      least_vectors * std::max<std::size_t>(1, std::llround(balanced / least_vectors));
  const std::size_t sweeps = std::llround(all_sweeps) / vectors;
  const std::size_t stages = std::clamp<std::size_t>(sweeps / least_stage, 1, most_stages);
  const Temperatures temperatures =
      stages > 1 ? slow_cooling(annealer, sweeps) : annealer.temperatures(sweeps);

  std::vector<Read> reads;
  std::vector<const Read*> starts(vectors * engine.reads());
  for (std::size_t stage = 0; stage < stages; ++stage) {
    const std::size_t begin = sweeps * stage / stages;
    const std::size_t end = sweeps * (stage + 1) / stages;
    const double each = static_cast<double>(end - begin) * engine.sweep_work();
    std::vector<Read> next(starts.size());
    rounds.run(vectors, each, [&](std::size_t k, Task& task) {
      const auto own = std::span(starts).subspan(k * engine.reads(), engine.reads());
      std::vector<Read> cooled = engine.cool(own, temperatures, begin, end, task);
      Candidates best{engine.candidate(best_of(cooled))};
      std::ranges::move(cooled, &next[k * engine.reads()]);
      return best;
    });
    reads = std::move(next);
    if (end < sweeps)
      starts = resampled(reads, temperatures.at(begin), temperatures.at(end), stream);
  }
  keep_best(reads, count);
  Candidates best;
  paced(reads.size(), annealer.problem().units(),
        [&](std::size_t k) { best.push_back(engine.candidate(reads[k])); });
  return best;
}

}  // namespace

PopulationAnnealing::PopulationAnnealing(const Annealer& annealer) : annealer_(&annealer) {
  if (MultispinAnnealer::beats(annealer)) multispin_.emplace(annealer.problem());
}

double PopulationAnnealing::least_work() const {
  return least_vectors * 16 * (multispin_ ? multispin_->sweep_work() : annealer_->sweep_work());
}

Candidates PopulationAnnealing::run(double work, std::size_t count, Rounds& rounds,
                                    Stream& stream) const {
  return multispin_ ? anneal_population(*multispin_, *annealer_, work, count, rounds, stream)
                    : anneal_population(*annealer_, *annealer_, work, count, rounds, stream);
}

}  // namespace widrow::detail
