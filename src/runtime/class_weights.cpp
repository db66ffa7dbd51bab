#include "runtime/class_weights.hpp"

#include <cmath>
#include <numeric>

namespace widrow::detail {
namespace {

template <class T>
std::size_t class_of(const Examples<T>& examples, std::size_t row) {
  const T* targets = examples.y + row * examples.outputs;
  if (examples.outputs == 1) return *targets > 0 ? 1 : 0;
  return std::max_element(targets, targets + examples.outputs) - targets;
}

Buffer<double> by_label(LabelWeights named, const Labels& labels) {
  const std::size_t count = named.size();
  Buffer<double> weights;
  for (std::size_t k = 0; k < labels.count(); ++k) {
    const auto own = named.extract(std::to_string(std::llround(element(labels.classes(), k))));
    weights.push_back(own ? own.mapped() : 1);
  }
  // A fold may lack a class. But a name left over beside a class without one is a slip.
  if (!named.empty() && count - named.size() < weights.size())
    refuse("class_weight names \"", named.begin()->first, "\", which is not among the classes");
  return weights;
}

}  // namespace

template <class T>
Buffer<double> ClassWeights::balanced(const Labels& labels, const Examples<T>& examples) {
  const WeightedRows<T> x = examples.x_rows();
  const Registers batch = BatchSize(x, examples.y_rows()).registers;
  if (!std::ranges::equal(batch, last_batch_)) {
    last_batch_.assign(batch.begin(), batch.end());
    totals_.resize(labels.count());
    for (std::size_t row = 0; row < x.rows; ++row)
      totals_[class_of(examples, row)] += x.weight(row);
  }
  const double each = std::accumulate(totals_.begin(), totals_.end(), 0.0) /
                      static_cast<double>(std::ssize(totals_) - std::ranges::count(totals_, 0));
  Buffer<double> weights = totals_;
  for (double& weight : weights) weight = weight > 0 ? each / weight : 1;
  return weights;
}

template <class T>
const T* ClassWeights::of_rows(const ClassWeight& option, const View& given, const Labels& labels,
                               const Examples<T>& examples, Scratch& scratch) {
  if (!option) return examples.weights;
  if (labels.multilabel())
    refuse("class_weight needs one label a row; with a multilabel y, give sample_weight");
  if (given) expect_shape(given, "class_weight", {labels.count()});
  const auto* named = std::get_if<LabelWeights>(&*option);
  const Buffer<double> each = given              ? buffer_of<double>(given, "class_weight")
                              : named != nullptr ? by_label(*named, labels)
                                                 : balanced(labels, examples);
  T* weights = scratch.take<T>(examples.rows);
  for (std::size_t row = 0; row < examples.rows; ++row) {
    weights[row] = static_cast<T>(each[class_of(examples, row)] *
                                  (examples.weights != nullptr ? examples.weights[row] : 1));
  }
  const double total = std::accumulate(weights, weights + examples.rows, 0.0);
  if (!(total > 0) || std::isinf(total) || std::ranges::min(each) < 0)
    refuse("class_weight gives the rows a total weight of ", total,
           "; it must be finite and above 0, with no weight negative");
  return weights;
}

void ClassWeights::persist(Archive& archive, const Labels& labels) {
  if (archive.loading() ? !archive.has("balance.totals") : totals_.empty()) return;
  archive("balance.totals", totals_);
  archive("balance.last_batch", last_batch_);
  archive.require(totals_.size() == labels.count(), "balance.totals");
}

template const float* ClassWeights::of_rows(const ClassWeight&, const View&, const Labels&,
                                            const Examples<float>&, Scratch&);
template const double* ClassWeights::of_rows(const ClassWeight&, const View&, const Labels&,
                                             const Examples<double>&, Scratch&);

}  // namespace widrow::detail
