#include "models/mlp/training_set.hpp"

#include <cmath>

#include "models/mlp/options.hpp"

namespace widrow::detail {

template <class T>
void TrainingSet<T>::expect_reachable(Activation output, std::string_view name) {
  if (reachable_ == output || output == Activation::linear) return;
  constexpr T unbounded = std::numeric_limits<T>::infinity();
  const bool odd = output == Activation::tanh || output == Activation::scaled_tanh;
  const bool rising = output == Activation::relu || output > Activation::softmax;
  const T high = output == Activation::scaled_tanh ? T(1.716) : rising ? unbounded : 1;
  const T dip = output == Activation::gelu ? T(-0.17) : output == Activation::silu ? T(-0.2785) : 0;
  const T low = odd ? -high : dip;
  const T slack = 4 * std::numeric_limits<float>::epsilon();  // for targets that were computed
  const std::size_t width = examples.outputs;
  const WeightedRows<T> targets = y();  // every output reaches 0
  const T* const start = targets.begin(0);
  const T* const end = targets.end(examples.rows - 1);
  const T* bad = std::find_if(start, end, [=](T y) { return y < low - slack || y > high + slack; });
  if (bad != end) {
    std::size_t row = 0;
    while (targets.end(row) <= bad) ++row;
    refuse(name, " at row ", row, ", column ",
           targets.sparse ? targets.sparse.indices[bad - start] : bad - targets[row], " is ", *bad,
           ", but a \"", names_of(output).at(static_cast<std::size_t>(output)),
           "\" output stays between ", low, " and ", high,
           R"(; rescale the targets, or use output="linear", MLPRegressor or MLPClassifier)");
  }
  for (std::size_t r = 0; output == Activation::softmax && width > 1 && r < examples.rows; ++r) {
    const double sum = std::accumulate(targets.begin(r), targets.end(r), 0.0);
    if (std::abs(sum - 1) > 1e-3) {
      refuse(
          name, " at row ", r, " adds up to ", sum,
          R"(, but "softmax" outputs add up to 1; use output="logistic" for independent targets)");
    }
  }
  reachable_ = output;
}

template <class T>
const BatchSize& TrainingSet<T>::size() {
  return size_ ? *size_ : size_.emplace(x(), y());
}

template <class T>
InputScaling<T> TrainingSet<T>::x_scaling(const Histograms<T>& earlier, double share, bool center) {
  constexpr double least_deviation = 0.5;  // that of a fair 0/1 column
  InputScaling<T>& first = first_scalings_.at(center ? 1 : 0);
  if (!earlier && first.scaler) return first;
  if (!histograms_) histograms_ = Histograms<T>(x());
  const Histograms<T> all = earlier.blended(histograms_, share);
  InputScaling<T> scaling{all.coarsened(), all.scaler(center, least_deviation)};
  scaling.power = all.power(scaling.scaler);
  if (earlier) {
    scaling.means = histograms_.means(scaling.scaler);
    // Rows that keep growing are always longer than those before. Half is within chance.
    scaling.power = std::max(scaling.power, histograms_.power(scaling.scaler) / 2);
  } else {
    first = scaling;
  }
  return scaling;
}

template <class T>
const ColumnMoments& TrainingSet<T>::y_moments(bool center) {
  ColumnMoments& moments = y_moments_.at(center ? 1 : 0);
  if (!moments) moments = ColumnMoments(y(), center);
  return moments;
}

template <class T>
double TrainingSet<T>::input_power() {
  if (!input_power_) {
    double sum = 0;
    double total = 0;
    for (std::size_t r = 0; r < examples.rows; ++r) {
      const T* row = x().begin(r);
      const double weight = examples.weights != nullptr ? examples.weights[r] : 1;
      sum += weight * dense<T>().dot(row, row, x().end(r) - row);
      total += weight;
    }
    input_power_ = sum / total;
  }
  return *input_power_;
}

template <class T>
double TrainingSet<T>::mean_weight() const {
  if (examples.weights == nullptr) return 1;
  return std::accumulate(examples.weights, examples.weights + examples.rows, 0.0) /
         static_cast<double>(examples.rows);
}

template class TrainingSet<float>;
template class TrainingSet<double>;

}  // namespace widrow::detail
