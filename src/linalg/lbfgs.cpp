#include "linalg/lbfgs.hpp"

#include <algorithm>
#include <cmath>

#include "linalg/matrix.hpp"
#include "platform/pace.hpp"

namespace widrow::detail {
namespace {

/// The latest steps, and how each changed the gradient.
class SecantPairs {
 public:
  [[nodiscard]] bool empty() const { return pairs_.empty(); }
  void clear() { pairs_.clear(); }

  static double dot(const Buffer<double>& a, const Buffer<double>& b) {
    return dense<double>().dot(a.data(), b.data(), a.size());
  }
  static void add(Buffer<double>& to, double factor, const Buffer<double>& x) {
    dense<double>().add_scaled(to.data(), factor, x.data(), x.size());
  }

  void learn(Buffer<double> step, Buffer<double> change) {
    const double product = dot(step, change);
    if (product > 0) pairs_.push_back({std::move(step), std::move(change), product});
    if (pairs_.size() > memory) pairs_.erase(pairs_.begin());
  }

  void apply(Buffer<double>& v) const {
    std::vector<Secant<double>> secants;
    secants.reserve(pairs_.size());
    for (const Pair& pair : pairs_)
      secants.push_back({pair.step.data(), pair.change.data(), pair.product});
    if (!empty()) times_inverse_hessian<double>(secants, v.data(), v.size());
  }

 private:
  static constexpr std::size_t memory = 6;
  struct Pair {
    Buffer<double> step;
    Buffer<double> change;
    double product;
  };
  std::vector<Pair> pairs_;
};

}  // namespace

template <class T>
void times_inverse_hessian(std::span<const Secant<T>> secants, T* v, std::size_t n) {
  const auto dot = [&](const T* a, const T* b) -> double { return dense<T>().dot(a, b, n); };
  Pace pace;
  const auto add = [&](double factor, const T* x) {
    dense<T>().add_scaled(v, static_cast<T>(factor), x, n);
    pace(n / 16);
  };
  Scratch scratch;
  auto* shares = scratch.take<double>(secants.size());
  for (std::size_t k = secants.size(); k-- > 0;) {
    shares[k] = dot(secants[k].step, v) / secants[k].product;
    add(-shares[k], secants[k].change);
  }
  const Secant<T>& latest = secants.back();
  const auto scale = static_cast<T>(latest.product / dot(latest.change, latest.change));
  for (T& value : std::span(v, n)) value *= scale;
  for (std::size_t k = 0; k < secants.size(); ++k)
    add(shares[k] - dot(secants[k].change, v) / secants[k].product, secants[k].step);
}

template void times_inverse_hessian(std::span<const Secant<float>>, float*, std::size_t);
template void times_inverse_hessian(std::span<const Secant<double>>, double*, std::size_t);

void LimitedMemorySearch::operator()(Function function, Buffer<double>& x) const {
  Buffer<double> gradient(x.size());
  double value = function(x, gradient);
  SecantPairs curvature;
  std::size_t used = 1;
  for (int idle = 0; idle < 2 && used < evaluations;) {
    Buffer<double> uphill = gradient;
    curvature.apply(uphill);
    double longest = 0;
    for (const double move : uphill) longest = std::max(longest, std::abs(move));
    if (longest == 0) break;
    double share = curvature.empty() ? first_step / longest : std::min(1.0, longest_step / longest);
    Buffer<double> next;
    Buffer<double> slopes(x.size());
    double found = HUGE_VAL;
    for (int trial = 0; trial < 3 && used < evaluations && !(found < value); ++trial, share /= 4) {
      next = x;
      SecantPairs::add(next, -share, uphill);
      found = function(next, slopes);
      ++used;
    }
    idle = found < value - tolerance ? 0 : idle + 1;
    if (!(found < value)) {
      curvature.clear();
      continue;
    }
    std::swap(x, next);
    std::swap(gradient, slopes);
    SecantPairs::add(next, -1, x);
    SecantPairs::add(slopes, -1, gradient);
    curvature.learn(std::move(next), std::move(slopes));
    value = found;
  }
}

}  // namespace widrow::detail
