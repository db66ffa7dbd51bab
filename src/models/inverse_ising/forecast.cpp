#include "models/inverse_ising/forecast.hpp"

namespace widrow::detail::inverse_ising {
namespace {

/// A level whose share has a lower log cannot show in the moments of a billion rows.
constexpr double negligible_log = -24;

}  // namespace

Forecast::Forecast(const Survey& survey, const Target& target, Triangle theta, std::size_t most)
    : states_(survey.states.without_rows()), theta_(std::move(theta)) {
  const States& all = survey.states;
  std::size_t next = 0;
  for (const auto& [k, log_share, rows] : survey.strata()) {
    Pace::step();
    const std::size_t found = rows.size();
    const std::size_t fair = found * most / all.rows();
    // Of the negligible levels, a few stand guard for the rest: fewer, the further they are.
    if (k < next && log_share < negligible_log && fair < 8 && k < target.units()) continue;
    next = k + 1 + static_cast<std::size_t>(std::min(-log_share, 1024.0) / 16);
    const std::size_t count = std::min(found, 8 + fair);
    for (std::size_t r = 0; r < count; ++r) states_.append(all, rows[r * found / count]);
    shares_.push_back({log_share});
    // This is 1/2 at the target's far_level.
    const double out = static_cast<double>(k) - target.level_mean;
    const double far = out * out / (out * out + 64 * target.level_variance);
    cautions_.push_back(log_share > negligible_log ? 1 + 4 * far : 1);
    starts_.push_back(states_.rows());
  }
  gains_.resize(states_.rows());
}

Triangle Forecast::moments() const {
  const Buffer<double> shares = shares_at(shares_, 0);
  Buffer<double> weights(gains_.size());
  for (std::size_t k = 0; k < shares.size(); ++k) {
    const double each = shares[k] / static_cast<double>(starts_[k + 1] - starts_[k]);
    for (std::size_t r = starts_[k]; r < starts_[k + 1]; ++r)
      weights[r] = each * (1 + cautions_[k] * gains_[r]);
  }
  return states_.moments(states_.square(theta_), weights);
}

double Forecast::move(const Triangle& direction, double slope, double curvature) {
  Buffer<double> rates = states_.log_weights(direction);
  const Buffer<double> shares = shares_at(shares_, 0);
  for (std::size_t k = 0; k < shares_.size(); ++k) {
    const std::span own(&rates[starts_[k]], starts_[k + 1] - starts_[k]);
    const auto mean_product = [&](const double* other) {
      return cautions_[k] * dense<double>().dot(own.data(), other, own.size()) /
             static_cast<double>(own.size());
    };
    shares_[k].slope = centre(own);
    shares_[k].slope += mean_product(&gains_[starts_[k]]);
    shares_[k].curvature = mean_product(own.data());
    slope -= shares[k] * shares_[k].slope;
  }
  const double length = best_length(shares_, slope, curvature, 32);
  for (Share& share : shares_) share.log = share.log_at(length);
  add_scaled(gains_, length, rates);
  add_scaled(theta_, length, direction);
  return length;
}

}  // namespace widrow::detail::inverse_ising
