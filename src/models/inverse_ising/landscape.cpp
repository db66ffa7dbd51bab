#include "models/inverse_ising/landscape.hpp"

#include "models/boltzmann/valley_search.hpp"

namespace widrow::detail::inverse_ising {
namespace {

/// ln of a valley's part of Z, with Onsager's term for the units' fluctuations.
double log_weight(const MeanField& valley, const Triangle& theta) {
  Buffer<double> variances(valley.units());
  for (std::size_t i = 0; i < valley.units(); ++i)
    variances[i] = valley.mean(i) * (1 - valley.mean(i));
  double sum = valley.log_weight();
  for_pairs(valley.units(), [&](std::size_t i, std::size_t j, std::size_t place) {
    sum += theta[place] * theta[place] * variances[i] * variances[j] / 2;
  });
  return sum;
}

/// Whether most of the units that `part` flips from home are flipped in `whole` too.
bool takes_in(const MeanField& whole, const MeanField& part, const MeanField& home) {
  int lead = 0;
  for (std::size_t i = 0; i < home.units(); ++i) {
    if (part.mode(i) != home.mode(i)) lead += whole.mode(i) == part.mode(i) ? 1 : -1;
  }
  return lead > 0;
}

/// Sets the `groups` off one after another, each time the one that those before favour most, and
/// hands on each valley that this leads to.
void join_groups(const MeanField& home, std::vector<const MeanField*> groups,
                 FunctionRef<void(const MeanField&)> found) {
  MeanField state = home;
  while (!groups.empty()) {
    Buffer<double> gains;
    for (const MeanField* group : groups) {
      double& gain = gains.emplace_back(group->log_weight());
      for (std::size_t i = 0; i < home.units(); ++i)
        gain -= (group->mean(i) - home.mean(i)) * (state.field(i) - home.field(i));
    }
    const auto best = groups.begin() + (std::ranges::max_element(gains) - gains.begin());
    for (std::size_t i = 0; i < home.units(); ++i) {
      if ((*best)->mode(i) != home.mode(i)) state.set(i, (*best)->mean(i));
    }
    groups.erase(best);
    state.settle();
    found(state);
    std::erase_if(groups, [&](const MeanField* group) { return takes_in(state, *group, home); });
  }
}

}  // namespace

Couplings as_couplings(const Triangle& theta, std::size_t units) {
  Couplings couplings;
  couplings.neighbours.reserve(units * units);
  couplings.values.reserve(units * units);
  paced(units, units, [&](std::size_t i) {
    couplings.linear.push_back(-theta[diagonal(i)]);
    for (std::size_t j = 0; j < units; ++j) couplings.add(j, i == j ? 0 : -theta[place_of(i, j)]);
    couplings.end_row();
  });
  return couplings;
}

std::vector<Burst> find_bursts(const Triangle& theta, const Target& target, const States& seeds) {
  const Couplings couplings = as_couplings(theta, seeds.units());
  MeanField start(couplings, 1, {}, false);
  for (std::size_t i = 0; i < target.units(); ++i) start.set(i, target.mean(i));
  const ValleySearch search(std::move(start), false);
  const MeanField& home = search.centre;
  std::vector<MeanField> valleys = search.others;
  const auto note = [&](const MeanField& valley) {
    const auto is_other = [&](const MeanField& known) { return valley.is_apart(known); };
    if (is_other(home) && std::ranges::all_of(valleys, is_other)) valleys.push_back(valley);
  };
  const auto is_compound = [&](const MeanField& valley) {
    return std::ranges::any_of(valleys, [&](const MeanField& part) {
      return part.distance(home) < valley.distance(home) && takes_in(valley, part, home);
    });
  };
  std::vector<const MeanField*> groups;
  for (const MeanField& valley : search.others) {
    if (!is_compound(valley)) groups.push_back(&valley);
  }
  join_groups(home, groups, note);
  for (std::size_t row = 0; row < seeds.rows(); ++row) {
    MeanField state = home;
    for (std::size_t i = 0; i < seeds.units(); ++i) state.set(i, seeds.is_active(row, i) ? 1 : 0);
    state.settle();
    note(state);
  }

  std::ranges::stable_sort(valleys, {}, [&](const MeanField& v) { return v.distance(home); });
  const double log_home = log_weight(home, theta);
  std::vector<Burst> bursts;
  for (const MeanField& valley : valleys) {
    Buffer<double> means(target.units());
    Buffer<double> loadings(target.units());
    for (std::size_t i = 0; i < target.units(); ++i)
      loadings[i] = (means[i] = valley.mean(i)) - home.mean(i);
    if (dot(loadings, loadings) < 2) continue;
    bursts.push_back({Line(std::move(loadings), target), std::move(means),
                      log_weight(valley, theta) - log_home, is_compound(valley)});
  }
  return bursts;
}

}  // namespace widrow::detail::inverse_ising
