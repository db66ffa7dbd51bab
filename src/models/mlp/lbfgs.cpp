#include "linalg/lbfgs.hpp"

#include <cmath>

#include "models/mlp/solvers.hpp"

namespace widrow::detail {
namespace {

// Wolfe's constants, at the values usual for quasi-Newton methods.
constexpr double sufficient_fall = 1e-4;
constexpr double sufficient_flattening = 0.9;
constexpr std::size_t most_trials = 30;

}  // namespace

template <class T>
Lbfgs<T>::Lbfgs(Mlp<T>& net, const Rows<T>& rows, Scratch& scratch)
    : net_(&net),
      whole_(net, rows, scratch),
      size_(net.layout.size()),
      descent_(zeros<T>(scratch, 4 * size_)),
      direction_(descent_ + size_),
      trial_(direction_ + size_),
      trial_descent_(trial_ + size_) {}

template <class T>
double Lbfgs<T>::epoch() {
  // What is kept from the last epoch is exactly what a new call would work out.
  if (decay_ != net_->decay()) {
    value_ = whole_.descend(net_->parameters(), descent_);
    decay_ = net_->decay();
    stuck_ = false;
  }
  while (!stuck_ && std::isfinite(value_.total) && !search()) {
    stuck_ = std::exchange(net_->steps, 0) == 0;  // try once more, straight downhill
  }
  return value_.error;
}

/// Slot k has its step in state(2k), and the change of the gradient in the next.
template <class T>
void Lbfgs<T>::find_direction() {
  const auto dot = [&](const T* a, const T* b) -> double { return dense<T>().dot(a, b, size_); };
  const std::size_t count = std::min(net_->steps, lbfgs_memory);
  std::array<Secant<T>, lbfgs_memory> secants{};
  for (std::size_t k = 0; k < count; ++k) {
    const std::size_t slot = (net_->steps - count + k) % lbfgs_memory;
    const T* step = net_->state(2 * slot);
    if (curvatures_.at(slot) == 0) curvatures_.at(slot) = dot(step, step + size_);
    secants.at(k) = {step, step + size_, curvatures_.at(slot)};
  }
  std::copy_n(descent_, size_, direction_);
  if (count > 0) return times_inverse_hessian<T>({secants.data(), count}, direction_, size_);
  const auto scale = static_cast<T>(1 / std::sqrt(dot(descent_, descent_)));
  for (T& value : std::span(direction_, size_)) value *= scale;
}

/// Doubles the step while it is too short and bisects once one was too long. False if none fits.
template <class T>
bool Lbfgs<T>::search() {
  find_direction();
  T* w = net_->parameters();
  const double start = value_.total;
  const double slope = dense<T>().dot(descent_, direction_, size_);
  double short_step = 0;
  double long_step = 0;
  double length = 1;
  for (std::size_t trials = 1; slope > 0 && trials <= most_trials; ++trials) {
    std::copy_n(w, size_, trial_);
    dense<T>().add_scaled(trial_, static_cast<T>(length), direction_, size_);
    const Value value = whole_.descend(trial_, trial_descent_);
    const bool falls = value.total < start - sufficient_fall * length * slope;
    const bool flattens =
        dense<T>().dot(trial_descent_, direction_, size_) <= sufficient_flattening * slope;
    // At a kink, no step may flatten the slope enough.
    if (falls && (flattens || trials > most_trials / 3)) {
      if (flattens) {
        curvatures_.at(net_->steps % lbfgs_memory) = 0;
        T* pair = net_->state(net_->steps++ % lbfgs_memory * 2);
        std::transform(trial_, trial_ + size_, w, pair, std::minus{});
        std::transform(descent_, descent_ + size_, trial_descent_, pair + size_, std::minus{});
      }
      std::copy_n(trial_, size_, w);
      std::swap(descent_, trial_descent_);
      value_ = value;
      return true;
    }
    (falls ? short_step : long_step) = length;
    length = long_step > 0 ? (short_step + long_step) / 2 : 2 * length;
  }
  return false;
}

template class Lbfgs<float>;
template class Lbfgs<double>;

}  // namespace widrow::detail
