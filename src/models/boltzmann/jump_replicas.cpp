#include "models/boltzmann/jump_replicas.hpp"

#include <numeric>

#include "models/boltzmann/start.hpp"

namespace widrow::detail {

JumpReplicas::JumpReplicas(const Problem& problem, std::size_t count, const Valleys* given)
    : problem_(&problem),
      given_(given),
      off_(static_cast<std::int8_t>(off_value(problem.couplings.coding))),
      values_(cleared<std::int8_t>(count * problem.units())),
      known_(count),
      baths_(count),
      jump_(problem.couplings),
      noise_(problem.units()) {}

void JumpReplicas::place(std::size_t r, Stream stream, const std::int8_t* signs,
                         const std::int8_t* known) {
  const std::size_t n = problem_->units();
  draw_start(signs, n, off_, stream, &values_[r * n]);
  known_[r] = if_any(known, n);
  baths_[r].stream = stream;
  pace_(n);
}

void JumpReplicas::set_temperature(std::size_t r, double temperature) {
  baths_[r].beta = finite_beta(temperature);
  baths_[r].valleys = given_;
  if (given_ != nullptr) return;
  const std::size_t n = problem_->units();
  Buffer<std::int8_t> clamped(known_[r] != nullptr ? n : 0);
  for (std::size_t i = 0; i < clamped.size(); ++i)
    clamped[i] = static_cast<std::int8_t>(values_[r * n + i] > 0 ? known_[r][i] : -known_[r][i]);
  baths_[r].valleys =
      &found_.try_emplace({temperature, clamped}, problem_->couplings, temperature, clamped)
           .first->second;
}

void JumpReplicas::sweep() {
  const std::size_t n = problem_->units();
  for (std::size_t r = 0; r < baths_.size(); ++r, pace_(4 * n)) {
    Bath& bath = baths_[r];
    std::int8_t* values = &values_[r * n];
    // Fields are summed afresh, so that their rounding is the same in a resumed run.
    now_ = bath.valleys->ground;
    for (std::size_t i = 0; i < n; ++i) {
      if ((values[i] > 0) != now_.is_on(i)) flip(i);
    }
    draw_logistic(bath.stream, noise_.data(), n);
    for (std::size_t i = 0; i < n; ++i) {
      if (bath.beta * now_.cost(i) < noise_[i] && (known_[r] == nullptr || known_[r][i] == 0))
        flip(i);
    }
    for (const Assembly& assembly : bath.valleys->assemblies) {
      if (bath.stream.uniform() < bath.valleys->turn) try_jump(assembly, bath);
    }
    std::ranges::transform(now_.steps, values,
                           [off = off_](double step) { return step < 0 ? std::int8_t{1} : off; });
  }
}

void JumpReplicas::flip(std::size_t unit) {
  now_.flip(unit);
  pace_(problem_->couplings.degree(unit));
}

void JumpReplicas::try_jump(const Assembly& assembly, Bath& bath) {
  if (!(jump_.propose(assembly, now_, bath.beta, bath.stream) > 0)) return;
  for (const Assembly::Member& member : assembly.members) {
    if (now_.steps[member.unit] != jump_.step(member.unit)) flip(member.unit);
  }
}

void JumpReplicas::unpack(std::int8_t* const* targets) const {
  const std::size_t n = problem_->units();
  for (std::size_t r = 0; r < baths_.size(); ++r) std::copy_n(&values_[r * n], n, targets[r]);
}

void JumpReplicas::measure(double* energies, double* sums) const {
  const std::size_t n = problem_->units();
  problem_->energies(values_.data(), baths_.size(), energies);
  for (std::size_t r = 0; r < baths_.size(); ++r)
    sums[r] = std::reduce(&values_[r * n], &values_[r * n] + n, 0);
}

}  // namespace widrow::detail
