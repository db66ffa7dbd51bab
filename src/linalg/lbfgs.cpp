#include "linalg/lbfgs.hpp"

#include <algorithm>
#include <cmath>

#include "linalg/matrix.hpp"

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

  /// Multiplies v by the estimate of the inverse Hessian: Nocedal's two loops.
  void apply(Buffer<double>& v) const {
    if (empty()) return;
    Buffer<double> shares(pairs_.size());
    for (std::size_t k = pairs_.size(); k-- > 0;) {
      shares[k] = dot(pairs_[k].step, v) / pairs_[k].product;
      add(v, -shares[k], pairs_[k].change);
    }
    const double scale = pairs_.back().product / dot(pairs_.back().change, pairs_.back().change);
    for (double& value : v) value *= scale;
    for (std::size_t k = 0; k < pairs_.size(); ++k) {
      add(v, shares[k] - dot(pairs_[k].change, v) / pairs_[k].product, pairs_[k].step);
    }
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
