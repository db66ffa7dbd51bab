#include "models/boltzmann/replicas.hpp"

#include <bit>
#include <cmath>
#include <numeric>

#include "models/boltzmann/chances.hpp"
#include "platform/pace.hpp"
#include "simd/keyed_word.hpp"

namespace widrow::detail {
namespace {

/// Counting more levels than this takes longer than a logarithm.
constexpr int most_levels = 9;
constexpr std::size_t most_lanes = 64;
/// Far above the cost of any flip, Metropolis's rule flips every unit in every sweep, and a replica
/// swings between two states for ever. So from this many times that cost, Gibbs's rule takes over.
constexpr double too_hot_for_metropolis = 4;

template <class Field>
constexpr Field sign_bit = std::numeric_limits<Field>::min();

/// kernels::Boltzmann::tally for one replica, in spans short enough for 32-bit sums.
template <class Field>
void tally(const kernels::SpinGraph& graph, const Field* fields, const Field* marks,
           std::int64_t& doubled, std::int64_t& on) {
  constexpr std::size_t span = 32768;
  for (std::size_t first = 0; first < graph.units; first += span) {
    std::int32_t of_all = 0;
    std::int32_t of_on = 0;
    std::int16_t less_count = 0;
    for (std::size_t i = first, end = std::min(graph.units, first + span); i < end; ++i) {
      const auto term = static_cast<std::int16_t>(static_cast<Field>(fields[i] ^ sign_bit<Field>) +
                                                  graph.linear[i]);
      const auto mask = static_cast<std::int16_t>(marks[i] >> 1);
      of_all += term;
      of_on += static_cast<std::int16_t>(term & mask);
      less_count += mask;
    }
    doubled += of_on + std::int64_t{graph.off} * (of_all - of_on);
    on -= less_count;
  }
}

}  // namespace

template <class Body>
decltype(auto) Replicas::with_fields(const Body& body) const {
  const auto typed = [&]<class Field>(Field /*tag*/) {
    return body(reinterpret_cast<Field*>(fields_), reinterpret_cast<Field*>(marks_));
  };
  return width_ == 1   ? typed(std::int8_t{})
         : width_ == 2 ? typed(std::int16_t{})
                       : typed(std::int32_t{});
}

struct Replicas::Context {
  const Replicas* replicas;
  std::size_t block;
};

Replicas::Replicas(const Problem& problem, const Plan& plan, std::size_t count, FlipRule rule,
                   Scratch& scratch)
    : problem_(&problem),
      kernels_(&kernels::use<kernels::Boltzmann>()),
      graph_(problem.graph()),
      count_(count),
      width_(plan.width),
      lanes_(plan.lanes),
      blocks_((count + lanes_ - 1) / lanes_),
      block_size_(round_up(problem.units() * lanes_ * width_, 64) / width_),
      rule_(rule),
      fields_(scratch.take<std::byte>(blocks_ * block_size_ * width_)),
      marks_(scratch.take<std::byte>(blocks_ * block_size_ * width_)),
      streams_(scratch.take<Stream>(count)),
      temperatures_(scratch.take<double>(blocks_ * lanes_)),
      key_a_(scratch.take<std::uint32_t>(blocks_ * lanes_)),
      key_b_(scratch.take<std::uint32_t>(blocks_ * lanes_)),
      scales_(scratch.take<float>(blocks_ * lanes_)),
      chances_(scratch.take<std::int16_t>(blocks_ * lanes_ * most_levels)),
      unit_work_(static_cast<std::size_t>(10 + problem.mean_degree())),
      // Even if every flip needs a second look, so many units take only milliseconds.
      stretch_(round_up(plan.band > 0 ? plan.band : 1 + 200'000 / unit_work_, 64 / width_)) {
  std::fill_n(key_a_, blocks_ * lanes_, 0);
  std::fill_n(key_b_, blocks_ * lanes_, 0);
  set_temperature(1);
  with_fields([&]<class Field>(Field* fields, Field* marks) {
    paced(blocks_ * block_size_, 1, [=](std::size_t i) { marks[i] = kernels::clamped_off; });
    for (std::size_t block = 0; block < blocks_; ++block, fields += block_size_) {
      paced(graph_.units, 1, [&](std::size_t i) {
        std::fill_n(fields + i * lanes_, lanes_, problem.resting[i] ^ sign_bit<Field>);
      });
      std::fill(fields + graph_.units * lanes_, fields + block_size_, sign_bit<Field>);
    }
  });
}

std::size_t Replicas::origin(std::size_t r) const {
  const std::size_t words = kernels_->vector_bytes / 4;
  const std::size_t within = r % lanes_;
  return r / lanes_ * block_size_ + within % words * (4 / width_) + within / words;
}

std::size_t Replicas::replica_in(std::size_t block, std::size_t lane) const {
  const int shift = 2 - std::countr_zero(width_);
  return block * lanes_ + (lane & ((1U << shift) - 1)) * (kernels_->vector_bytes / 4) +
         (lane >> shift);
}

void Replicas::place(std::size_t r, Stream stream, const std::int8_t* signs,
                     const std::int8_t* known) {
  const std::size_t n = graph_.units;
  const std::size_t stride = lanes_;
  with_fields([&]<class Field>(Field* /*fields*/, Field* marks) {
    marks += origin(r);
    const bool draws = signs == nullptr || std::find(signs, signs + n, 0) != signs + n;
    for (std::size_t first = 0; draws && first < n; first += 32) {
      pace_(32);
      std::uint32_t bits = stream.word();
      for (std::size_t i = first; i < std::min(n, first + 32); ++i, bits >>= 1) {
        marks[i * stride] = static_cast<Field>(-static_cast<int>(bits & 1));
      }
    }
    if (signs == nullptr) return;
    paced(n, 1, [=](std::size_t i) {
      const int clamp = known != nullptr ? known[i] : 0;  // NOLINT(bugprone-signed-char-misuse)
      if (signs[i] != 0)
        marks[i * stride] = static_cast<Field>(-static_cast<int>(signs[i] > 0) ^ clamp);
    });
  });
  streams_[r] = stream;
  pace_(n);
}

kernels::SpinBlock Replicas::block_at(std::size_t block, std::size_t begin) const {
  const std::size_t offset = (block * block_size_ + begin * lanes_) * width_;
  const std::size_t first = block * lanes_;
  kernels::Levels levels = levels_;
  levels.chances = chances_ + first * most_levels;
  return {.fields = fields_ + offset,
          .marks = marks_ + offset,
          .key_a = key_a_ + first,
          .key_b = key_b_ + first,
          .scales = scales_ + first,
          .levels = levels,
          .gibbs = gibbs_,
          .decide =
              [](const void* context, std::size_t lane, std::size_t unit) {
                const auto& [replicas, index] = *static_cast<const Context*>(context);
                return replicas->decide(replicas->replica_in(index, lane), unit);
              },
          .context = nullptr};
}

template <class Body>
void Replicas::for_stretches(std::size_t block, const Body& body) const {
  paced_ranges(graph_.units, [&](std::size_t begin, std::size_t end) {
    kernels::SpinGraph part = graph_;
    part.units = end - begin;
    if (problem_->countable) part.linear += begin;
    body(part, block_at(block, begin), begin);
  });
}

template <class Pass>
void Replicas::run(Pass pass) {
  const auto& passes = lanes_ == 1 ? kernels_->across_units : kernels_->across_replicas;
  for (std::size_t begin = 0; begin < graph_.units; begin += stretch_) {
    const std::size_t end = std::min(graph_.units, begin + stretch_);
    for (std::size_t index = 0; index < blocks_; ++index) {
      const Context context{this, index};
      kernels::SpinBlock block = block_at(index);
      block.context = &context;
      (passes[width_ / 2].*pass)(graph_, block, begin, end);
      pace_((end - begin) * unit_work_);
    }
  }
}

void Replicas::begin() { run(&kernels::SpinPasses::raise); }

// Below the least scale every threshold lies within one quantum of 0, and above the greatest,
// beyond any cost; so only its sign matters.
void Replicas::set_temperature(std::size_t r, double temperature) {
  const double scale = temperature / problem_->quantum / problem_->couplings.span();
  temperatures_[r] = temperature;
  scales_[r] = static_cast<float>(std::clamp(scale, 1.0 / 64, 1e20));
  levels_stale_ = true;
}

void Replicas::set_temperature(double temperature) {
  gibbs_ =
      rule_ == FlipRule::gibbs || temperature > too_hot_for_metropolis * problem_->greatest_cost;
  set_temperature(0, temperature);
  std::fill_n(temperatures_, blocks_ * lanes_, temperature);
  std::fill_n(scales_, blocks_ * lanes_, scales_[0]);
}

void Replicas::exchange(std::size_t a, std::size_t b) {
  std::swap(streams_[a], streams_[b]);
  std::swap(temperatures_[a], temperatures_[b]);
  std::swap(scales_[a], scales_[b]);
  levels_stale_ = true;
}

void Replicas::choose_levels() {
  levels_stale_ = false;
  levels_.count = 0;
  if (!problem_->has_levels() || lanes_ == 1 || width_ == 4) return;
  // From a cost of 11.1 T on, the chance is below 2^-16.
  const int step = 1 << problem_->parity_shift;
  const double far = 11.1 * *std::max_element(scales_, scales_ + count_) + 1;
  int most = static_cast<int>(std::min<double>(far, problem_->reach));
  most += (problem_->reach - most) % step;
  const int least = gibbs_ ? -most : 1 + (most + 1) % step;
  const int count = (most - least + step) / step;
  if (count < 1 || count > most_levels) return;
  levels_ = {.count = count, .least = least, .shift = problem_->parity_shift};

  const std::size_t words = kernels_->vector_bytes / 4;
  const std::size_t halves = 2 / width_;
  std::array<double, most_levels> chances{};
  for (std::size_t r = 0; r < blocks_ * lanes_; ++r) {
    if (r == 0 || (r < count_ && temperatures_[r] != temperatures_[r - 1])) {
      for (int level = 0; level < count; ++level) {
        const double cost = (least + level * step) * problem_->quantum * problem_->couplings.span();
        chances[level] = in_temperatures(cost, temperatures_[r]);
      }
      to_chances(chances.data(), count, gibbs_);
      for (int level = 0; level < count; ++level) {
        chances[level] = static_cast<int>(std::min(65536 * chances[level], 65535.0)) - 32768;
      }
    }
    const std::size_t part = (r & (lanes_ - 1)) >> std::countr_zero(words);
    std::int16_t* to = chances_ + (r & ~(lanes_ - 1)) * most_levels +
                       (part & (halves - 1)) * 2 * words + 2 * (r & (words - 1)) +
                       (part >> (halves - 1));
    for (int level = 0; level < count; ++level)
      to[level * lanes_] = static_cast<std::int16_t>(chances[level]);
  }
}

void Replicas::sweep() {
  if (levels_stale_) choose_levels();
  for (std::size_t r = 0; r < count_; ++r) {
    Stream stream = streams_[r];
    key_a_[r] = stream.word();
    key_b_[r] = stream.word();
    streams_[r] = stream;
  }
  run(&kernels::SpinPasses::sweep);
}

// This is the rule itself; the kernels only foresee its answer.
bool Replicas::decide(std::size_t r, std::size_t unit) const {
  const Couplings& couplings = problem_->couplings;
  const double cost = with_fields([&]<class Field>(const Field* fields, const Field* marks) {
    fields += origin(r);
    marks += origin(r);
    const std::array<double, 2> values{static_cast<double>(graph_.off), 1};
    const double field =
        problem_->exact
            ? static_cast<Field>(fields[unit * lanes_] ^ sign_bit<Field>) * problem_->quantum
            : couplings.field(unit, [&](std::size_t j) { return values[marks[j * lanes_] < 0]; });
    return (marks[unit * lanes_] < 0 ? -field : field) * couplings.span();
  });
  const std::size_t phase = unit + (key_b_[r] >> kernels::phase_shift);
  if (cost == 0 && !gibbs_ && phase % kernels::tie_period == 0) return false;
  double chance = in_temperatures(cost, temperatures_[r]);
  to_chances(&chance, 1, gibbs_);
  const auto word = [&](std::size_t index) {
    return kernels::keyed_word(key_a_[r], key_b_[r], static_cast<std::uint32_t>(index));
  };
  const std::uint64_t leading = word(unit / 2) >> unit % 2 * 16 & 0xFFFF;
  const std::uint64_t bits = leading << 32 | word(unit + 0x80000000);
  return (static_cast<double>(bits) + 0.5) * 0x1p-48 < chance;
}

void Replicas::unpack(std::int8_t* states) const {
  Scratch scratch;
  auto* targets = scratch.take<std::int8_t*>(count_);
  for (std::size_t r = 0; r < count_; ++r) targets[r] = states + r * graph_.units;
  unpack(targets);
}

void Replicas::unpack(std::int8_t* const* targets) const {
  for (std::size_t block = 0; block < blocks_; ++block) {
    for_stretches(block, [&](const auto& graph, const auto& part, std::size_t begin) {
      std::array<std::int8_t*, most_lanes> states;
      for (std::size_t lane = 0; lane < lanes_; ++lane) {
        const std::size_t r = replica_in(block, lane);
        states[lane] = r < count_ ? targets[r] + begin : nullptr;
      }
      if (lanes_ > 1) return kernels_->unpack[width_ / 2](graph, part, states.data());
      with_fields([&]<class Field>(const Field* /*fields*/, const Field* /*marks*/) {
        const auto* marks = static_cast<const Field*>(part.marks);
        std::transform(marks, marks + graph.units, states[0],
                       [off = graph.off](Field mark) { return mark < 0 ? std::int8_t{1} : off; });
      });
    });
  }
}

void Replicas::measure(double* energies, double* sums) const {
  const std::size_t n = graph_.units;
  if (!problem_->countable || width_ == 4) {
    Scratch scratch;
    auto* states = scratch.take<std::int8_t>(count_ * n);
    unpack(states);
    problem_->energies(states, count_, energies);
    Pace pace;
    for (std::size_t r = 0; r < count_; ++r, pace(n))
      sums[r] = std::reduce(states + r * n, states + (r + 1) * n, 0);
    return;
  }
  std::array<std::int64_t, most_lanes> doubled;
  std::array<std::int64_t, most_lanes> on;
  for (std::size_t first = 0; first < count_; first += lanes_) {
    std::fill_n(doubled.begin(), lanes_, 0);
    std::fill_n(on.begin(), lanes_, 0);
    for_stretches(first / lanes_, [&](const auto& graph, const auto& part, std::size_t /*begin*/) {
      if (lanes_ > 1) return kernels_->tally[width_ / 2](graph, part, doubled.data(), on.data());
      with_fields([&]<class Field>(const Field* /*fields*/, const Field* /*marks*/) {
        tally(graph, static_cast<const Field*>(part.fields), static_cast<const Field*>(part.marks),
              doubled[0], on[0]);
      });
    });
    for (std::size_t r = 0; r < std::min(lanes_, count_ - first); ++r) {
      energies[first + r] = static_cast<double>(doubled[r] >> 1) * problem_->quantum;
      sums[first + r] =
          static_cast<double>(on[r] + graph_.off * (static_cast<std::int64_t>(n) - on[r]));
    }
  }
}

}  // namespace widrow::detail
