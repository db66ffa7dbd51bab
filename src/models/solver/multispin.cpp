#include "models/solver/multispin.hpp"

#include <cmath>
#include <numeric>

namespace widrow::detail {
namespace {

using kernels::Multispin;

double bonds_of(const Problem& problem, std::size_t unit) {
  const Couplings& c = problem.couplings;
  double sum = std::abs(c.linear[unit]);
  for (std::size_t e = c.starts[unit]; e < c.starts[unit + 1]; ++e) sum += std::abs(c.values[e]);
  return std::round(sum / problem.quantum);
}

/// Infinite if the counters could not hold the bonds. The constant is a share of a stage's set-up.
double multispin_work(const Problem& problem) {
  double work = 1000;
  problem.couplings.for_units([&](std::size_t i) {
    const double bonds = bonds_of(problem, i);
    work += bonds < 2 << Multispin::most_planes ? 8 + 1.5 * bonds : HUGE_VAL;
  });
  return problem.exact && work < 0x1p31 ? work : HUGE_VAL;
}

}  // namespace

/// The allowance is the number of bonds that a flip may frustrate beyond half of them. Metropolis's
/// rule gives the chance that it is at least 1, 2 and so on; that share of the table's places has
/// it.
class MultispinAnnealer::Allowances {
 public:
  explicit Allowances(std::span<const std::uint16_t> places) : places_(places) {}

  [[nodiscard]] const std::uint8_t* planes() const { return planes_.data(); }

  /// In quanta. Only the places whose allowance changes are touched.
  void set_temperature(double temperature) {
    // The least cost is 2 for an odd number of bonds, and 0 for an even; each level adds 4.
    const double ratio = temperature > 0.01 ? exact_exp(-2 / temperature) : 0;
    double chance = 1;
    for (std::size_t k = 0; k < counts_.size(); ++k, chance *= ratio) {
      // If all ties flipped, domain walls would march in step with the sweep and never meet.
      const std::size_t count =
          std::lround(std::min(chance, 15.0 / 16) * static_cast<double>(places_.size()));
      const std::size_t before = std::exchange(counts_[k], count);
      const std::size_t changed = (k / 2 + 1) ^ (k / 2);
      for (std::size_t p = 0; changed >> p != 0; ++p) {
        toggle(k % 2 * Multispin::allowance_planes + p, std::min(before, count),
               std::max(before, count));
      }
    }
  }

 private:
  void toggle(std::size_t plane, std::size_t begin, std::size_t end) {
    std::uint8_t* bytes = planes_.data() + plane * Multispin::plane_bytes;
    for (const std::uint16_t place : places_.subspan(begin, end - begin))
      bytes[place / 8] ^= 1U << place % 8;
  }

  std::span<const std::uint16_t> places_;
  /// For each level from 1, the places that reach it with an even and with an odd number of bonds.
  std::array<std::size_t, (2 << Multispin::allowance_planes) - 2> counts_{};
  std::array<std::uint8_t, 2 * Multispin::allowance_planes * Multispin::plane_bytes> planes_{};
};

bool MultispinAnnealer::beats(const Annealer& annealer) {
  // Many short reads are worth less than few long ones, so a read must cost a quarter as much.
  return 4 * multispin_work(annealer.problem()) / Multispin::reads <
         annealer.sweep_work() / static_cast<double>(annealer.reads());
}

MultispinAnnealer::MultispinAnnealer(const Problem& bipolar)
    : problem_(&bipolar), sweep_work_(multispin_work(bipolar)), blocks_(bipolar.units() / 64 + 1) {
  const Couplings& c = bipolar.couplings;
  const std::size_t n = c.units();
  // Rows of one length follow each other, so that the processor foresees the branches.
  std::vector<Buffer<std::uint32_t>> by_bonds;
  c.for_units([&](std::uint32_t i) {
    const auto bonds = static_cast<std::size_t>(bonds_of(bipolar, i));
    by_bonds.resize(std::max(by_bonds.size(), bonds + 1));
    by_bonds[bonds].push_back(i);
  });
  Buffer<std::pair<std::size_t, double>> row;
  Pace pace;
  for (const auto& units : by_bonds) {
    for (const std::size_t i : units) {
      row.assign(1, {n, c.linear[i]});
      for (std::size_t e = c.starts[i]; e < c.starts[i + 1]; ++e)
        row.emplace_back(c.neighbours[e], c.values[e]);
      add_row(i, row);
      pace(rows_.back().bonds);
    }
  }
  row.clear();
  paced(n, 1, [&](std::size_t i) { row.emplace_back(i, c.linear[i]); });
  add_row(n, row);

  // A read meets only one bit of each byte, so each bit gets an equal share of every level.
  places_.resize(8 * Multispin::plane_bytes);
  std::array<std::uint32_t, Multispin::plane_bytes> order{};
  for (std::size_t bit = 0; bit < 8; ++bit) {
    Stream(0, bit).permutation(order);
    for (std::size_t k = 0; k < order.size(); ++k)
      places_[8 * k + bit] = static_cast<std::uint16_t>(std::size_t{8} * order[k] + bit);
  }
}

void MultispinAnnealer::add_row(std::size_t unit,
                                std::span<const std::pair<std::size_t, double>> couplings) {
  const auto own = static_cast<std::uint32_t>(unit);
  Kernels::Row row{own, 0, bonds_.size()};
  for (const auto& [other, value] : couplings) {
    for (auto left = std::lround(std::abs(value) / problem_->quantum); left > 0; --left) {
      const std::size_t k = row.bonds++ % 4;
      if (k == 0) bonds_.push_back({{own, own, own, own}, {}});
      bonds_.back().other[k] = static_cast<std::uint32_t>(other);
      bonds_.back().opposed[k] = value > 0 ? ~0U : 0;
    }
  }
  rows_.push_back(row);
  all_bonds_ += row.bonds;
}

template <class Body>
void MultispinAnnealer::for_stretches(std::size_t count, const Body& body) const {
  paced_ranges(count, [&](std::size_t begin, std::size_t end) {
    body(Kernels::Graph{rows_.data() + begin, end - begin, bonds_.data()});
  });
}

std::vector<MultispinAnnealer::Read> MultispinAnnealer::cool(std::span<const Read* const> starts,
                                                             const Temperatures& temperatures,
                                                             std::size_t begin, std::size_t end,
                                                             Task& task) const {
  const auto random_bits = [&] {
    const std::uint64_t high = task.stream.word();
    return high << 32 | task.stream.word();
  };
  const std::size_t n = problem_->units();
  Scratch scratch;
  auto* spins = scratch.take<std::uint64_t>(blocks_ * reads());
  paced(blocks_, reads(), [&](std::size_t block) {
    std::uint64_t* lines = spins + block * reads();
    for (std::size_t r = 0; r < reads(); ++r)
      lines[r] = starts[r] != nullptr ? starts[r]->bits[block] : random_bits();
    kernels_->transpose(lines);
  });
  std::fill_n(spins + n * Kernels::words, Kernels::words, ~std::uint64_t{0});

  Allowances allowances(places_);
  for (std::size_t sweep = begin; sweep < end; ++sweep) {
    allowances.set_temperature(temperatures.at(sweep) / problem_->quantum);
    for_stretches(n, [&](const Kernels::Graph& graph) {
      kernels_->sweep(graph, allowances.planes(), random_bits(), spins);
    });
    task.spend(sweep_work_);
  }
  task.spend(10 * sweep_work_);
  return unpacked(spins);
}

std::vector<MultispinAnnealer::Read> MultispinAnnealer::unpacked(std::uint64_t* spins) const {
  std::array<std::uint64_t, Kernels::reads> frustrated{};
  for_stretches(rows_.size(), [&](const Kernels::Graph& graph) {
    kernels_->tally(graph, spins, frustrated.data());
  });
  kernels_->transpose(frustrated.data());
  paced(blocks_, reads(), [&](std::size_t block) { kernels_->transpose(spins + block * reads()); });
  std::vector<Read> all(reads());
  paced(reads(), blocks_, [&](std::size_t r) {
    all[r].energy = (static_cast<double>(frustrated[r]) - all_bonds_ / 2) * problem_->quantum;
    all[r].bits.resize(blocks_);
    for (std::size_t block = 0; block < blocks_; ++block)
      all[r].bits[block] = spins[block * reads() + r];
  });
  return all;
}

Candidate MultispinAnnealer::candidate(const Read& read) const {
  Signs signs(problem_->units());
  for (std::size_t i = 0; i < signs.size(); ++i)
    signs[i] = (read.bits[i / 64] >> i % 64 & 1) != 0 ? 1 : -1;
  return with_energy(*problem_, std::move(signs));
}

}  // namespace widrow::detail
