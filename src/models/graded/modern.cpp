// The modern Hopfield network.
#include <cmath>

#include "linalg/packed_matrix.hpp"
#include "models/graded/memory.hpp"
#include "models/kinds.hpp"

namespace widrow::detail {
namespace {

/// Times the patterns' variance, the automatic beta. A neighbour at a fifth of the usual distance
/// from the mean then weighs e^-20, and float32 still resolves the exponents to 1e-4.
constexpr double sharpness = 1000;

/// So many patterns share one softmax, and the groups are then joined in order. So the scores stay
/// in cache, and their memory does not grow with the patterns.
constexpr std::size_t group = 4096;

/// With q = x - centre and keys k = p - centre, z = k . q + offset - q . q / 2. For distances the
/// centre is the patterns' mean, so that a large common part of the data cannot cancel.
template <class T>
class Attention final : public Landscape<T> {
 public:
  Attention(SharedRows<T> stored, const ModernHopfieldOptions& options)
      : Landscape<T>(std::move(stored)),
        n_(this->patterns.columns()),
        count_(this->patterns.rows()),
        ones_(n_, 1),
        keys_(n_, count_),
        offsets_(count_) {
    const double* given = std::get_if<double>(&options.beta);
    euclidean_ = options.similarity == Similarity::euclidean ||
                 (options.similarity == Similarity::automatic && given == nullptr);
    const Buffer<T> middle = euclidean_ || given == nullptr ? mean() : Buffer<T>();
    if (euclidean_) this->centre = middle;
    make_keys();
    double variance = 0;
    for (std::size_t k = 0; k < count_ && given == nullptr; ++k) {
      variance += euclidean_ ? offsets_[k]
                             : dense<T>().squared_distance(this->patterns[k], middle.data(), n_);
    }
    for (T& offset : offsets_) offset /= -2;
    if (!euclidean_) {
      constant_ = std::ranges::min(offsets_);
      std::ranges::fill(offsets_, 0);
    }
    const double wanted = given != nullptr ? *given
                          : variance > 0   ? sharpness * static_cast<double>(count_) / variance
                                           : 1;
    beta_ = static_cast<T>(
        std::clamp<double>(wanted, std::numeric_limits<T>::min(), std::numeric_limits<T>::max()));
    // All the weights below it together are lost in the rounding of the largest.
    cut_ = static_cast<T>(
        exact_log(std::numeric_limits<T>::epsilon() / 4 / static_cast<double>(count_)));
    this->unstable_from = static_cast<T>(0.01);
    this->sweep_work = static_cast<double>(count_ * (2 * n_ + 40));
  }

  void sweep(const T* states, std::size_t count, double* energies, T* next) const override {
    attend(states, count, nullptr, energies, next);
  }

  /// The unknown units start as the mixture that the known ones alone would retrieve.
  void admit(T* states, const View& /*cues*/, std::size_t first, std::size_t count,
             const Known& known) const override {
    if (!known) return;
    Scratch scratch;
    T* masks = euclidean_ ? scratch.take<T>(count * n_) : nullptr;
    for (std::size_t c = 0; euclidean_ && c < count; ++c)
      std::copy_n(known.row(first + c), n_, masks + c * n_);
    T* filled = scratch.take<T>(count * n_);
    attend(states, count, masks, scratch.take<double>(count), filled);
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
  /// A state's largest score with some patterns, and the sum of exp(beta (score - largest)).
  struct Mass {
    double largest;
    double sum;
  };
  /// Centred states. `masks` is null, or holds 1 for each unit that distances are to count.
  struct Queries {
    const T* values;
    const T* masks;
    std::size_t count;
  };

  [[nodiscard]] Buffer<T> mean() const {
    Buffer<double> sums(n_);
    for (std::size_t k = 0; k < count_; ++k) {
      std::transform(sums.begin(), sums.end(), this->patterns[k], sums.begin(), std::plus{});
    }
    for (double& sum : sums) sum /= static_cast<double>(count_);
    return {sums.begin(), sums.end()};
  }

  /// Leaves each key's squared length in `offsets_`.
  void make_keys() {
    const T* origin = this->centre.data();
    keys_.for_panels([&](std::size_t begin, std::size_t end) {
      for (std::size_t k = begin; k < end; ++k) {
        offsets_[k] = dense<T>().squared_distance(this->patterns[k], origin, n_);
      }
      keys_.set_panel(begin, this->patterns[begin], n_, euclidean_ ? origin : nullptr);
    });
  }

  const T* centred(const T* rows, std::size_t count, Scratch& scratch) const {
    if (!euclidean_) return rows;
    T* out = scratch.take<T>(count * n_);
    dense<T>().standardize(rows, this->centre.data(), ones_.data(), out, count, n_);
    return out;
  }

  /// (queries, size): -|k|^2 / 2 over each query's known units, for the patterns from `first`.
  const T* known_offsets(const Queries& queries, std::size_t first, std::size_t size,
                         Scratch& scratch) const {
    const std::size_t band = std::clamp<std::size_t>((std::size_t{1} << 22) / n_, 1, 32);
    T* offsets = scratch.take<T>(queries.count * size);
    Pace pace;
    for (std::size_t k = 0; k < size; k += band, pace(band * n_)) {
      const std::size_t rows = std::min(band, size - k);
      Scratch own;
      const T* keys = centred(this->patterns[first + k], rows, own);
      T* squares = own.take<T>(rows * n_);
      std::transform(keys, keys + rows * n_, squares, [](T key) { return -key * key / 2; });
      multiply<T>(
          {queries.count, rows, n_, {queries.masks, n_}, {squares, 1, n_}, offsets + k, size});
    }
    return offsets;
  }

  void attend(const T* states, std::size_t count, const T* masks, double* energies, T* next) const {
    Scratch scratch;
    const Queries queries{centred(states, count, scratch), masks, count};
    auto* masses = scratch.take<Mass>(count);
    attend_group(queries, 0, masses, next);
    if (count_ > group) attend_rest(queries, masses, next);
    for (std::size_t c = 0; c < count; ++c)
      energies[c] = masses[c].sum / static_cast<double>(count_);
    dense<double>().log(energies, energies, count);
    for (std::size_t c = 0; c < count; ++c) {
      const T* query = queries.values + c * n_;
      energies[c] = double{dense<T>().dot(query, query, n_)} / 2 - constant_ - masses[c].largest -
                    energies[c] / beta_;
    }
  }

  /// As if the group that starts at pattern `first` were all.
  void attend_group(const Queries& queries, std::size_t first, Mass* masses, T* next) const {
    const std::size_t size = std::min(group, count_ - first);
    const bool masked = queries.masks != nullptr;
    Scratch scratch;
    T* weights = scratch.take<T>(queries.count * size);
    keys_.multiply(queries.values, queries.count, first, first + size, weights,
                   masked ? known_offsets(queries, first, size, scratch) : &offsets_[first],
                   masked ? size : 0);
    std::size_t nonzero = 0;
    for (std::size_t c = 0; c < queries.count; ++c) {
      const auto softmax = graded<T>().softmax(weights + c * size, size, beta_, cut_);
      nonzero += softmax.nonzero;
      masses[c] = {softmax.largest, softmax.sum};
    }
    if (next == nullptr) return;
    if (8 * nonzero > queries.count * size) {
      return multiply_parallel<T>(
          {queries.count, n_, size, {weights, size}, {this->patterns[first], n_}, next, n_});
    }
    // A term of weight 0 leaves a sum as it is, so skipping those changes no bit.
    std::fill_n(next, queries.count * n_, 0);
    Pace pace;
    for (std::size_t c = 0; c < queries.count; ++c, weights += size, next += n_) {
      for (std::size_t k = 0; (k = graded<T>().next_weight(weights, k, size)) < size; ++k) {
        dense<T>().add_scaled(next, weights[k], this->patterns[first + k], n_);
        pace(n_);
      }
    }
  }

  /// Joins the other groups to the first, and lets threads share several of them at a time.
  void attend_rest(const Queries& queries, Mass* masses, T* next) const {
    const std::size_t count = queries.count;
    const std::size_t groups = (count_ + group - 1) / group;
    const std::size_t wave = std::min(groups - 1, 8 * thread_count());
    Scratch scratch;
    auto* others = scratch.take<Mass>(wave * count);
    T* mixtures = next != nullptr ? scratch.take<T>(wave * count * n_) : nullptr;
    const auto row = [&](T* rows, std::size_t r) { return rows != nullptr ? rows + r * n_ : rows; };
    Pace pace;
    for (std::size_t done = 1; done < groups; done += wave, pace(wave * group * n_)) {
      const std::size_t tasks = std::min(wave, groups - done);
      parallel_for(
          tasks, static_cast<double>(tasks * group * (count + 4) * (n_ + 40)), [&](std::size_t g) {
            attend_group(queries, (done + g) * group, others + g * count, row(mixtures, g * count));
          });
      for (std::size_t r = 0; r < tasks * count; ++r) {
        join(masses[r % count], row(next, r % count), others[r], row(mixtures, r));
      }
    }
  }

  void join(Mass& mass, T* mixture, const Mass& other, const T* other_mixture) const {
    const double largest = std::max(mass.largest, other.largest);
    const auto weight = [&](const Mass& part) {
      const double exponent = (part.largest - largest) * beta_;
      return exponent < cut_ ? 0 : part.sum * exact_exp(exponent);
    };
    const double own = weight(mass);
    const double added = weight(other);
    mass = {largest, own + added};
    if (mixture == nullptr || added == 0) return;
    const double share = added / mass.sum;
    for (std::size_t i = 0; i < n_; ++i) {
      mixture[i] = static_cast<T>((1 - share) * mixture[i] + share * other_mixture[i]);
    }
  }

  std::size_t n_;
  std::size_t count_;
  Buffer<T> ones_;
  /// (units, patterns)
  PackedMatrix<T> keys_;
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
  static void declare(Table<ModernImpl> table) {
    table.array("beta", &ModernImpl::own_array);
    GradedImpl<T>::declare(table);
  }

  void configure(const ModernHopfieldOptions& options) {
    options_ = options;
    this->rebuild();
  }

 protected:
  [[nodiscard]] typename GradedImpl<T>::Shared landscape_of(SharedRows<T> patterns) const override {
    return std::make_shared<Attention<T>>(std::move(patterns), options_);
  }

 private:
  ModernHopfieldOptions options_;
};

}  // namespace

Kind modern_hopfield_kind() {
  return kind_of<ModernHopfieldOptions, ModernImpl>("ModernHopfield", {"beta", "similarity"});
}

}  // namespace widrow::detail
