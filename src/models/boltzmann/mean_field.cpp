#include "models/boltzmann/mean_field.hpp"

#include <limits>

#include "models/boltzmann/chances.hpp"

namespace widrow::detail {
namespace {

constexpr double unheard = std::numeric_limits<double>::infinity();

}  // namespace

MeanField::MeanField(const Couplings& couplings, double beta, std::span<const std::int8_t> clamped,
                     bool on)
    : couplings_(&couplings),
      beta_(beta),
      off_(off_value(couplings.coding)),
      clamped_(clamped),
      means_(couplings.units()),
      fields_(couplings.units()),
      heard_(couplings.units(), unheard) {
  for (std::size_t i = 0; i < units(); ++i)
    means_[i] = (is_free(i) ? on : clamped[i] > 0) ? 1 : off_;
  couplings.for_units([&](std::size_t i) {
    fields_[i] = couplings.field(i, [&](std::size_t j) { return means_[j]; });
  });
}

Microstate MeanField::bottom() const {
  Microstate state{couplings_, Buffer<double>(units()), Buffer<double>(units())};
  couplings_->for_units([&](std::size_t i) {
    state.steps[i] = rarer(i) - mode(i);
    state.fields[i] = couplings_->field(i, [&](std::size_t j) { return mode(j); });
  });
  return state;
}

double MeanField::log_weight() const {
  const auto surprise = [](double p) { return p > 0 ? -p * exact_log(p) : 0; };
  double energy = 0;
  double entropy = 0;
  paced(units(), 32, [&](std::size_t i) {
    const double p = (means_[i] - off_) / (1 - off_);
    energy += means_[i] * (fields_[i] + couplings_->linear[i]) / 2;
    entropy += surprise(p) + surprise(1 - p);
  });
  return entropy - beta_ * energy;
}

double MeanField::distance(const MeanField& other) const {
  double sum = 0;
  for (std::size_t i = 0; i < units(); ++i) sum += std::abs(means_[i] - other.means_[i]);
  return sum / (1 - off_);
}

double MeanField::divergence(const MeanField& other, std::size_t unit) const {
  return std::abs((means_[unit] - other.means_[unit]) * (fields_[unit] - other.fields_[unit])) *
         beta_;
}

double MeanField::divergence(const MeanField& other) const {
  double sum = 0;
  for (std::size_t i = 0; i < units(); ++i) sum += divergence(other, i);
  return sum;
}

void MeanField::set(std::size_t unit, double mean) {
  couplings_->pass_on(unit, mean - std::exchange(means_[unit], mean), fields_.data());
  heard_[unit] = unheard;
  pace_(32 + couplings_->degree(unit));
}

// A unit stays while its log-odds are within a twentieth of what its field asks. Means that still
// creep after many passes are on a plateau, which holds chains as a valley does.
double MeanField::settle() {
  double cycles = 0;
  bool moved = true;
  for (int pass = 0; moved && pass < 32; ++pass, pace_(units())) {
    moved = false;
    cycles += static_cast<double>(4 * units());
    for (std::size_t i = 0; i < units(); ++i) {
      if (std::abs(fields_[i] - heard_[i]) * (1 - off_) * beta_ < 0.05 || !is_free(i)) continue;
      double chance = (1 - off_) * fields_[i] * beta_;
      to_chances(&chance, 1, true);
      set(i, off_ + (1 - off_) * chance);
      heard_[i] = fields_[i];
      moved = true;
      cycles += 64 + static_cast<double>(couplings_->degree(i)) / 2;
    }
  }
  return cycles;
}

}  // namespace widrow::detail
