#include "models/inverse_ising/line.hpp"

namespace widrow::detail::inverse_ising {

Line::Line(Buffer<double> loadings, const Target& target) : u(std::move(loadings)) {
  double variance = 0;
  for (std::size_t i = 0; i < u.size(); ++i) {
    middle += u[i] * target.mean(i);
    variance += u[i] * u[i] * target.mean(i);
  }
  curvature = variance * variance / 2;
}

double Line::mean_square(const Triangle& moments) const {
  double sum = 0;
  paced(u.size(), u.size(), [&](std::size_t i) {
    sum += u[i] * (dense<double>().dot(u.data(), &moments[triangle_size(i)], i) +
                   (u[i] / 2 - middle) * moments[diagonal(i)]);
  });
  return sum;
}

void Line::add_square(double factor, Triangle& theta) const {
  paced(u.size(), u.size(), [&](std::size_t i) {
    dense<double>().add_scaled(&theta[triangle_size(i)], factor * u[i], u.data(), i);
    theta[diagonal(i)] += factor * u[i] * (u[i] / 2 - middle);
  });
}

double Line::covariance(const Buffer<double>& means, const Target& target) const {
  double sum = 0;
  double squares = 0;
  for (std::size_t i = 0; i < u.size(); ++i) {
    const double term = u[i] * (means[i] - target.mean(i));
    sum += term;
    squares += term * term;
  }
  return (sum * sum - squares) / 2;
}

void Line::add_covariance(double factor, const Target& target, Triangle& theta) const {
  add_square(factor, theta);
  for (std::size_t i = 0; i < u.size(); ++i)
    theta[diagonal(i)] += factor * u[i] * u[i] * (target.mean(i) - 0.5);
}

}  // namespace widrow::detail::inverse_ising
