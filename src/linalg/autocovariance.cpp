#include "linalg/autocovariance.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "linalg/matrix.hpp"

namespace widrow::detail {
namespace {

/// A Fourier transform gives every lag for the price of about so many single ones.
constexpr std::size_t direct_lags = 128;

/// The discrete Fourier transform of a power of two of numbers. Its roots of unity come from square
/// roots, which are the same on every system.
class Fourier {
 public:
  explicit Fourier(std::size_t size)
      : size_(size), cosines_(cleared<double>(size)), sines_(cleared<double>(size)) {
    cosines_[1] = cosines_[2] = sines_[3] = 1;
    double cosine = 0;
    double sine = 1;
    for (std::size_t half = 4; half < size; half *= 2) {
      cosine = std::sqrt((1 + cosine) / 2);
      sine /= 2 * cosine;
      paced(half / 2, 1, [&](std::size_t k) {
        const double c = cosines_[half + 2 * k] = cosines_[half / 2 + k];
        const double s = sines_[half + 2 * k] = sines_[half / 2 + k];
        cosines_[half + 2 * k + 1] = c * cosine - s * sine;
        sines_[half + 2 * k + 1] = c * sine + s * cosine;
      });
    }
  }

  /// In place. Each result lies at its frequency's bits reversed.
  void scrambled(double* real, double* imaginary) {
    for (std::size_t half = size_ / 2; half > 0; half /= 2, pace_(size_)) {
      for (std::size_t first = 0; first < size_; first += 2 * half) {
        for (std::size_t k = 0, low = first, high = first + half; k < half; ++k, ++low, ++high) {
          const double x = real[low] - real[high];
          const double y = imaginary[low] - imaginary[high];
          real[low] += real[high];
          imaginary[low] += imaginary[high];
          real[high] = x * cosines_[half + k] - y * sines_[half + k];
          imaginary[high] = x * sines_[half + k] + y * cosines_[half + k];
        }
      }
    }
  }

  void unscramble(double* x) {
    for (std::size_t i = 1, reversed = 0; i < size_; ++i, pace_()) {
      std::size_t bit = size_ / 2;
      for (; (reversed & bit) != 0; bit /= 2) reversed ^= bit;
      reversed ^= bit;
      if (i < reversed) std::swap(x[i], x[reversed]);
    }
  }

 private:
  std::size_t size_;
  /// Of pi k / half, at half + k.
  Buffer<double> cosines_;
  Buffer<double> sines_;
  Pace pace_;
};

}  // namespace

double LaggedProducts::operator()(std::size_t lag) {
  if (lag >= std::max(known_.size(), direct_lags)) transform();
  Pace pace;
  for (std::size_t next = known_.size(); next <= lag; ++next) {
    double sum = 0;
    for (const double* row = series_; row != series_ + rows_ * length_; row += length_) {
      sum += dense<double>().dot(row, row + next, length_ - next);
      pace(length_);
    }
    known_.push_back(sum);
  }
  return known_[lag];
}

// Two rows go through together, as the real and the imaginary part: the real part of their
// autocorrelation is the sum of their own. Padding keeps the lags from wrapping round.
void LaggedProducts::transform() {
  const std::size_t size = std::bit_ceil(2 * length_);
  Fourier fourier(size);
  Buffer<double> real = cleared<double>(size);
  Buffer<double> imaginary = cleared<double>(size);
  Buffer<double> power = cleared<double>(size);
  const auto read = [&](std::size_t row, Buffer<double>& to) {
    std::fill(std::copy_n(series_ + row * length_, length_, to.begin()), to.end(), 0);
  };
  for (std::size_t row = 0; row < rows_; row += 2) {
    read(row, real);
    read(row + 1, imaginary);
    fourier.scrambled(real.data(), imaginary.data());
    for (std::size_t k = 0; k < size; ++k) {
      power[k] += (real[k] * real[k] + imaginary[k] * imaginary[k]) / static_cast<double>(size);
    }
  }
  fourier.unscramble(power.data());
  std::ranges::fill(imaginary, 0);
  fourier.scrambled(power.data(), imaginary.data());
  fourier.unscramble(power.data());
  known_ = std::move(power);
}

}  // namespace widrow::detail
