#include "models/solver/inequalities.hpp"

namespace widrow::detail {
namespace {

double bound_seen_by(const Couplings& c, std::size_t slack, double weight) {
  return weight / 2 - c.linear[slack] / weight;
}

/// If s and its neighbour at entry e are slack units of one penalty, the weight of s, taken as
/// positive. Otherwise 0.
double weight_as_slack(const Couplings& c, std::uint32_t s, std::size_t e) {
  const std::uint32_t t = c.neighbours[e];
  if (c.degree(t) != c.degree(s)) return 0;
  double ratio = 0;  // a_s / a_t
  double weight = 0;
  for (std::size_t p = c.starts[s], q = c.starts[t], left = c.degree(s); --left > 0; ++p, ++q) {
    p += p == e ? 1 : 0;
    q += c.neighbours[q] == s ? 1 : 0;
    if (c.neighbours[p] != c.neighbours[q]) return 0;
    if (ratio == 0) {
      ratio = c.values[p] / c.values[q];
      if (!(ratio * c.values[e] > 0)) return 0;
      weight = std::sqrt(ratio * c.values[e]);
      if (!nearly_equal(bound_seen_by(c, s, weight), bound_seen_by(c, t, weight / ratio))) return 0;
    }
    if (!nearly_equal(c.values[p], ratio * c.values[q])) return 0;
  }
  return weight;
}

/// The penalty of which s is a slack unit. It has no slack if there is none.
Penalty inequality_at(const Couplings& c, std::uint32_t s, Pace& pace) {
  double weight = 0;
  std::vector<std::size_t> twins;
  for (std::size_t e = c.starts[s]; e < c.starts[s + 1]; ++e) {
    const double found = weight_as_slack(c, s, e);
    if (found == 0 || (weight != 0 && !nearly_equal(found, weight))) continue;
    pace(c.degree(s));
    weight = found;
    twins.push_back(e);
  }
  if (twins.empty()) return {};
  Penalty penalty{.members = {}, .slack = {{s, weight}}};
  for (std::size_t e = c.starts[s]; e < c.starts[s + 1]; ++e) {
    (std::ranges::binary_search(twins, e) ? penalty.slack : penalty.members)
        .push_back({c.neighbours[e], c.values[e] / weight});
  }
  std::ranges::stable_sort(penalty.slack, std::greater{},
                           [](const auto& member) { return std::abs(member.weight); });
  penalty.low = penalty.high = bound_seen_by(c, s, weight);
  for (const auto& member : penalty.slack)
    (member.weight > 0 ? penalty.low : penalty.high) -= member.weight;
  return penalty;
}

/// Whether the slack can reach every multiple of its least weight, and the load is always one.
bool takes_up_any_load(const Penalty& penalty) {
  const double step = std::abs(penalty.slack.back().weight);
  const auto is_whole = [&](const Penalty::Member& member) {
    return std::abs(std::remainder(member.weight, step)) < 1e-4 * step;
  };
  double reach = 0;
  for (auto member = penalty.slack.rbegin(); member != penalty.slack.rend(); ++member) {
    if (!is_whole(*member) || std::abs(member->weight) > reach + 1.5 * step) return false;
    reach += std::abs(member->weight);
  }
  return !penalty.members.empty() && std::ranges::all_of(penalty.members, is_whole);
}

/// Two members of a large group that the objective leaves alone, as a bisection does isolated
/// nodes, look like slack. As a group it has better moves.
bool is_large_group(const Penalty& penalty) {
  const double weight = penalty.slack.front().weight;
  const auto is_alike = [&](const auto& member) { return nearly_equal(member.weight, weight); };
  return penalty.low >= large_group * weight && std::ranges::all_of(penalty.slack, is_alike) &&
         std::ranges::all_of(penalty.members, is_alike);
}

}  // namespace

std::vector<Penalty> find_inequalities(const Couplings& binary) {
  std::vector<Penalty> found;
  Buffer<std::uint8_t> seen(binary.units());
  Pace pace;
  binary.for_units([&](std::uint32_t s) {
    if (seen[s] != 0) return;
    Penalty penalty = inequality_at(binary, s, pace);
    for (const auto& member : penalty.slack) seen[member.unit] = 1;
    if (!penalty.slack.empty() && takes_up_any_load(penalty) && !is_large_group(penalty))
      found.push_back(std::move(penalty));
  });
  // Items whose values are in proportion to their weights look like slack too, but span less.
  std::ranges::stable_sort(found, std::greater{}, [](const Penalty& p) { return p.high - p.low; });
  std::vector<Penalty> kept;
  Buffer<std::uint8_t> is_member(binary.units());
  for (Penalty& penalty : found) {
    if (is_member[penalty.slack[0].unit] != 0) continue;
    for (const auto& member : penalty.members) is_member[member.unit] = 1;
    kept.push_back(std::move(penalty));
  }
  return kept;
}

}  // namespace widrow::detail
