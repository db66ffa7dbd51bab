#include "models/perceptron/kernels/perceptron.hpp"

#include <cmath>

#include "data/coding.hpp"
#include "data/column_moments.hpp"
#include "data/distinct.hpp"
#include "data/histograms.hpp"
#include "data/sample_size.hpp"
#include "models/kinds.hpp"
#include "models/linear/one_layer.hpp"
#include "models/linear/sequence.hpp"
#include "models/perceptron/options.hpp"
#include "models/perceptron/sparse.hpp"
#include "models/perceptron/trial.hpp"
#include "runtime/classifier.hpp"

namespace widrow::detail {
namespace {

using enum PerceptronVariant;

/// A small hard problem needs many epochs, and they are cheap.
std::size_t epoch_budget(std::size_t rows) {
  return std::clamp<std::size_t>(1'000'000 / rows, 1000, 100'000);
}

std::optional<std::size_t> patience_of(const PerceptronOptions& options, std::size_t /*rows*/) {
  return options.patience;
}

std::optional<std::size_t> patience_of(const PerceptronClassifierOptions& options,
                                       std::size_t rows) {
  if (!options.patience) return std::nullopt;
  const auto* given = std::get_if<std::size_t>(&*options.patience);
  return given != nullptr ? *given : std::max<std::size_t>(8, 20'000 / rows);
}

/// Rounds up to five significant bits. On overlapping classes the share of mistakes goes on
/// setting records by chance, long after the mean weights have settled.
double coarsened(double error) {
  int exponent = 0;
  const double digits = std::ceil(std::frexp(error, &exponent) * 32);
  return std::ldexp(digits, exponent - 5);
}

/// The coding of the targets, which must agree with the `known` one. All ones settle nothing.
template <class T>
std::optional<Coding> target_coding(const Examples<T>& data, std::optional<Coding> known) {
  const std::size_t together = data.sparse_y ? 1 : data.rows;
  Scratch scratch;
  T* room = scratch.take<T>(data.outputs);
  paced(data.rows / together, data.outputs, [&](std::size_t row) {
    const T* y = data.y_rows().whole(row, room);
    const T* end = y + together * data.outputs;
    const T* first_off = std::find_if(y, end, [](T value) { return value != 1; });
    if (first_off == end) return;
    known = known.value_or(*first_off == -1 ? Coding::bipolar : Coding::binary);
    const auto off = static_cast<T>(off_value(*known));
    const T* bad = end;
    paced(end - first_off, 1, [&](std::size_t i) {
      if ((first_off[i] != 1) & (first_off[i] != off)) bad = std::min(bad, first_off + i);
    });
    if (bad == end) return;
    const View all(y, data.flat ? Shape{data.rows} : Shape{data.rows, data.outputs});
    refuse(
        position(all, "y", row * data.outputs + (bad - y)), " is ", *bad,
        ", but these targets are coded ", off == 0 ? "0/1" : "-1/+1",
        ". A perceptron takes either coding, not both; for other labels use PerceptronClassifier");
  });
  return known;
}

/// The distinct examples of positive weight, in an order that depends on their values alone. It
/// sets `data.weights` to each one's total weight over the mean total, and to 0 for the other rows.
/// So giving a row twice is the same as giving it a weight of 2, wherever it stands.
template <class T>
std::span<std::uint32_t> distinct_examples(Examples<T>& data, Scratch& scratch) {
  auto* rows = scratch.take<std::uint32_t>(data.rows);
  auto* totals = scratch.take<double>(data.rows);
  T* weights = scratch.take<T>(data.rows);
  std::size_t count = 0;
  group_equal_rows<T>(data.x_rows(), data.y_rows(), [&](std::uint32_t row, std::uint32_t first) {
    if (row == first) {
      rows[count] = row;
      totals[count++] = 0;
    }
    totals[count - 1] += data.weights != nullptr ? data.weights[row] : 1;
  });
  const double mean = std::accumulate(totals, totals + count, 0.0) / static_cast<double>(count);
  std::fill_n(weights, data.rows, 0);
  for (std::size_t i = 0; i < count; ++i) weights[rows[i]] = static_cast<T>(totals[i] / mean);
  data.weights = weights;
  return {rows, count};
}

template <class T, class Options>
class PerceptronImpl : public OneLayer<T> {
  using OneLayer<T>::map_;

  static constexpr bool classifier = std::is_same_v<Options, PerceptronClassifierOptions>;

 public:
  static void declare(Table<PerceptronImpl> table) {
    OneLayer<T>::declare(table);
    table.from_weights({"weights", "bias"}, &PerceptronImpl::from_weights);
    if (classifier) return;
    table.operation("decision_function", {"X"}, &PerceptronImpl::decision_function);
    table.array("coding", [](const PerceptronImpl& model) {
      return Array::scalar(static_cast<std::uint8_t>(model.coding_.value_or(Coding::binary)));
    });
  }

  void configure(const Options& options) { options_ = options; }

  void learn(const Examples<T>& examples, const TrainingCall& request) override {
    const std::optional<Coding> coding = classifier ? coding_ : target_coding(examples, coding_);
    Scratch scratch;
    Examples<T> data = examples;
    const bool merge = classifier && options_.shuffle && data.rows > 1;
    const std::span rows = merge ? distinct_examples(data, scratch) : weighty_rows(data, scratch);
    const std::span order(scratch.take<std::uint32_t>(rows.size()), rows.size());
    if (!this->fitted) {
      LinearMap<T> map(data.inputs, data.outputs, true);
      if (options_.scale) map.scaler = next_scaler(data, rows);
      start(std::move(map), data.flat);
    } else if (moments_) {
      rescale(next_scaler(data, rows));
    }
    coding_ = coding;
    SparsePatterns<T> sparse;
    if (data.sparse_x) {
      sparse = SparseScaling<T>(map_.scaler, scratch).patterns(data.sparse_x, data.rows, scratch);
    } else {
      data.x = map_.scaler.limited(data.x, data.rows, scratch);
    }

    std::optional<SparseUnits<T>> learners;
    if (sparse) learners.emplace(units_at(learning().data()), sparse, data.y_rows(), scratch);
    const Call call{.data = data,
                    .sparse = sparse,
                    .learners = learners ? &*learners : nullptr,
                    .rows = rows,
                    .order = order,
                    .cases = total_weight(data) * static_cast<double>(rivals() ? 1 : data.outputs),
                    .delays = variant() == averaged ? scratch.take<T>(map_.matrix.size()) : nullptr,
                    .mistakes = scratch.take<double>(data.outputs),
                    .fewest = scratch.take<double>(data.outputs)};
    if (call.delays != nullptr) std::fill_n(call.delays, map_.matrix.size(), T(0));
    if (variant() == pocket) {
      judge(call, map_.matrix.data(), 0);
      std::copy_n(call.mistakes, data.outputs, call.fewest);
    }
    const StoppingRule rule{options_.max_epochs.value_or(epoch_budget(rows.size())), options_.tol,
                            patience_of(options_, rows.size())};
    // The mean and the pocket need not clear the margin that the latest weights are held to.
    const double margin = variant() == plain ? options_.margin : 0;
    epochs_.run(this->report, request, rule,
                {.state = {{map_.matrix.data(), map_.matrix.size()},
                           {latest_.data(), latest_.size()},
                           &presentations_,
                           &stream_},
                 .epoch = [&] { return epoch(call); },
                 .error = [&] { return judge(call, map_.matrix.data(), margin); },
                 .hint = [&] { return advice(); }});
  }

  void from_weights(const Inputs& arrays) {
    start(LinearMap<T>::from(arrays, true), arrays.at("weights").rank() == 1);
  }

  void set(typename OneLayer<T>::Part part, const View& values) override {
    map_.set(part, values);
    restart_variant();
  }

  void persist(Archive& archive) override {
    this->persist_shape(archive);
    map_.persist(archive, this->inputs, this->outputs, true);
    if (variant() != plain) {
      archive("latest", latest_, true);
      archive.require(latest_.rows() == this->outputs && latest_.columns() == this->inputs + 1,
                      "latest");
      archive("presentations", presentations_);
    }
    std::optional<double> off;
    if (coding_) off = off_value(*coding_);
    archive("off_value", off);
    archive.require(!off || *off == 0 || *off == -1, "off_value");
    if (archive.loading() && off) coding_ = *off == 0 ? Coding::binary : Coding::bipolar;
    archive("stream", stream_);
    moments_.persist(archive, "seen.moments", this->inputs);
    histograms_.persist(archive, "seen.histograms", this->inputs);
    if (moments_) {
      size_.persist(archive, "seen.size");
      archive("seen.scaling", scaling_);
      archive.require(
          map_.scaler && bool{histograms_} == classifier && scaling_ <= Scaling::identity, "seen");
    }
    epochs_.persist(archive);
  }

 private:
  /// The data and the working memory of one call.
  struct Call {
    Examples<T> data;
    SparsePatterns<T> sparse;             ///< Empty for dense data.
    const SparseUnits<T>* learners;       ///< Null for dense data.
    std::span<const std::uint32_t> rows;  ///< Those that count.
    std::span<std::uint32_t> order;
    double cases;  ///< The weight of all the mistakes there could be.
    T* delays;     ///< Zeros between epochs.
    double* mistakes;
    double* fewest;  ///< Those of the pocket.
  };

  void respond(T* scores, std::size_t count) const override {
    const auto off = static_cast<T>(off_value(coding_.value_or(Coding::binary)));
    // Multiplying by 0 turns an overflow into a NaN, which the caller refuses.
    for (T& y : std::span(scores, count)) y = (y > 0 ? 1 : off) + y * 0;
  }

  static std::span<std::uint32_t> weighty_rows(const Examples<T>& data, Scratch& scratch) {
    auto* rows = scratch.take<std::uint32_t>(data.rows);
    std::size_t count = 0;
    paced(data.rows, 1, [&](std::size_t row) {
      if (data.weights == nullptr || data.weights[row] > 0)
        rows[count++] = static_cast<std::uint32_t>(row);
    });
    return {rows, count};
  }

  [[nodiscard]] PerceptronVariant variant() const { return options_.variant; }
  [[nodiscard]] bool rivals() const { return classifier && this->outputs > 1; }

  Matrix<T>& learning() { return variant() == plain ? map_.matrix : latest_; }
  kernels::Units<T> units_at(T* weights) const {
    return {weights, this->inputs, this->outputs, map_.matrix.stride()};
  }

  [[nodiscard]] std::string advice() const {
    return message("The classes may not be linearly separable",
                   variant() == plain ? "; if so, use variant=\"averaged\" or \"pocket\"" : "",
                   options_.scale ? "" : ". If they are, scale=True may separate them sooner");
  }

  /// Takes in what is new in the data, and returns the map for all so far; none if nothing is new.
  Scaler<T> next_scaler(const Examples<T>& data, std::span<const std::uint32_t> rows) {
    const WeightedRows<T> x = data.x_rows();
    const BatchSize batch(x, data.y_rows());
    SampleSize size = size_;
    const bool unlimited = map_.scaler.low.empty();
    const double share = size.add(batch, unlimited && moments_.excludes(x, size.share_of(batch)));
    Scaler<T> scaler;
    if (share > 0) {
      ColumnMoments moments = moments_.blended(ColumnMoments(x, options_.bias), share);
      scaler = moments.scaler<T>();
      if constexpr (classifier) {
        const Histograms<T> all = histograms_.blended(Histograms<T>(x, rows), share);
        Scalers<T> scalers = scalers_from(all.scaler(options_.bias, 1), std::move(scaler));
        // Only a batch that is most of the data can speak for it.
        const Scaling scaling =
            share > 0.5 ? best_scaling(scalers, data, rows, options_) : scaling_;
        histograms_ = all.coarsened();
        scaling_ = scaling;
        scaler = std::move(scalers.at(static_cast<std::size_t>(scaling)));
      }
      moments_ = std::move(moments);
      // Earlier weights were learned under a worse map, so they fade from the mean: each counts
      // by the square of the rows there were.
      const double kept = (1 - share) * (1 - share);
      presentations_ = static_cast<std::size_t>(kept * static_cast<double>(presentations_));
    }
    size_ = size;
    return scaler;
  }

  /// Moves to a new map, with the weights carried over. A column that was all but constant has
  /// weights that are mere noise, so none may grow more than fourfold to become the largest.
  void rescale(Scaler<T> next) {
    if (!next) return;
    Buffer<Rescaling> columns = map_.scaler.in_terms_of(next);
    Buffer<double> sizes(this->inputs);
    for (std::size_t j = 0; j < this->outputs; ++j) {
      for (std::size_t i = 0; i < this->inputs; ++i)
        sizes[i] = std::max<double>(sizes[i], std::abs(map_.matrix[j][i]));
    }
    double largest = 0;
    for (std::size_t i = 0; i < this->inputs; ++i)
      largest = std::max(largest, sizes[i] * columns[i].up_to(4).gain);
    for (std::size_t i = 0; i < this->inputs; ++i) {
      columns[i] = columns[i].up_to(sizes[i] > 0 ? std::max(1.0, largest / sizes[i]) : 1);
    }
    map_.carry(columns, map_.matrix);
    if (variant() != plain) map_.carry(columns, latest_);
    map_.scaler = std::move(next);
  }

  void start(LinearMap<T> map, bool one_dimension) {
    map_ = std::move(map);
    restart_variant();
    stream_ = Stream(this->report.seed, 0);
    this->adopt_shape(map_.inputs(), map_.outputs(), one_dimension);
  }

  void restart_variant() {
    if (variant() != plain) latest_ = map_.matrix;
    presentations_ = 0;
  }

  /// One pass. Returns the share of mistakes, or NaN if a sum overflowed.
  double pass(const Call& call, T* weights, const SparseUnits<T>* sparse,
              std::span<const std::uint32_t> order, double rate, double margin) const {
    const auto sequence = sequence_of(call.data, map_.scaler, order, rate, options_.bias);
    const auto share = [&](bool sound) {
      return sound ? std::accumulate(call.mistakes, call.mistakes + this->outputs, 0.0) / call.cases
                   : NAN;
    };
    if (sparse != nullptr) {
      std::fill_n(call.mistakes, this->outputs, 0.0);
      return share(sparse->learn(sequence, {static_cast<T>(margin), rivals(), call.delays, 0},
                                 call.mistakes));
    }
    std::atomic<bool> finite = true;
    present_to_units<T>(
        units_at(weights), sequence, !rivals(),
        [&](const auto& units, const auto& part, std::size_t first, std::size_t before, T* work) {
          Scratch scratch;
          auto* own = scratch.take<double>(units.outputs);  // no cache line shared with a thread
          std::fill_n(own, units.outputs, 0.0);
          T* delays = call.delays != nullptr ? call.delays + first * units.stride : nullptr;
          if (!kernels::use<kernels::Perceptron<T>>().learn(
                  units, part, {static_cast<T>(margin), rivals(), delays, before}, own, work)) {
            finite = false;
          }
          for (std::size_t j = 0; j < units.outputs; ++j) {
            call.mistakes[first + j] = own[j] + (before > 0 ? call.mistakes[first + j] : 0);
          }
        });
    return share(finite);
  }

  double judge(const Call& call, T* weights, double margin) const {
    if (!call.sparse) return pass(call, weights, nullptr, call.rows, 0, margin);
    Scratch scratch;
    const SparseUnits<T> judged(units_at(weights), call.sparse, call.data.y_rows(), scratch);
    return pass(call, weights, &judged, call.rows, 0, margin);
  }

  Epoch epoch(const Call& call) {
    Matrix<T>& latest = learning();
    next_order(call.order, options_.shuffle, stream_);
    for (std::uint32_t& row : call.order) row = call.rows[row];

    const double rate = rate_at(options_.learning_rate, this->report.epochs, 1);
    const double error =
        pass(call, latest.data(), call.learners, call.order, rate, options_.margin);
    if (variant() == pocket && std::isnan(judge(call, latest.data(), 0))) return {NAN};
    if (variant() == averaged) update_mean(call);
    if (variant() == pocket) update_pocket(call);
    return {error, rate, classifier ? coarsened(error) : error};
  }

  void update_mean(const Call& call) {
    const auto n = static_cast<double>(call.rows.size());
    presentations_ += call.rows.size();
    const double share = n / static_cast<double>(presentations_);
    kernels::use<kernels::Perceptron<T>>().average(map_.matrix.data(), share, latest_.data(),
                                                   call.delays, n, latest_.size());
  }

  void update_pocket(const Call& call) {
    for (std::size_t j = 0; j < this->outputs; ++j) {
      const std::size_t judged = rivals() ? 0 : j;
      if (call.mistakes[judged] > call.fewest[judged]) continue;
      std::copy_n(latest_[j], latest_.stride(), map_.matrix[j]);
      call.fewest[judged] = call.mistakes[judged];
    }
  }

  Options options_;
  Matrix<T> latest_;  ///< The weights that learn, if they are not those that answer.
  std::size_t presentations_ = 0;
  std::optional<Coding> coding_;
  /// Of all the data so far. Empty if there is no scaling, or one that stays as it is.
  SampleSize size_;
  ColumnMoments moments_;
  Histograms<T> histograms_;  ///< The classifier's only.
  Scaling scaling_ = Scaling::soft;
  Stream stream_;
  Epochs epochs_;
};

template <class T>
using Plain = PerceptronImpl<T, PerceptronOptions>;
template <class T>
using Labelled = Classifier<PerceptronImpl<T, PerceptronClassifierOptions>>;

}  // namespace

Kind perceptron_kind() { return kind_of<PerceptronOptions, Plain>("Perceptron", {"margin"}); }

Kind perceptron_classifier_kind() {
  return kind_of<PerceptronClassifierOptions, Labelled>("PerceptronClassifier",
                                                        {"margin", "class_weight"});
}

}  // namespace widrow::detail
