#include "models/inverse_ising/walker.hpp"

#include <limits>

namespace widrow::detail::inverse_ising {
namespace {

/// What a chain's samples show of the flips between a level and the one below.
struct Link {
  /// ln(the upper level's share / the lower's), by detailed balance.
  [[nodiscard]] double slope() const { return exact_log(up / lower * upper / down) - lift; }

  /// The bias under which the rates are taken. If it makes the two levels about equal, most of the
  /// rates' noise cancels from link to link (Bennett's acceptance ratio).
  float lift = 0;
  /// The number of samples at either level, and the sums of their Walking::Rates.
  double lower = 0;
  double upper = 0;
  double up = 0;
  double down = 0;
};

}  // namespace

Walker::Walker(const Matrix<float>& weights, const Couplings& couplings, std::size_t visible,
               Stream stream)
    : rows_(3, weights.stride()),
      lifts_(visible + 2),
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
      now_{&couplings, Buffer<double>(walk_.units), Buffer<double>(walk_.units)},
      jump_(couplings),
      stream_(stream) {
  std::copy_n(weights[walk_.units], walk_.units, walk_.fields);
  std::fill_n(walk_.signs, walk_.units, 1);
}

// It is held between two levels at a time, for two sweeps or until it is at the upper one.
Trail Walker::climb(std::size_t home) {
  constexpr float wall = std::numeric_limits<float>::infinity();
  Trail trail{no_states(), Buffer<double>(walk_.visible + 1)};
  // Link k leads up to level k. The first and the last lead nowhere.
  Buffer<Link> links(walk_.visible + 2);
  const auto advance = [&] {
    sweep();
    record(trail.states);
    Link& below = links[walk_.level];
    Link& above = links[walk_.level + 1];
    const kernels::Walking::Rates rates = kernels_->rates(walk_, above.lift, below.lift);
    ++above.lower;
    above.up += rates.up;
    ++below.upper;
    below.down += rates.down;
  };
  std::ranges::fill(lifts_, -wall);
  advance();
  Buffer<float> at_home(rows_[0], rows_[2]);
  float lift = 0;
  for (std::size_t next = 1; next <= walk_.visible; ++next) {
    links[next + 1].lift = lift;
    // Between walls, activity only creeps along the order of the sweep. It would heap up where it
    // enters, if that were always the same place.
    walk_.first =
        std::size_t{16} * stream_.below(static_cast<std::uint32_t>((walk_.visible + 15) / 16));
    float push = 0.5F;
    for (std::size_t done = 0; done < 2 || walk_.level != next; ++done) {
      if (done > 2) lift += std::exchange(push, 2 * push);
      lifts_[next] = lift;
      advance();
    }
    lifts_[next] = wall;
    lift = static_cast<float>(-links[next].slope());
    if (next == home) at_home.assign(rows_[0], rows_[2]);
  }
  for (std::size_t k = 1; k <= walk_.visible; ++k)
    trail.logs[k] = trail.logs[k - 1] + links[k].slope();
  std::ranges::copy(at_home, rows_[0]);
  walk_.level = home;
  walk_.first = 0;
  return trail;
}

Trail Walker::roam(std::size_t samples, std::size_t thin, const Buffer<double>& biases,
                   std::span<const Assembly> assemblies) {
  for (std::size_t k = 1; k < biases.size(); ++k)
    lifts_[k] = static_cast<float>(biases[k] - biases[k - 1]);
  // The assemblies take turns, and get about half of the time.
  std::size_t turn = 0;
  std::size_t credit = 0;
  const auto price = [&] { return 4 * (16 + assemblies[turn].members.size()); };
  const auto advance = [&] {
    sweep();
    for (credit += 16 + walk_.units; !assemblies.empty() && credit >= price();) {
      credit -= price();
      try_jump(assemblies[turn], biases);
      if (++turn == assemblies.size()) turn = 0;
    }
  };
  for (std::size_t done = 0; done < samples * thin / 16; ++done) advance();
  Trail trail{no_states(), Buffer<double>(biases.size())};
  Buffer<double> visits(biases.size());
  for (std::size_t k = 0; k < samples; ++k) {
    for (std::size_t done = 1; done <= thin; ++done) {
      advance();
      if (++visits[walk_.level] == 1 || done == thin) record(trail.states);
    }
  }
  dense<double>().log(visits.data(), trail.logs.data(), visits.size());
  add_scaled(trail.logs, -1, biases);
  return trail;
}

void Walker::sweep() {
  const std::uint32_t key = stream_.word();
  kernels_->sweep(walk_, key, stream_.word());
  pace_(walk_.units * (1 + walk_.level / 16));
}

void Walker::record(States& states) const {
  states.resize(states.rows() + 1);
  kernels_->pack(walk_, states[states.rows() - 1]);
}

void Walker::try_jump(const Assembly& assembly, const Buffer<double>& biases) {
  for (const Assembly::Member& member : assembly.members) {
    now_.steps[member.unit] = walk_.signs[member.unit];
    now_.fields[member.unit] = -walk_.fields[member.unit];
  }
  const double margin = jump_.propose(assembly, now_, 1, stream_);
  double rise = 0;
  for (const Assembly::Member& member : assembly.members) {
    if (member.unit < walk_.visible) rise += now_.steps[member.unit] - jump_.step(member.unit);
  }
  const std::size_t level = walk_.level + static_cast<std::ptrdiff_t>(rise / 2);
  if (!(margin + biases[level] - biases[walk_.level] > 0)) return;
  for (const Assembly::Member& member : assembly.members) {
    float& sign = walk_.signs[member.unit];
    if (sign == jump_.step(member.unit)) continue;
    dense<float>().add_scaled(walk_.fields, sign, walk_.weights + member.unit * walk_.stride,
                              padded<float>(walk_.units));
    sign = -sign;
  }
  walk_.level = level;
}

}  // namespace widrow::detail::inverse_ising
