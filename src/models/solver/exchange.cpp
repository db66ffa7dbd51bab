#include "models/solver/exchange.hpp"

#include <cmath>
#include <functional>

#include "linalg/matrix.hpp"
#include "models/solver/walk.hpp"

namespace widrow::detail {
namespace {

constexpr std::uint32_t no_index = Constraints::none;

/// Different units that flip together.
struct Move {
  void add(std::uint32_t unit) {
    if (std::ranges::count(flips(), unit) == 0) units[size++] = unit;
  }
  [[nodiscard]] std::span<const std::uint32_t> flips() const { return {units.data(), size}; }
  [[nodiscard]] double work() const { return 15 + 20 * static_cast<double>(size); }

  std::array<std::uint32_t, 4> units{};
  std::size_t size = 0;
};

/// Quantiles of -ln(u). A move is made if it costs less than the temperature times one of them.
const std::array<double, 1024>& thresholds() {
  static const auto table = [] {
    std::array<double, 1024> values{};
    for (double k = 0.5; double& value : values) value = -exact_log(k++ / values.size());
    return values;
  }();
  return table;
}

}  // namespace

/// One state, with its fields and loads.
class Exchanger::Chain {
 public:
  /// From all units off, it switches on those that pay, in a random order.
  Chain(const Exchanger& exchanger, Task& task)
      : exchanger_(&exchanger),
        found_(&exchanger.constraints_),
        task_(&task),
        walk_(Signs(found_->objective.units(), -1)),
        fields_(found_->objective.linear),
        loads_(found_->penalties.size()),
        changes_(loads_.size()),
        multipliers_(loads_.size()),
        on_(loads_.size()) {
    Buffer<std::uint32_t> order(exchanger.movable_.size());
    task.stream.permutation(order);
    for (const std::uint32_t k : order) attempt({{exchanger.movable_[k]}, 1}, 0);
  }

  [[nodiscard]] const Signs& best() const { return walk_.best(); }

  /// Attempts random moves until the task has done so much work.
  void run(double temperature, double until) {
    const auto& table = thresholds();
    const bool tours = !exchanger_->routes_.empty();
    for (std::size_t step = 0; task_->work() < until; ++step) {
      const double allowed = temperature * table[task_->below(table.size())];
      if (tours && step % 4 != 0) {
        attempt_reversal(any_of(exchanger_->routes_), allowed);
      } else {
        attempt(propose(), allowed);
      }
    }
  }

  /// The same by sweeps of single flips. A penalty gives way to a weak spring that holds its group
  /// near the count that it had in a local minimum, and a Lagrange multiplier that follows the
  /// spring.
  void run_softly(double temperature, double until) {
    const auto& table = thresholds();
    const double spring = temperature / 10;
    const auto excess = [&](std::size_t group) {
      return static_cast<double>(on_[group].size()) - exchanger_->counts_[group];
    };
    while (task_->work() < until) {
      for (const std::uint32_t unit : exchanger_->movable_) {
        double cost = rise(unit) * fields_[unit];
        double held = 0;
        for (const auto& [group, weight] : exchanger_->memberships_[unit]) {
          const double pull = weight * weight * exchanger_->counts_[group] + multipliers_[group];
          held += rise(unit) * (pull + spring * excess(group)) + spring / 2;
        }
        if (cost + held > temperature * table[task_->stream.word() % table.size()]) continue;
        cost += penalty_cost({{unit}, 1});
        flip(unit);
        walk_.arrive(cost);
        task_->spend(20);
      }
      for (std::size_t group = 0; group < on_.size(); ++group)
        multipliers_[group] += spring * excess(group) / 8;
      task_->spend(7 * static_cast<double>(exchanger_->movable_.size()));
    }
  }

  /// The units that are on in each group, if every penalty is a large group.
  [[nodiscard]] std::vector<double> large_counts() const {
    std::vector<double> counts;
    for (std::size_t group = 0; group < on_.size(); ++group) {
      const std::size_t on = on_[group].size();
      if (std::min(on, found_->penalties[group].members.size() - on) < large_group) return {};
      counts.push_back(static_cast<double>(on));
    }
    return counts;
  }

  /// What some random moves that go uphill, but not against a penalty, would cost. Ascending.
  std::vector<double> uphill_costs() {
    std::vector<double> costs;
    for (int k = 0; k < 2000; ++k) {
      const Move move = propose();
      const double cost = objective_cost(move);
      const double penalty = penalty_cost(move);
      if (cost > 0 && std::abs(penalty) < 1e-3 * cost) costs.push_back(cost);
    }
    std::ranges::sort(costs);
    return costs;
  }

 private:
  [[nodiscard]] bool is_on(std::uint32_t unit) const { return walk_.signs()[unit] > 0; }
  /// What a flip adds to the unit's value.
  [[nodiscard]] double rise(std::uint32_t unit) const { return -walk_.signs()[unit]; }
  template <class List>
  const typename List::value_type& any_of(const List& list) {
    return list[task_->below(list.size())];
  }

  // One move in 16 is cut short, so that loads can change too.
  Move propose() {
    const std::uint32_t unit = any_of(exchanger_->movable_);
    const std::uint32_t bits = task_->stream.word();
    Move move{{unit}, 1};
    if (bits % 32 == 0) return move;
    const auto [first, second] = found_->groups[unit];
    if (first != no_index) {
      const std::uint32_t group = second != no_index && (bits & 32) != 0 ? second : first;
      exchange(move, group);
      if (move.size == 2 && bits % 32 != 1) restore_crossings(move, group);
    } else if (const auto own = exchanger_->memberships_[unit]; !own.empty()) {
      const auto& members = found_->penalties[any_of(own).penalty].members;
      for (int k = 0; k < 2; ++k) {
        const std::uint32_t other = any_of(members).unit;
        if (is_on(other) != is_on(unit) || (move.size == 2 && (bits & 32) != 0)) move.add(other);
      }
    }
    return move;
  }

  /// A member that is on, and one that is off. Random pairs are seldom both cheap to flip, so each
  /// is the cheapest of a few, up to a quarter of those that there are. Where groups cross, one
  /// unit's cost says too little.
  void exchange(Move& move, std::uint32_t group) {
    const auto& members = found_->penalties[group].members;
    const auto& on = on_[group];
    if (on.empty()) return;
    const bool crossed = found_->groups[move.units[0]][1] != no_index;
    const std::size_t few = crossed ? 1 : std::size_t{1} << task_->below(5);
    const std::uint32_t leaving = cheapest_of(on, few, 1, std::identity{});
    const std::uint32_t coming = cheapest_of(members, few, -1, &Penalty::Member::unit);
    if (!is_on(coming)) move = {{leaving, coming}, 2};
  }

  /// Of a `few` entries in a row, the unit with this `sign` that is cheapest to flip, if any has
  /// it.
  template <class List, class Unit>
  std::uint32_t cheapest_of(const List& list, std::size_t few, std::int8_t sign, Unit unit_of) {
    const std::size_t count = std::min(few, 1 + list.size() / 4);
    static constexpr std::array barred{0.0, HUGE_VAL};
    std::size_t at = task_->below(list.size());
    std::uint32_t best = std::invoke(unit_of, list[at]);
    double least = HUGE_VAL;
    for (std::size_t k = 0; k < count; ++k, at = at + 1 == list.size() ? 0 : at + 1) {
      const std::uint32_t unit = std::invoke(unit_of, list[at]);
      const double cost = barred[walk_.signs()[unit] != sign] - sign * fields_[unit];
      best ^= (best ^ unit) & -static_cast<std::uint32_t>(cost < least);  // a branch would miss
      least = std::min(least, cost);
    }
    task_->spend(2 * static_cast<double>(count));
    return best;
  }

  /// The move takes a unit from one crossing group to another, so this takes one back.
  void restore_crossings(Move& move, std::uint32_t group) {
    const std::uint32_t from = exchanger_->crossing(move.units[0], group);
    const std::uint32_t to = exchanger_->crossing(move.units[1], group);
    if (from == no_index || to == no_index || on_[to].empty()) return;
    const std::uint32_t leaving = any_of(on_[to]);
    const std::uint32_t beside = exchanger_->crossing(leaving, to);
    const std::uint32_t coming = beside == no_index ? no_index : exchanger_->shared(beside, from);
    if (coming == no_index || is_on(coming)) return;
    move.add(leaving);
    move.add(coming);
  }

  [[nodiscard]] double objective_cost(const Move& move) const {
    double cost = 0;
    for (std::size_t k = 0; k < move.size; ++k) {
      const std::uint32_t unit = move.units[k];
      double field = fields_[unit];
      for (const std::uint32_t earlier : move.flips().first(k))
        field += rise(earlier) * coupling(found_->objective, unit, earlier);
      cost += rise(unit) * field;
    }
    return cost;
  }

  double penalty_cost(const Move& move) {
    for (const std::uint32_t unit : move.flips()) {
      for (const auto& [index, weight] : exchanger_->memberships_[unit])
        changes_[index] += rise(unit) * weight;
    }
    double cost = 0;
    for (const std::uint32_t unit : move.flips()) {
      for (const auto& [index, weight] : exchanger_->memberships_[unit]) {
        const double change = std::exchange(changes_[index], 0);
        const Penalty& penalty = found_->penalties[index];
        if (change != 0) cost += penalty.cost(loads_[index] + change) - penalty.cost(loads_[index]);
      }
    }
    return cost;
  }

  void attempt(const Move& move, double allowed) {
    task_->spend(move.work());
    const double cost = objective_cost(move) + penalty_cost(move);
    if (cost > allowed) return;
    for (const std::uint32_t unit : move.flips()) flip(unit);
    walk_.arrive(cost);
  }

  /// The unit that would take the visit of the step `from` to the step `to`, or none.
  [[nodiscard]] std::uint32_t moved_visit(std::uint32_t from, std::uint32_t to) const {
    const std::uint32_t place = exchanger_->crossing(on_[from][0], from);
    return place == no_index ? no_index : exchanger_->shared(to, place);
  }

  /// Reverses the visits between two steps. If distances are symmetric, only the two ends change
  /// the cost, so they serve as a filter. What passes is tried in full.
  void attempt_reversal(const Route& route, double allowed) {
    task_->spend(70);
    const std::size_t length = 4 + task_->below(route.steps / 2 - 1);
    const std::size_t first = task_->below(std::min(route.steps, route.groups.size() - length + 1));
    const auto steps = std::span(route.groups).subspan(first, length);
    const auto is_one_hot = [&](std::uint32_t group) { return on_[group].size() == 1; };
    double estimate = 0;
    for (const auto& [outer, inner, opposite] :
         {std::array{steps[0], steps[1], steps[length - 2]},
          std::array{steps[length - 1], steps[length - 2], steps[1]}}) {
      if (!is_one_hot(outer) || !is_one_hot(inner) || !is_one_hot(opposite)) return;
      const std::uint32_t coming = moved_visit(opposite, inner);
      if (coming == no_index) return;
      estimate += coupling(found_->objective, on_[outer][0], coming) -
                  coupling(found_->objective, on_[outer][0], on_[inner][0]);
    }
    if (estimate > allowed || !std::ranges::all_of(steps, is_one_hot)) return;

    std::vector<std::uint32_t> flips;
    for (std::size_t k = 1; k + 1 < length; ++k)
      flips.insert(flips.end(), {on_[steps[k]][0], moved_visit(steps[length - 1 - k], steps[k])});
    if (std::ranges::count(flips, no_index) != 0) return;
    double cost = 0;
    for (const std::uint32_t unit : flips) {
      cost += rise(unit) * fields_[unit] + penalty_cost({{unit}, 1});
      flip(unit);
    }
    if (cost <= allowed) return walk_.arrive(cost);
    for (const std::uint32_t unit : flips) flip(unit);
  }

  void flip(std::uint32_t unit) {
    const Couplings& c = found_->objective;
    const double change = rise(unit);
    for (std::size_t e = c.starts[unit]; e < c.starts[unit + 1]; ++e)
      fields_[c.neighbours[e]] += change * c.values[e];
    for (const auto& [index, weight] : exchanger_->memberships_[unit])
      loads_[index] += change * weight;
    for (const std::uint32_t group : found_->groups[unit]) {
      if (group == no_index) break;
      auto& on = on_[group];
      if (change > 0) {
        on.push_back(unit);
      } else {
        *std::ranges::find(on, unit) = on.back();
        on.pop_back();
      }
      task_->spend(static_cast<double>(on.size()) / 8);
    }
    walk_.flip(unit);
    task_->spend(static_cast<double>(10 + c.degree(unit)));
  }

  const Exchanger* exchanger_;
  const Constraints* found_;
  Task* task_;
  Walk walk_;
  Buffer<double> fields_;
  Buffer<double> loads_;
  /// All 0 between moves.
  Buffer<double> changes_;
  Buffer<double> multipliers_;
  /// For each group, its members that are on.
  std::vector<std::vector<std::uint32_t>> on_;
};

Exchanger::Exchanger(Constraints constraints, const Deadline& deadline)
    : constraints_(std::move(constraints)),
      memberships_(constraints_.objective.units(), constraints_.penalties),
      routes_(find_routes(constraints_)) {
  Buffer<std::uint8_t> is_slack(constraints_.objective.units());
  for (std::uint32_t index = 0; Penalty& penalty : constraints_.penalties) {
    for (const auto& member : penalty.slack) is_slack[member.unit] = 1;
    std::ranges::sort(penalty.members, {}, [&](const auto& member) {
      return std::pair(crossing(member.unit, index), member.unit);
    });
    ++index;
  }
  for (std::uint32_t unit = 0; unit < is_slack.size(); ++unit) {
    if (is_slack[unit] == 0) movable_.push_back(unit);
  }
  // As in FlipLandscape, the temperatures come from what moves cost in one local minimum.
  Task task(Stream(0, 0), deadline);
  Chain chain(*this, task);
  chain.run(0, least_work());
  counts_ = chain.large_counts();
  const std::vector<double> costs = chain.uphill_costs();
  if (costs.empty()) return;
  median_cost_ = costs[costs.size() / 2];
  cold_ = std::clamp(costs[costs.size() / 20] / 10, median_cost_ / 256, median_cost_ / 16);
}

double Exchanger::least_work() const { return 1000 * static_cast<double>(movable_.size()); }

std::uint32_t Exchanger::shared(std::uint32_t group, std::uint32_t other) const {
  const auto& members = constraints_.penalties[group].members;
  std::size_t at = 0;
  for (std::size_t size = members.size(); size > 1; size -= size / 2)
    at += crossing(members[at + size / 2].unit, group) <= other ? size / 2 : 0;
  return crossing(members[at].unit, group) == other ? members[at].unit : no_index;
}

// Each slack unit goes from its lower value to its higher if the gap has room for that.
void Exchanger::fill_slack(Signs& signs) const {
  for (const Penalty& penalty : constraints_.penalties) {
    if (penalty.slack.empty()) break;
    double gap = penalty.high + std::abs(penalty.slack.back().weight) / 2;
    for (const auto& [unit, weight] : penalty.members) gap -= signs[unit] > 0 ? weight : 0;
    for (const auto& [unit, weight] : penalty.slack) {
      const bool fits = std::abs(weight) <= gap;
      gap -= fits ? std::abs(weight) : 0;
      signs[unit] = fits == (weight > 0) ? 1 : -1;
    }
  }
}

Signs Exchanger::run(double work, Task& task) const {
  constexpr int stages = 32;
  // Tours order at about an eighth of the median cost, and partitions near all of it.
  double temperature = median_cost_ / (1U << task.below(counts_.empty() ? 4 : 2));
  const double fall = cold_ > 0 ? exact_exp(exact_log(cold_ / temperature) / (stages - 2)) : 0;
  Chain chain(*this, task);
  for (int stage = 1; stage <= stages; ++stage, temperature *= fall) {
    const double until = task.work() + work / stages;
    if (!counts_.empty() && stage + 2 < stages) {
      chain.run_softly(temperature, until);
    } else {
      chain.run(stage < stages ? temperature : 0, until);
    }
  }
  Signs signs = chain.best();
  fill_slack(signs);
  return signs;
}

}  // namespace widrow::detail
