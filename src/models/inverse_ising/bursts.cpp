#include "models/inverse_ising/bursts.hpp"

#include <cmath>
#include <tuple>

#include "models/inverse_ising/landscape.hpp"

namespace widrow::detail::inverse_ising {
namespace {

double share_at(double log_odds) { return 1 / (1 + exact_exp(-log_odds)); }

/// The variance along `line` that a burst would give if it had all the weight.
double reach(const Burst& burst, const Line& line) {
  const double out = dot(line.u, burst.means) - line.middle;
  return out * out;
}

/// At which a burst gives its own line this variance. Infinite if it cannot.
double log_odds_for(const Burst& burst, double variance) {
  const double rest = reach(burst, burst.line) - variance;
  return rest > 0 ? exact_log(variance / rest) : HUGE_VAL;
}

/// The log-odds that a burst should have.
struct Goal {
  double log_odds;
  /// If so, less will do.
  bool at_most = false;
};

/// Changes the couplings along the bursts' lines until each meets its goal. The lines overlap, so
/// they take turns (Hildreth's method).
void meet_goals(const std::vector<Burst>& bursts, const std::vector<Goal>& goals,
                const Target& target, Triangle& change) {
  std::vector<Buffer<double>> gains(bursts.size());
  for (std::size_t a = 0; a < bursts.size(); ++a, Pace::step()) {
    Buffer<double> home = bursts[a].means;
    add_scaled(home, -1, bursts[a].line.u);
    for (const Burst& other : bursts)
      gains[a].push_back(other.line.covariance(bursts[a].means, target) -
                         other.line.covariance(home, target));
  }
  // Goals can conflict, and then the turns run away. So the lengths that miss least are kept.
  Buffer<double> trial(bursts.size());
  Buffer<double> lengths = trial;
  double least = HUGE_VAL;
  const auto lack = [&](std::size_t a) {
    return goals[a].log_odds - bursts[a].log_odds - dot(gains[a], trial);
  };
  for (int round = 0; round < 256; ++round, Pace::step()) {
    double miss = 0;
    for (std::size_t a = 0; a < bursts.size(); ++a)
      miss += goals[a].at_most ? std::max(-lack(a), 0.0) : std::abs(lack(a));
    if (miss < least) std::tie(least, lengths) = std::pair(miss, trial);
    for (std::size_t a = 0; a < bursts.size(); ++a) {
      if (gains[a][a] > 0) trial[a] += lack(a) / gains[a][a];
      if (goals[a].at_most) trial[a] = std::min(trial[a], 0.0);
    }
  }
  for (std::size_t a = 0; a < bursts.size(); ++a) {
    if (lengths[a] != 0) bursts[a].line.add_covariance(lengths[a], target, change);
  }
}

/// A group's burst may give its line all of the data's variance, and one that is near to that stays
/// as it is. A compound one has many siblings that no search finds, so it gets a small part.
Goal allowance(const Burst& burst, const Target& target) {
  const double variance = burst.line.variance(target.moments) + 1 / target.rows;
  const double most = log_odds_for(burst, burst.compound ? variance / 32 : variance);
  if (burst.compound || burst.log_odds < most - 4) return {most, true};
  return {std::min(burst.log_odds, most)};
}

/// A few of the survey's rows that are nothing like the data.
States far_rows(const Survey& survey, const Target& target) {
  Buffer<std::size_t> rows;
  paced(survey.states.rows(), 4, [&](std::size_t row) {
    if (static_cast<double>(survey.states.level(row)) > target.far_level()) rows.push_back(row);
  });
  States some = survey.states.without_rows();
  for (std::size_t k = rows.size() / 32; k < rows.size(); k += 1 + rows.size() / 16)
    some.append(survey.states, rows[k]);
  return some;
}

}  // namespace

bool curb_bursts(const Triangle& theta, const Survey& survey, const Target& target,
                 Triangle& change) {
  const States seeds = far_rows(survey, target);
  for (int round = 0; round < 8; ++round) {
    Triangle now = theta;
    add_scaled(now, 1, change);
    const std::vector<Burst> bursts = find_bursts(now, target, seeds);
    std::vector<Goal> goals;
    double excess = 0;
    for (const Burst& burst : bursts) {
      goals.push_back(allowance(burst, target));
      // At first a compound one may keep what the steps have given it, up to the whole variance.
      const double grace = burst.compound && round == 0 ? 2 : 0;
      excess = std::max(excess, burst.log_odds - goals.back().log_odds - grace);
    }
    // Mean fields may be off by a nat, and must not undo what a survey has measured.
    if (excess < (round == 0 ? 2 : 0.5)) return round > 0;
    meet_goals(bursts, goals, target, change);
  }
  return true;
}

bool raise_bursts(const Triangle& theta, const Survey& survey, const Target& target,
                  Triangle& change) {
  const std::vector<Burst> bursts = find_bursts(theta, target, survey.states.without_rows());
  std::vector<Goal> goals;
  bool raised = false;
  for (const Burst& burst : bursts) {
    Goal& goal = goals.emplace_back(allowance(burst, target));
    if (burst.compound) {
      goal.log_odds = std::max(goal.log_odds, burst.log_odds);
      continue;
    }
    const double wanted = burst.line.variance(target.moments);
    double lack = wanted - burst.line.variance(survey.moments);
    for (std::size_t b = 0; b + 1 < goals.size(); ++b) {
      if (goals[b].at_most) continue;
      lack -= (share_at(goals[b].log_odds) - share_at(bursts[b].log_odds)) *
              reach(bursts[b], burst.line);
    }
    if (lack < wanted / 4) continue;
    const double needed =
        log_odds_for(burst, lack + share_at(burst.log_odds) * reach(burst, burst.line));
    if (needed < burst.log_odds + 1 || needed == HUGE_VAL) continue;
    goal = {needed};
    raised = true;
  }
  if (raised) meet_goals(bursts, goals, target, change);
  return raised;
}

}  // namespace widrow::detail::inverse_ising
