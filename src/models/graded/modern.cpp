// The modern Hopfield network.
#include <cmath>

#include "models/common/panels.hpp"
#include "models/graded/memory.hpp"

namespace widrow::detail {
namespace {

/// Times the patterns' variance, the automatic beta. A neighbour at a fifth of the usual distance
/// from the mean then weighs e^-20, and float32 still resolves the exponents to 1e-4.
constexpr double sharpness = 1000;

/// With q = x - centre and keys k = p - centre, z = k . q + offset - q . q / 2. For distances the
/// centre is the patterns' mean, so that a large common part of the data cannot cancel.
template <class T>
class Attention final : public Landscape<T> {
 public:
  Attention(Matrix<T> stored, const ModernHopfieldOptions& options)
      : Landscape<T>(std::move(stored)),
        n_(this->patterns.columns()),
        count_(this->patterns.rows()),
        ones_(n_, 1),
        keys_(n_, count_),
        offsets_(count_) {
    const double* given = std::get_if<double>(&options.beta);
    euclidean_ = options.similarity == Similarity::euclidean ||
                 (options.similarity == Similarity::automatic && given == nullptr);
    double variance = 0;
    if (euclidean_ || given == nullptr) {
      const Buffer<T> middle = mean();
      for (std::size_t k = 0; k < count_ && given == nullptr; ++k) {
        variance += dense<T>().squared_distance(this->patterns[k], middle.data(), n_);
      }
      if (euclidean_) this->centre = middle;
    }
    const double wanted = given != nullptr ? *given
                          : variance > 0   ? sharpness * static_cast<double>(count_) / variance
                                           : 1;
    beta_ = static_cast<T>(
        std::clamp<double>(wanted, std::numeric_limits<T>::min(), std::numeric_limits<T>::max()));
    make_keys();
    // All the weights below it together are lost in the rounding of the largest.
    cut_ = static_cast<T>(
        exact_log(std::numeric_limits<T>::epsilon() / 4 / static_cast<double>(count_)));
    this->unstable_from = static_cast<T>(0.01);
    this->sweep_work = static_cast<double>(count_ * (2 * n_ + 40));
  }

  void sweep(const T* states, std::size_t count, double* energies, T* next) const override {
    attend(states, count, offsets_.data(), 0, energies, next);
  }

  /// The unknown units start as the mixture that the known ones alone would retrieve.
  void admit(T* states, const View& /*cues*/, std::size_t first, std::size_t count,
             const Known& known) const override {
    if (!known) return;
    Scratch scratch;
    T* offsets = euclidean_ ? known_offsets(known, first, count, scratch) : nullptr;
    T* filled = scratch.take<T>(count * n_);
    attend(states, count, offsets, count_, scratch.take<double>(count), filled);
    for (std::size_t c = 0; c < count; ++c) {
      clamp_known(known.row(first + c), states + c * n_, filled + c * n_, n_);
    }
    std::copy_n(filled, count * n_, states);
  }

  [[nodiscard]] std::string advice() const override {
    return euclidean_
               ? "Raise beta"
               : "Raise beta; if the patterns differ in length, use similarity=\"euclidean\"";
  }
  [[nodiscard]] Array own_array() const override { return Array::scalar(beta_); }

 private:
  [[nodiscard]] Buffer<T> mean() const {
    Buffer<double> sums(n_);
    for (std::size_t k = 0; k < count_; ++k) {
      if (k % 256 == 255) poll();
      std::transform(sums.begin(), sums.end(), this->patterns[k], sums.begin(), std::plus{});
    }
    for (double& sum : sums) sum /= static_cast<double>(count_);
    return {sums.begin(), sums.end()};
  }

  void make_keys() {
    parallel_ranges(count_, Panels<T>::width, 30 * static_cast<double>(keys_.size()),
                    [&](std::size_t begin, std::size_t end) {
                      Scratch scratch;
                      const T* rows = centred(this->patterns[begin], end - begin, scratch);
                      keys_.set_panel(begin, rows, n_);
                      for (std::size_t k = begin; k < end; ++k, rows += n_) {
                        offsets_[k] = -dense<T>().dot(rows, rows, n_) / 2;
                      }
                    });
    if (euclidean_) return;
    constant_ = std::ranges::min(offsets_);
    std::ranges::fill(offsets_, 0);
  }

  const T* centred(const T* rows, std::size_t count, Scratch& scratch) const {
    if (!euclidean_) return rows;
    T* out = scratch.take<T>(count * n_);
    dense<T>().standardize(rows, this->centre.data(), ones_.data(), out, count, n_);
    return out;
  }

  /// (count, patterns): -|k|^2 / 2 over each cue's known units.
  T* known_offsets(const Known& known, std::size_t first, std::size_t count,
                   Scratch& scratch) const {
    constexpr std::size_t band = 32;
    T* offsets = scratch.take<T>(count * count_);
    T* masks = scratch.take<T>(count * n_);
    for (std::size_t c = 0; c < count; ++c) std::copy_n(known.row(first + c), n_, masks + c * n_);
    for (std::size_t k = 0; k < count_; k += band) {
      poll();
      const std::size_t rows = std::min(band, count_ - k);
      Scratch own;
      const T* keys = centred(this->patterns[k], rows, own);
      T* squares = own.take<T>(rows * n_);
      std::transform(keys, keys + rows * n_, squares, [](T key) { return -key * key / 2; });
      multiply<T>({count, rows, n_, {masks, n_}, {squares, 1, n_}, offsets + k, count_});
    }
    return offsets;
  }

  void attend(const T* states, std::size_t count, const T* offsets, std::size_t offsets_row,
              double* energies, T* next) const {
    Scratch scratch;
    const T* queries = centred(states, count, scratch);
    T* weights = scratch.take<T>(count * count_);
    keys_.multiply(queries, count, weights, offsets, offsets_row);
    auto* logs = scratch.take<double>(count);
    std::size_t nonzero = 0;
    for (std::size_t c = 0; c < count; ++c, queries += n_) {
      const auto softmax = graded<T>().softmax(weights + c * count_, count_, beta_, cut_);
      nonzero += softmax.nonzero;
      logs[c] = softmax.sum / static_cast<double>(count_);
      energies[c] = double{dense<T>().dot(queries, queries, n_)} / 2 - constant_ - softmax.largest;
    }
    dense<double>().log(logs, logs, count);
    for (std::size_t c = 0; c < count; ++c) energies[c] -= logs[c] / beta_;
    if (next != nullptr) mix(weights, count, nonzero, next);
  }

  /// A term of weight 0 leaves a sum as it is, so skipping those changes no bit.
  void mix(const T* weights, std::size_t count, std::size_t nonzero, T* next) const {
    if (8 * nonzero > count * count_) {
      return multiply_parallel<T>(
          {count, n_, count_, {weights, count_}, {this->patterns.data(), n_}, next, n_});
    }
    std::fill_n(next, count * n_, 0);
    for (; count > 0; --count, weights += count_, next += n_) {
      if (count_ * n_ > 100'000) poll();
      for (std::size_t k = 0; k < count_; ++k) {
        if (weights[k] > 0) dense<T>().add_scaled(next, weights[k], this->patterns[k], n_);
      }
    }
  }

  std::size_t n_;
  std::size_t count_;
  Buffer<T> ones_;
  /// (units, patterns)
  Panels<T> keys_;
  Buffer<T> offsets_;
  /// The part of the offset that all patterns share.
  double constant_ = 0;
  T beta_ = 1;
  T cut_ = 0;
  bool euclidean_ = false;
};

template <class T>
class ModernImpl final : public GradedImpl<T> {
 public:
  [[nodiscard]] std::unique_ptr<Impl> clone() const override {
    return std::make_unique<ModernImpl>(*this);
  }
  void configure(std::string_view options) override {
    options_ = parse_options<ModernHopfieldOptions>(options);
    this->rebuild();
  }
  [[nodiscard]] std::vector<std::string> array_names() const override {
    return {"beta", "patterns", "unstable"};
  }

 protected:
  [[nodiscard]] typename GradedImpl<T>::Shared landscape_of(Matrix<T> patterns) const override {
    return std::make_shared<Attention<T>>(std::move(patterns), options_);
  }

 private:
  ModernHopfieldOptions options_;
};

const Registration<ModernHopfieldOptions, ModernImpl<float>, ModernImpl<double>> registered(
    "ModernHopfield", {"beta", "similarity"});

}  // namespace
}  // namespace widrow::detail
