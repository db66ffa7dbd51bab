#include "models/inverse_ising/walker.hpp"

#include <limits>

#include "models/boltzmann/enumeration.hpp"

namespace widrow::detail::inverse_ising {

void Tallies::Level::add(const Level& more) {
  *this = {samples + more.samples, up + more.up, down + more.down, visits + more.visits,
           mass + more.mass};
}

double Tallies::slope(std::size_t k) const {
  return exact_log(levels[k - 1].up / levels[k - 1].samples * levels[k].samples / levels[k].down);
}

Buffer<double> Tallies::log_shares() const {
  Buffer<double> logs(levels.size());
  const auto found = std::ranges::find_if(levels, &Level::frequented);
  const std::size_t first = found == levels.end() ? 0 : found - levels.begin();
  for (std::size_t k = first; k < logs.size(); ++k) {
    if (levels[k].frequented()) {
      logs[k] = exact_log(levels[k].mass);
    } else if (k > 0) {
      logs[k] = logs[k - 1] + slope(k);
    }
  }
  for (std::size_t k = first; k > 0; --k) logs[k - 1] = logs[k] - slope(k);
  const double total = log_sum_exp(logs.data(), logs.size());
  for (double& value : logs) value -= total;
  return logs;
}

Triangle Tallies::moments(const States& states) const {
  Buffer<double> each = log_shares();
  Buffer<double> rows(each.size());
  paced(states.rows(), 4, [&](std::size_t row) { ++rows[states.level(row)]; });
  for (std::size_t k = 0; k < each.size(); ++k) each[k] = exact_exp(each[k]) / rows[k];
  Buffer<double> weights(states.rows());
  paced(weights.size(), 4, [&](std::size_t row) { weights[row] = each[states.level(row)]; });
  return states.moments(weights);
}

Walker::Walker(const Matrix<float>& weights, std::size_t visible, Stream stream)
    : states(0, visible),
      tallies{Buffer<Tallies::Level>(visible + 1)},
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
            .level = 0},
      stream_(stream) {
  std::copy_n(row(walk_.units), walk_.units, walk_.fields);
  std::fill_n(walk_.signs, walk_.units, 1);
}

void Walker::drive(bool upward, std::size_t dwell, std::size_t home) {
  constexpr float wall = std::numeric_limits<float>::infinity();
  std::ranges::fill(lifts_, upward ? -wall : wall);
  sweep();
  record(false);
  Buffer<float> at_home(rows_[0], rows_[2]);
  float lift = 0;
  for (std::size_t left = walk_.visible; left > 0; --left) {
    if (left % (1 + walk_.visible / 128) == 0) find_valley();
    const std::size_t next = upward ? walk_.level + 1 : walk_.level - 1;
    const std::size_t upper = std::max(walk_.level, next);
    float push = upward ? 0.5F : -0.5F;
    for (std::size_t done = 0; done < dwell || walk_.level != next; ++done) {
      if (done > dwell) lift += std::exchange(push, 2 * push);
      lifts_[upper] = lift;
      sweep();
      record(false);
    }
    lifts_[upper] = upward ? wall : -wall;
    lift = static_cast<float>(-tallies.slope(upper));
    if (next == home) at_home.assign(rows_[0], rows_[2]);
  }
  std::ranges::copy(at_home, rows_[0]);
  walk_.level = home;
}

void Walker::roam(std::size_t samples, std::size_t thin, const Buffer<double>& usual,
                  std::span<const Assembly> known) {
  // The assemblies take turns, and get about a fifth of the time.
  std::size_t turn = 0;
  std::size_t credit = 0;
  const auto advance = [&] {
    sweep();
    credit += 1 + walk_.units / 2;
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
      for (std::size_t done = 0; done < thin; ++done) advance();
      record(round > 0);
    }
    if (round == 0) unsettled = states.rows();
  }
  states.keep([&](std::size_t r) {
    return r >= unsettled || !tallies.levels[states.level(r)].frequented();
  });
}

void Walker::sweep() {
  const std::uint32_t key = stream_.word();
  kernels_->sweep(walk_, key, stream_.word());
  pace_(walk_.units * (1 + walk_.level / 16));
}

void Walker::record(bool settled) {
  const std::size_t last = states.rows();
  states.resize(last + 1);
  const kernels::Walking::Rates rates = kernels_->observe(walk_, states[last]);
  const double visits = settled ? 1 : 0;
  tallies.levels[walk_.level].add({1, rates.up, rates.down, visits, visits * masses_[walk_.level]});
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
  float agreement = 0;
  float rise = 0;
  for (const Assembly::Member& member : assembly.members) {
    const float sign = signs[member.unit];
    gain += sign * walk_.fields[member.unit];
    agreement += sign * member.sign;
    rise += member.unit < walk_.visible ? sign : 0;
  }
  if (static_cast<float>(assembly.members.size()) - std::abs(agreement) > 2 * most_strays) return;
  const float side = agreement < 0 ? -1 : 1;
  std::array<const Assembly::Member*, most_strays + 1> strays{};
  std::size_t count = 0;
  for (const Assembly::Member& member : assembly.members) {
    strays[count] = &member;
    count += signs[member.unit] * member.sign != side ? 1 : 0;
  }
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

// Time goes to the levels that the machine favours, to those that the data does, and a little to
// all. A hollow is filled a thirty-second short, and by at most 48 nats, lest an error in its depth
// make it a trap.
void Walker::choose_bias(const Buffer<double>& usual) {
  const Buffer<double> logs = tallies.log_shares();
  const double log_floor = exact_log(0.5 / static_cast<double>(logs.size()));
  for (std::size_t k = 0; k < logs.size(); ++k) {
    const std::array<double, 3> parts{logs[k], usual[k],
                                      log_floor + std::min(logs[k] / 32, logs[k] + 48)};
    biases_[k] = log_sum_exp(parts.data(), parts.size()) - logs[k];
    if (k > 0) lifts_[k] = static_cast<float>(biases_[k] - biases_[k - 1]);
    masses_[k] = exact_exp(-biases_[k]);
  }
}

}  // namespace widrow::detail::inverse_ising
