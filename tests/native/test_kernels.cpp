// The shared kernels of the path that WIDROW_SIMD names, against plain loops and long double.
#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdio>
#include <limits>
#include <numbers>

#include "check.hpp"
#include "linalg/matrix.hpp"
#include "platform/random.hpp"
#include "platform/threads.hpp"
#include "probe.hpp"

using namespace widrow;
using namespace widrow::detail;
using std::size_t;

namespace {

template <class T>
constexpr T infinity = std::numeric_limits<T>::infinity();
template <class T>
using Map = void (*)(const T*, T*, size_t);

template <class T>
const kernels::Probe<T>& probe() {
  return kernels::use<kernels::Probe<T>>();
}

template <class T>
std::vector<T> uniform(size_t n, double low = -1, double high = 1) {
  static Stream stream(1994, 0);
  std::vector<T> values(n);
  for (T& value : values) value = static_cast<T>(low + (high - low) * stream.uniform());
  return values;
}

/// Evenly over [low, high], and then as many over each scale down to the tiny.
template <class T>
std::vector<T> at_all_scales(double low, double high) {
  std::vector<T> x = uniform<T>(40001, low, high);
  for (size_t i = 0; i < x.size(); i += 2) x[i] = std::ldexp(x[i], -static_cast<int>(i / 2 % 40));
  return x;
}

template <class T, class Truth>
double worst_ulp(Map<T> map, const std::vector<T>& x, const Truth& truth) {
  std::vector<T> y(x.size());
  map(x.data(), y.data(), x.size());
  long double worst = 0;
  for (size_t i = 0; i < x.size(); ++i) {
    const long double exact = truth(static_cast<long double>(x[i]));
    const int exponent = std::max(std::ilogb(exact), std::numeric_limits<T>::min_exponent - 1);
    const long double error =
        std::ldexp(std::abs(y[i] - exact), std::numeric_limits<T>::digits - 1 - exponent);
    if (!(error <= worst)) worst = std::isnan(error) ? infinity<double> : error;
  }
  std::printf("  %.2f ulp\n", static_cast<double>(worst));
  return static_cast<double>(worst);
}

template <class T>
T at(Map<T> map, T x) {
  map(&x, &x, 1);
  return x;
}

/// By the series of atanh, since Bochs's x87 logarithm is too coarse to judge a double by.
long double series_log(long double x) {
  const int exponent = std::ilogb(x * 1.5L);
  const long double fraction = std::ldexp(x, -exponent);
  const long double s = (fraction - 1) / (fraction + 1);
  long double sum = 0;
  for (int odd = 35; odd > 0; odd -= 2) sum = sum * s * s + 2.0L / odd;
  return exponent * std::numbers::ln2_v<long double> + s * sum;
}

template <class T>
void check_accuracy(double widest) {
  const std::vector<T> x = at_all_scales<T>(-widest, widest);
  CHECK(worst_ulp(dense<T>().exp, x, [](auto v) { return std::exp(v); }) <= 1.5);
  CHECK(worst_ulp(dense<T>().logistic, x, [](auto v) { return 1 / (1 + std::exp(-v)); }) <= 3);
  CHECK(worst_ulp(probe<T>().tanh, at_all_scales<T>(-25, 25),
                  [](auto v) { return std::tanh(v); }) <= 3);

  using Limits = std::numeric_limits<T>;
  constexpr int least = Limits::min_exponent - Limits::digits + 1;  // subnormals too
  std::vector<T> positive = uniform<T>(40001, 0.5, 2);
  for (size_t i = 0; i < positive.size(); i += 2) {
    positive[i] =
        std::ldexp(positive[i], least + static_cast<int>(i / 2) % (Limits::max_exponent - least));
  }
  CHECK(worst_ulp(dense<T>().log, positive, series_log) <= 1.5);
}

template <class T>
void check_edges() {
  const auto& d = dense<T>();
  for (const Map<T> map : {d.exp, d.log, d.logistic, probe<T>().tanh}) {
    CHECK(std::isnan(at(map, std::numeric_limits<T>::quiet_NaN())));
  }
  CHECK(at<T>(d.exp, 0) == 1 && at<T>(d.exp, -1e4) == 0 && at(d.exp, -infinity<T>) == 0);
  CHECK(at<T>(d.exp, 1e4) == infinity<T> && at(d.exp, infinity<T>) == infinity<T>);
  CHECK(at<T>(d.log, 1) == 0 && at<T>(d.log, 0) == -infinity<T> && std::isnan(at<T>(d.log, -1)));
  CHECK(at(d.log, infinity<T>) == infinity<T>);
  CHECK(at<T>(d.logistic, 0) == 0.5 && at(d.logistic, infinity<T>) == 1);
  CHECK(at(d.logistic, -infinity<T>) == 0);
  CHECK(at(probe<T>().tanh, -infinity<T>) == -1 && std::signbit(at<T>(probe<T>().tanh, -0.0)));
}

/// Only a fused operation sees what rounding takes from a product.
template <class T>
void check_fused() {
  const std::vector<T> a = uniform<T>(1001);
  const std::vector<T> b = uniform<T>(a.size());
  std::vector<T> c(a.size());
  for (size_t i = 0; i < a.size(); ++i) c[i] = -(a[i] * b[i]);
  probe<T>().fused(a.data(), b.data(), c.data(), c.size());
  CHECK(std::ranges::count(c, 0) < 10);
  for (size_t i = 0; i < a.size(); ++i) CHECK(c[i] == std::fma(a[i], b[i], -(a[i] * b[i])));
}

/// The bits of `variant` choose a transposed a, a transposed b, subtraction and the start.
template <class T>
void check_product(size_t m, size_t n, size_t k, unsigned variant, bool parallel = false) {
  check::describe(std::to_string(m) + "x" + std::to_string(n) + "x" + std::to_string(k) + " " +
                  std::to_string(variant));
  const auto layout = [](const std::vector<T>& values, size_t rows, size_t columns, bool flip) {
    return flip ? kernels::Strided<T>{values.data(), 1, rows + 1}
                : kernels::Strided<T>{values.data(), columns + 1};
  };
  const std::vector<T> a = uniform<T>((m + 1) * (k + 1));
  const std::vector<T> b = uniform<T>((k + 1) * (n + 1));
  const std::vector<T> bias = uniform<T>(n);
  std::vector<T> c = uniform<T>(m * (n + 3));
  std::vector<T> expected = c;
  kernels::Product<T> p{
      m, n, k, layout(a, m, k, variant & 1), layout(b, k, n, variant & 2), c.data(), n + 3};
  p.subtract = (variant & 4) != 0;
  if (variant / 8 == 1) p.start = bias.data();
  if (variant / 8 == 2) p.start = p.c, p.start_row = p.c_row;

  for (size_t i = 0; i < m; ++i) {
    for (size_t j = 0; j < n; ++j) {
      T sum = p.start ? p.start[i * p.start_row + j] : 0;
      for (size_t l = 0; l < k; ++l) {
        const T right = b[l * p.b.row + j * p.b.column];
        sum = std::fma(a[i * p.a.row + l * p.a.column], p.subtract ? -right : right, sum);
      }
      expected[i * p.c_row + j] = sum;
    }
  }
  parallel ? multiply_parallel(p) : multiply(p);
  CHECK(c == expected);  // the gaps between its rows included
}

template <class T>
void check_products() {
  unsigned variant = 0;
  for (const size_t m : {1, 2, 5, 7, 13}) {
    for (const size_t n : {1, 3, 8, 17, 47, 64, 135}) {
      for (const size_t k : {0, 1, 9, 34}) check_product<T>(m, n, k, (variant += 7) % 23);
    }
  }
  for (variant = 0; variant < 24; variant += 5) check_product<T>(7, 261, 263, variant);
  for (variant = 0; variant < 24; variant += 7) check_product<T>(53, 341, 401, variant);
  check_product<T>(701, 3, 300, 17);
  check_product<T>(5, 301, 299, 8);
  const std::function<bool()> never;
  const CallScope scope(3, never);
  check_product<T>(301, 131, 80, 11, true);
  check_product<T>(3, 131, 8200, 20, true);
  check_product<T>(701, 601, 9, 16, true);
}

template <class T>
void check_passes() {
  constexpr size_t line = 64 / sizeof(T);
  for (size_t n = 0; n <= 70; ++n) {
    const std::vector<T> a = uniform<T>(n);
    const std::vector<T> b = uniform<T>(n);
    std::array<T, line> dot{};
    std::array<T, line> distance{};
    for (size_t i = 0; i < n; ++i) {
      dot[i % line] = std::fma(a[i], b[i], dot[i % line]);
      distance[i % line] = std::fma(a[i] - b[i], a[i] - b[i], distance[i % line]);
    }
    for (size_t half = line / 2; half > 0; half /= 2) {
      for (size_t i = 0; i < half; ++i) dot[i] += dot[i + half], distance[i] += distance[i + half];
    }
    CHECK(dense<T>().dot(a.data(), b.data(), n) == dot[0]);
    CHECK(dense<T>().squared_distance(a.data(), b.data(), n) == distance[0]);

    std::vector<T> y = b;
    dense<T>().add_scaled(y.data(), T(0.3), a.data(), n);
    for (size_t i = 0; i < n; ++i) CHECK(y[i] == std::fma(T(0.3), a[i], b[i]));

    CHECK(dense<T>().all_finite(y.data(), n));
    for (size_t i = 0; i < n; ++i) {
      y = a;
      y[i] = i % 2 == 0 ? infinity<T> : std::numeric_limits<T>::quiet_NaN();
      CHECK(!dense<T>().all_finite(y.data(), n) && dense<T>().all_finite(y.data(), i));
    }

    const size_t rows = 70 - n;
    const std::vector<T> from = uniform<T>(rows * n);
    std::vector<T> to(from.size());
    dense<T>().transpose(from.data(), n, rows, n, to.data(), rows);
    for (size_t i = 0; i < from.size(); ++i) CHECK(to[i % n * rows + i / n] == from[i]);
  }
}

}  // namespace

TEST(kernel_functions_keep_their_bounds) {
  check_accuracy<float>(87);
  check_accuracy<double>(708);
}

TEST(kernel_functions_at_their_edges) {
  check_edges<float>();
  check_edges<double>();
}

TEST(kernel_multiply_add_rounds_once) {
  check_fused<float>();
  check_fused<double>();
}

TEST(kernel_products_are_one_chain_in_the_order_of_k) {
  check_products<float>();
  check_products<double>();
}

TEST(kernel_passes_match_plain_loops_at_every_length) {
  check_passes<float>();
  check_passes<double>();
}
