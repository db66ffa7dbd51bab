// Annealing with a bit to the read, against float64 energies and exact enumeration.
#include <cmath>

#include "check.hpp"
#include "models/solver/multispin.hpp"

using namespace widrow;
using namespace widrow::detail;
using std::size_t;

namespace {

/// Multiples of 1/2 up to 1, and up to `hub` in the couplings of unit 0.
Problem half_integer_problem(size_t units, double hub) {
  Couplings c;
  c.coding = Coding::bipolar;
  const auto drawn = [](size_t i, size_t j) { return Stream(i + j, i * j).below(5) / 2.0 - 1; };
  for (size_t i = 0; i < units; ++i) {
    c.linear.push_back(drawn(i, i));
    for (size_t j = 0; j < units; ++j) c.add(j, i == j ? 0 : drawn(i, j) * (i * j == 0 ? hub : 1));
    c.end_row();
  }
  return Problem(std::move(c));
}

auto reads_at(const MultispinAnnealer& annealer, double temperature, size_t sweeps) {
  const Deadline deadline(std::nullopt);
  Task task(Stream(1994, 0), deadline);
  const AnnealOptions options{.schedule = std::vector<double>(sweeps, temperature)};
  const Temperatures constant(options, []() -> FlipLandscape { std::abort(); });
  const std::vector<const MultispinAnnealer::Read*> random(MultispinAnnealer::reads());
  return annealer.cool(random, constant, 0, sweeps, task);
}

}  // namespace

TEST(kernel_multispin_ends_in_local_minima_of_known_energy) {
  for (const size_t units : {9, 63, 64}) {
    const Problem problem = half_integer_problem(units, 4);
    const MultispinAnnealer annealer(problem);
    const auto reads = reads_at(annealer, 0, 60);
    for (size_t r = 0; r < reads.size(); r += 37) {
      const Candidate found = annealer.candidate(reads[r]);
      CHECK(reads[r].energy == found.energy);
      const auto sign = [&](size_t j) { return found.signs[j]; };
      for (size_t i = 0; i < units; ++i) CHECK(sign(i) * problem.couplings.field(i, sign) <= 0);
    }
  }
}

TEST(kernel_multispin_reaches_the_mean_energy_of_equilibrium) {
  constexpr size_t units = 9;
  constexpr double temperature = 2;
  const Problem problem = half_integer_problem(units, 1);
  std::array<double, 3> moments{};
  for (size_t state = 0; state < 1U << units; ++state) {
    Signs signs(units);
    for (size_t i = 0; i < units; ++i) signs[i] = (state >> i & 1) != 0 ? 1 : -1;
    const double energy = with_energy(problem, signs).energy;
    for (int k = 0; k < 3; ++k)
      moments.at(k) += std::pow(energy, k) * std::exp(-energy / temperature);
  }
  const double mean = moments[1] / moments[0];
  const double variance = moments[2] / moments[0] - mean * mean;

  const auto reads = reads_at(MultispinAnnealer(problem), temperature, 50);
  const auto count = static_cast<double>(reads.size());
  double sum = 0;
  for (const auto& read : reads) sum += read.energy;
  CHECK(std::abs(sum / count - mean) < 4 * std::sqrt(variance / count));
}
