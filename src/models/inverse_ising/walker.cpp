#include "models/inverse_ising/walker.hpp"

#include <limits>
#include <numeric>

#include "models/boltzmann/enumeration.hpp"

namespace widrow::detail::inverse_ising {

Buffer<double> level_shares(const Buffer<Visits>& visits, const Buffer<double>& slopes,
                            double sure) {
  Buffer<double> logs(visits.size());
  std::partial_sum(slopes.begin(), slopes.end(), logs.begin());
  sure = std::min(sure, std::ranges::max(visits, {}, &Visits::trips).trips / 4);
  const auto anchors = [=](const Visits& level) { return level.frequent() && level.trips >= sure; };
  const std::size_t first = std::ranges::find_if(visits, anchors) - visits.begin();
  double offset = first < logs.size() ? exact_log(visits[first].mass) - logs[first] : 0;
  for (std::size_t k = 0; k < logs.size(); ++k) {
    if (anchors(visits[k])) offset = exact_log(visits[k].mass) - logs[k];
    logs[k] = visits[k].frequent() ? exact_log(visits[k].mass) : logs[k] + offset;
  }
  const double total = log_sum_exp(logs.data(), logs.size());
  for (double& value : logs) value -= total;
  return logs;
}

Walker::Walker(const Matrix<float>& weights, std::size_t visible, std::size_t home, Stream stream)
    : states(0, weights.rows() - 1, weights.rows() - 1 - visible),
      links(visible + 2),
      visits(visible + 1),
      rows_(3, weights.stride()),
      biases_(visible + 1),
      lifts_(visible + 2),
      masses_(visible + 1),
      walk_{.units = weights.rows() - 1,
            .visible = visible,
            .stride = rows_.stride(),
            .weights = weights.data(),
            .fields = rows_[0],
            .signs = rows_[1],
            .noise = rows_[2],
            .lifts = lifts_.data(),
            .level = 0,
            .first = 0},
      home_(home),
      last_trips_(visible + 1),
      sorted_(walk_.units),
      stream_(stream) {
  std::copy_n(row(walk_.units), walk_.units, walk_.fields);
  std::fill_n(walk_.signs, walk_.units, 1);
}

void Walker::drive(bool upward, std::size_t dwell) {
  constexpr float wall = std::numeric_limits<float>::infinity();
  std::ranges::fill(lifts_, upward ? -wall : wall);
  sweep();
  record();
  Buffer<float> at_home(rows_[0], rows_[2]);
  float lift = 0;
  for (std::size_t left = walk_.visible; left > 0; --left) {
    if (left % (1 + walk_.visible / 128) == 0) find_valley();
    const std::size_t next = upward ? walk_.level + 1 : walk_.level - 1;
    const std::size_t upper = std::max(walk_.level, next);
    links[upward ? upper + 1 : upper - 1].lift = lift;
    // Between walls, activity only creeps along the order of the sweep. It would heap up where it
    // enters, if that were always the same place.
    walk_.first =
        std::size_t{16} * stream_.below(static_cast<std::uint32_t>((walk_.visible + 15) / 16));
    float push = upward ? 0.5F : -0.5F;
    for (std::size_t done = 0; done < dwell || walk_.level != next; ++done) {
      if (done > dwell) lift += std::exchange(push, 2 * push);
      lifts_[upper] = lift;
      sweep();
      record();
    }
    lifts_[upper] = upward ? wall : -wall;
    lift = static_cast<float>(-links[upper].slope());
    if (next == home_) at_home.assign(rows_[0], rows_[2]);
  }
  std::ranges::copy(at_home, rows_[0]);
  walk_.level = home_;
  walk_.first = 0;
}

void Walker::roam(std::size_t samples, std::size_t thin, const Buffer<double>& usual,
                  std::span<const Assembly> known) {
  // The assemblies take turns, and get about a third of the time.
  std::size_t turn = 0;
  std::size_t credit = 0;
  const auto advance = [&] {
    sweep();
    credit += 1 + walk_.units;
    while (!known.empty() && credit >= 16 + known[turn].members.size()) {
      credit -= 16 + known[turn].members.size();
      try_flipping(known[turn]);
      if (++turn == known.size()) turn = 0;
    }
  };
  constexpr std::size_t rounds = 16;
  std::size_t unsettled = 0;
  for (std::size_t round = 0; round < rounds; ++round) {
    choose_bias(usual);
    for (std::size_t k = 0; k < samples / rounds; ++k) {
      for (std::size_t done = 0; done < thin; ++done) {
        advance();
        if (round > 0) note_visit();
      }
      record();
      if (round > 0) ++visits[walk_.level].samples;
    }
    if (round == 0) unsettled = states.rows();
  }
  states.keep(
      [&](std::size_t r) { return r >= unsettled || visits[states.level(r)].samples < 16; });
}

void Walker::sweep() {
  const std::uint32_t key = stream_.word();
  kernels_->sweep(walk_, key, stream_.word());
  pace_(walk_.units * (1 + walk_.level / 16));
}

void Walker::record() {
  const std::size_t last = states.rows();
  states.resize(last + 1);
  Link& below = links[walk_.level];
  Link& above = links[walk_.level + 1];
  const kernels::Walking::Rates rates =
      kernels_->observe(walk_, above.lift, below.lift, states[last]);
  for (std::size_t i = walk_.visible; i < walk_.units; ++i)
    states[last][i / 32] |= (walk_.signs[i] < 0 ? 1U : 0U) << i % 32;
  ++above.lower;
  above.up += rates.up;
  ++below.upper;
  below.down += rates.down;
}

Buffer<double> Walker::slopes() const {
  Buffer<double> all(visits.size());
  for (std::size_t k = 1; k < all.size(); ++k) all[k] = links[k].slope();
  return all;
}

void Walker::note_visit() {
  const std::size_t k = walk_.level;
  const std::size_t above = k > home_ ? 1 : 0;
  if (k == home_ || above != trip_ % 2) trip_ = (trip_ | 1) + 1 + above;
  if (std::exchange(last_trips_[k], trip_) != trip_) ++visits[k].trips;
  visits[k].mass += masses_[k];
}

void Walker::find_valley() {
  Matrix<float> copy = rows_;
  kernels::Walk descent = walk_;
  descent.fields = copy[0];
  descent.signs = copy[1];
  descent.noise = copy[2];
  while (kernels_->descend(descent)) pace_(walk_.units * walk_.units / 16);
  Assembly between;
  for (std::uint32_t i = 0; i < valley_.size(); ++i) {
    if (valley_[i] != descent.signs[i]) between.members.push_back({i, valley_[i], 0});
  }
  valley_.assign(descent.signs, descent.signs + walk_.units);
  if (between.members.size() < 3) return;
  for (Assembly::Member& a : between.members) {
    for (const Assembly::Member& b : between.members)
      a.bond += a.sign * b.sign * row(a.unit)[b.unit];
    between.cohesion += a.bond / 2;
  }
  assemblies.push_back(std::move(between));
}

// By Gibbs's rule, if few members stray from one valley or the other. That holds before the flip
// just if it holds after, and then the sum over the pairs of members is `cohesion`, corrected.
void Walker::try_flipping(const Assembly& assembly) {
  constexpr std::size_t most_strays = 12;
  float* signs = walk_.signs;
  float gain = assembly.cohesion;
  float rise = 0;
  // Those that agree with the first valley gather at the front, and the others at the back.
  const Assembly::Member** front = sorted_.data();
  const Assembly::Member** back = front + assembly.members.size() - 1;
  for (const Assembly::Member& member : assembly.members) {
    const float sign = signs[member.unit];
    gain += sign * walk_.fields[member.unit];
    rise += member.unit < walk_.visible ? sign : 0;
    *front = *back = &member;
    const std::size_t agrees = sign * member.sign > 0 ? 1 : 0;
    front += agrees;
    back -= 1 - agrees;
  }
  const auto agreeing = static_cast<std::size_t>(front - sorted_.data());
  const std::size_t count = std::min(agreeing, assembly.members.size() - agreeing);
  if (count > most_strays) return;
  const Assembly::Member* const* strays = count == agreeing ? sorted_.data() : front;
  for (std::size_t a = 0; a < count; ++a) {
    gain -= 2 * strays[a]->bond;
    for (std::size_t b = 0; b < a; ++b)
      gain += 4 * strays[a]->sign * strays[b]->sign * row(strays[a]->unit)[strays[b]->unit];
  }
  const std::size_t level = walk_.level + static_cast<std::ptrdiff_t>(rise);
  const double log_odds = gain + biases_[level] - biases_[walk_.level];
  // The draw's leading zeros settle most tries without an exponential.
  const std::uint32_t draw = stream_.word();
  if (log_odds < -0.7 * (std::countl_zero(draw) + 1)) return;
  if ((draw + 0.5) * (1 + exact_exp(-log_odds)) >= 0x1p32) return;
  for (const Assembly::Member& member : assembly.members) {
    float& sign = signs[member.unit];
    dense<float>().add_scaled(walk_.fields, sign, row(member.unit), padded<float>(walk_.units));
    sign = -sign;
  }
  walk_.level = level;
}

// Time goes to the levels that the machine favours, to those that make up its variance, to those
// that the data favours, and a little to all. A hollow is filled a thirty-second short, and by at
// most 48 nats, lest an error in its depth make it a trap.
void Walker::choose_bias(const Buffer<double>& usual) {
  const Buffer<double> logs = log_shares();
  const double log_floor = exact_log(0.5 / static_cast<double>(logs.size()));
  Buffer<double> spread(logs.size());
  for (std::size_t k = 0; k < logs.size(); ++k)
    spread[k] = logs[k] +
                2 * exact_log(std::abs(static_cast<double>(k) - static_cast<double>(home_) - 0.5));
  const double variance = log_sum_exp(spread.data(), spread.size());
  for (std::size_t k = 0; k < logs.size(); ++k) {
    const std::array<double, 4> parts{logs[k], spread[k] - variance, usual[k],
                                      log_floor + std::min(logs[k] / 32, logs[k] + 48)};
    biases_[k] = log_sum_exp(parts.data(), parts.size()) - logs[k];
    if (k > 0) lifts_[k] = static_cast<float>(biases_[k] - biases_[k - 1]);
    masses_[k] = exact_exp(-biases_[k]);
  }
}

}  // namespace widrow::detail::inverse_ising
