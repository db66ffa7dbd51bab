// Brain-state-in-a-box.
#include "data/checks.hpp"
#include "linalg/packed_matrix.hpp"
#include "linalg/projector.hpp"
#include "models/graded/memory.hpp"
#include "models/kinds.hpp"

namespace widrow::detail {
namespace {

/// W = scale F'F, where F holds the patterns or a basis of them. With few rows F is applied
/// twice, and otherwise F'F is formed.
template <class T>
class Box final : public Landscape<T> {
 public:
  Box(SharedRows<T> stored, const BrainStateInABoxOptions& options, Coding coding)
      : Landscape<T>(std::move(stored)),
        options_(options),
        n_(this->patterns.columns()),
        middle_(coding == Coding::binary ? 0.5 : 0),
        gains_(n_, 1 / (1 - middle_)),
        scale_(options.rule == BoxRule::hebb ? 1 / static_cast<double>(n_) : 1),
        factor_(this->patterns) {
    std::ranges::fill(this->centre, middle_);
    if (middle_ != 0) {
      factor_ = {factor_.rows(), n_};
      to_box(this->patterns[0], factor_.rows(), factor_[0]);
    }
    if (options.rule == BoxRule::pinv) orthonormalize();
    const std::size_t rank = factor_.rows();
    formed_ = 2 * rank > n_;
    right_ = formed_ ? PackedMatrix<T>(square().data(), n_, n_, n_)
                     : PackedMatrix<T>(factor_[0], rank, n_, n_);
    this->unstable_from = static_cast<T>(1e-5);
    this->sweep_work = static_cast<double>((formed_ ? 1 : 2) * right_.size() + 20 * n_);
  }

  void sweep(const T* states, std::size_t count, double* energies, T* next) const override {
    const std::size_t width = right_.columns();
    const double feedback = options_.feedback * scale_;
    Scratch scratch;
    const T* x = middle_ == 0 ? states : to_box(states, count, scratch.take<T>(count * n_));
    T* product = scratch.take<T>(count * width);
    right_.multiply(x, count, product);
    for (std::size_t c = 0; c < count; ++c) {
      const T* own = product + c * width;
      const double coupled = dense<T>().dot(own, formed_ ? x + c * n_ : own, width);
      const double squares = options_.decay == 1 ? 0 : dense<T>().dot(x + c * n_, x + c * n_, n_);
      energies[c] = ((1 - options_.decay) * squares - feedback * coupled) / 2;
    }
    if (next == nullptr) return;
    if (!formed_)
      multiply_parallel<T>({count, n_, width, {product, width}, {factor_[0], n_}, next, n_});
    graded<T>().box(x, formed_ ? product : next, static_cast<T>(options_.decay),
                    static_cast<T>(feedback), middle_, 1 - middle_, next, count * n_);
  }

  /// Noise may carry a cue out of the box, and it is clipped. -1 in a box of [0, 1] is no noise.
  void admit(T* states, const View& cues, std::size_t first, std::size_t count,
             const Known& /*known*/) const override {
    T* const end = states + count * n_;
    if (const T* stray = middle_ == 0 ? end : std::find(states, end, T{-1}); stray != end) {
      refuse(position(cues, "cues", first * n_ + (stray - states)),
             " is -1, but the coding is \"binary\", so the box is [0, 1]; convert -1/+1 data with "
             "(x + 1) / 2");
    }
    std::transform(states, end, states,
                   [low = 2 * middle_ - 1](T x) { return std::min(std::max(x, low), T{1}); });
  }

  /// With y in the box, y . (p - middle) gain.
  void overlaps(const T* state, double* out) const override {
    Scratch scratch;
    const T* y = to_box(state, 1, scratch.take<T>(n_));
    Landscape<T>::overlaps(y, out);
    const double shift = dense<T>().dot(y, this->centre.data(), n_) / static_cast<double>(n_);
    for (std::size_t k = 0; k < this->patterns.rows(); ++k) out[k] = (out[k] - shift) * gains_[0];
  }

  [[nodiscard]] std::string advice() const override {
    return "rule=\"pinv\" holds every pattern that is a corner of the box, if feedback + decay is "
           "above 1; ModernHopfield holds real values";
  }

  [[nodiscard]] Array own_array() const override {
    require_memory(2.0 * sizeof(T) * static_cast<double>(n_) * static_cast<double>(n_),
                   "the weight matrix", "recall works without it, from patterns_ alone");
    const Matrix<T> product = square();
    Array weights = Array::of<T>({n_, n_});
    std::transform(product.data(), product.data() + product.size(), weights.values<T>().begin(),
                   [this](T sum) { return static_cast<T>(sum * scale_); });
    return weights;
  }

 private:
  [[nodiscard]] Matrix<T> square() const {
    Matrix<T> product(n_, n_);
    add_symmetric_product(factor_[0], factor_[0], factor_.rows(), n_, product);
    return product;
  }

  T* to_box(const T* states, std::size_t count, T* out) const {
    dense<T>().standardize(states, this->centre.data(), gains_.data(), out, count, n_);
    return out;
  }

  /// Patterns that depend on each other but for their rounding to T count as dependent.
  void orthonormalize() {
    const Matrix<double> basis =
        orthonormal_basis(factor_.rows(), n_, sizeof(T) == 4 ? 1e-5 : 1e-8,
                          [&](std::size_t first, std::size_t rows, double* out) {
                            std::copy_n(factor_[first], rows * n_, out);
                          });
    factor_ = {std::max<std::size_t>(basis.rows(), 1), n_};
    std::fill_n(factor_[0], n_, 0);
    std::copy_n(basis.data(), basis.size(), factor_[0]);
  }

  BrainStateInABoxOptions options_;
  std::size_t n_;
  T middle_;
  Buffer<T> gains_;
  double scale_;
  SharedRows<T> factor_;
  /// F'F if `formed_`, otherwise F'.
  PackedMatrix<T> right_;
  bool formed_ = false;
};

template <class T>
class BoxImpl final : public GradedImpl<T> {
 public:
  static void declare(Table<BoxImpl> table) {
    table.array("weights", &BoxImpl::own_array);
    GradedImpl<T>::declare(table);
    table.array("coding", [](const BoxImpl& box) {
      return Array::scalar(static_cast<std::uint8_t>(box.coding_));
    });
  }

  void configure(const BrainStateInABoxOptions& options) {
    options_ = options;
    this->rebuild();
  }
  void persist(Archive& archive) override {
    archive("coding", coding_);
    archive.require(coding_ <= Coding::bipolar, "coding");
    GradedImpl<T>::persist(archive);
  }

 protected:
  void examine(const View& x, std::span<const T> values) override {
    const auto found = graded<T>().extremes(values.data(), values.size());
    const T least = std::min<T>(0, found.least);
    const T most = std::max<T>(0, found.most);
    if (!this->fitted)
      coding_ = options_.coding.value_or(least < 0 ? Coding::bipolar : Coding::binary);
    const auto outside = [low = static_cast<T>(off_value(coding_))](T value) {
      return value < low || value > 1;
    };
    if (!outside(least) && !outside(most)) return;
    const auto stray = std::ranges::find_if(values, outside);
    refuse(position(x, "X", stray - values.begin()), " is ", *stray, ", outside the box [",
           off_value(coding_), ", 1] of the coding \"",
           names_of(coding_)[static_cast<int>(coding_)], "\"; scale the patterns to fit it");
  }

  [[nodiscard]] typename GradedImpl<T>::Shared landscape_of(SharedRows<T> patterns) const override {
    return std::make_shared<Box<T>>(std::move(patterns), options_, coding_);
  }

 private:
  BrainStateInABoxOptions options_;
  Coding coding_ = Coding::bipolar;
};

}  // namespace

Kind brain_state_in_a_box_kind() {
  return kind_of<BrainStateInABoxOptions, BoxImpl>("BrainStateInABox", {"feedback", "decay"});
}

}  // namespace widrow::detail
