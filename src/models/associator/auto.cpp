// AutoAssociator. The memory is U' core U for the eigenvectors U, one a row. The core is diagonal
// for the pinv and Hebb rules, and the Widrow-Hoff rules learn it from the patterns' projections.
#include <cmath>

#include "models/associator/cosine.hpp"
#include "models/associator/eigenbasis.hpp"
#include "models/associator/patterns.hpp"
#include "models/associator/widrow_hoff.hpp"
#include "models/kinds.hpp"

namespace widrow::detail {
namespace {

using enum AssociatorRule;

template <class T>
class AutoAssociatorImpl : public Supervised<T> {
  using Band = typename Eigenbasis<T>::Band;

  /// A band of the memory. `gains` is its diagonal core, or empty for the rule's own.
  struct Memory {
    Band band;
    Buffer<T> gains;
  };

 public:
  static void declare(Table<AutoAssociatorImpl> table) {
    using Self = AutoAssociatorImpl;
    table.fit({"X"});
    table.operation("predict", {"X"}, &Impl::predictions<T>);
    table.operation("recall", {"X", "known"}, arguments<AutoRecallOptions>, &Self::recall);
    table.operation("cosines", {"X"}, arguments<AutoRecallOptions>, &Self::cosines);
    table.operation("leave_one_out_cosines", {"X"}, &Self::leave_one_out_cosines);
    table.operation("transform", {"X"}, &Self::transform);
    table.operation("inverse_transform", {"Z"}, &Self::inverse_transform);
    table.operation("weights_at", {}, arguments<Steps>,
                    [](const Self& model, const Inputs& /*arrays*/, const Steps& steps) {
                      return model.weights(model.memory({.steps = steps.t}));
                    });
    table.array("components", [](const Self& model) {
      return slice_rows(model.basis_.vectors().view(), 0, model.components());
    });
    table.array("eigenvalues", [](const Self& model) {
      return View(model.basis_.values().data(), {model.components()});
    });
    table.array("mean", [](const Self& model) { return View(model.basis_.mean()); });
    table.array("weights", [](const Self& model) { return model.weights(model.memory({})); });
  }

  void configure(const AutoAssociatorOptions& options) { options_ = options; }

  void train(const Inputs& data, const TrainingCall& request) override {
    const View& x = this->patterns(data);
    Eigenbasis<T> basis = basis_.with(x, options_.center);
    const std::size_t rank = basis.rank();
    if (rank > 0 && options_.rule == hebb && !std::isfinite(static_cast<T>(basis.values()[0]))) {
      refuse("the weights for this data overflow the model's type; rescale X");
    }
    if (!iterative() || rank == 0) return adopt(std::move(basis), {});

    Buffer<T> z = cleared<T>(x.rows() * rank);
    for_row_blocks<T>(x, "X", static_cast<double>(rank * x.columns()),
                      [&](const T* block, std::size_t first, std::size_t rows) {
                        Scratch scratch;
                        basis.project(basis.centred(block, rows, scratch), {0, rank},
                                      &z[first * rank], rows);
                      });
    const Examples<T> projections{z.data(), z.data(), nullptr, x.rows(), rank, rank, false};
    const auto options = DeltaOptions::of(options_, false);
    LinearMap<T> core = core_in(basis);
    Scratch scratch;
    auto plan = delta_.plan(core, projections, options, scratch);
    adopt(std::move(basis), std::move(core));
    delta_.run(std::move(plan), core_, projections, options, this->inputs, this->report, request);
  }

  void learn(const Examples<T>& data, const TrainingCall& request) override {
    train({{"X", View(data.x, {data.rows, data.inputs})}}, request);
  }

  void predict_rows(const T* x, T* y, std::size_t rows) const override {
    recall_rows({{0, components()}, {}}, x, y, rows);
  }

  [[nodiscard]] double row_work() const override {
    return static_cast<double>((2 * components() + 1) * this->inputs + core_.matrix.size());
  }

  void persist(Archive& archive) override {
    basis_.persist(archive, this->inputs, options_.center);
    if (archive.loading()) this->outputs = this->inputs;
    if (!iterative()) return;
    const std::size_t rank = basis_.rank();
    if (rank > 0) archive.nested("core", [&] { core_.persist(archive, rank, rank); });
    delta_.persist(archive, options_.rule == widrow_hoff, rank, rank);
  }

 private:
  [[nodiscard]] bool iterative() const {
    return options_.rule == widrow_hoff || options_.rule == batch;
  }
  [[nodiscard]] std::size_t components() const {
    return std::min(basis_.rank(), options_.n_components.value_or(basis_.rank()));
  }

  void adopt(Eigenbasis<T> basis, LinearMap<T> core) {
    basis_ = std::move(basis);
    core_ = std::move(core);
    if (!this->fitted || basis_.rank() == 0) {
      delta_ = {};
      delta_.start(this->report.seed);
    }
    this->adopt_shape(basis_.units(), basis_.units(), false);
    const Buffer<double>& values = basis_.values();
    this->report.rank = values.size();
    this->report.condition = values.empty() ? 1 : std::sqrt(values.front() / values.back());
  }

  /// The core so far in a new basis N, which spans the old one: (NU') core (NU')'.
  [[nodiscard]] LinearMap<T> core_in(const Eigenbasis<T>& basis) const {
    const std::size_t old_rank = basis_.rank();
    const std::size_t rank = basis.rank();
    LinearMap<T> core(rank, rank);
    if (old_rank == 0) return core;
    const Matrix<T>& from = basis_.vectors();
    const Matrix<T>& to = basis.vectors();
    Matrix<T> turn(rank, old_rank);
    Matrix<T> half(rank, old_rank);
    Matrix<T> whole(rank, rank);
    multiply_parallel<T>({.m = rank,
                          .n = old_rank,
                          .k = this->inputs,
                          .a = {to.data(), to.stride()},
                          .b = {from.data(), 1, from.stride()},
                          .c = turn.data(),
                          .c_row = old_rank});
    core_.apply(turn.data(), half.data(), rank);
    multiply_parallel<T>({.m = rank,
                          .n = rank,
                          .k = old_rank,
                          .a = {turn.data(), old_rank},
                          .b = {half.data(), 1, old_rank},
                          .c = whole.data(),
                          .c_row = rank});
    core.write(whole.data(), rank, rank);
    return core;
  }

  [[nodiscard]] Memory memory(const AutoRecallOptions& options) const {
    Memory chosen{{options.first, options.last.value_or(components())}, {}};
    const auto [first, last] = chosen.band;
    if (first > last || last > components()) {
      refuse("first=", first, " and last=", last, " must be in order, and at most the ",
             components(), " components of this memory");
    }
    if (!options.steps || first == last) return chosen;
    const double rate = constant_rate(options_.learning_rate, 1 / basis_.values()[0]);
    if (rate * basis_.values()[0] > 2) {
      fail(Failure::diverged, "the batch rule diverges at learning_rate=", rate,
           "; for these patterns it must be below ", 2 / basis_.values()[0], ", or \"auto\"");
    }
    for (std::size_t i = first; i < last; ++i) {
      chosen.gains.push_back(
          static_cast<T>(learned_share(basis_.values()[i], rate, *options.steps)));
    }
    return chosen;
  }

  /// Applies the core to z (rows, band), in place.
  void respond(const Memory& memory, T* z, std::size_t rows) const {
    const std::size_t k = memory.band.size();
    if (k == 0 || (memory.gains.empty() && options_.rule == pinv)) return;
    if (!memory.gains.empty() || options_.rule == hebb) {
      const double* values = basis_.values().data() + memory.band.first;
      for (T* row = z; row < z + rows * k; row += k) {
        for (std::size_t i = 0; i < k; ++i) {
          row[i] *= memory.gains.empty() ? static_cast<T>(values[i]) : memory.gains[i];
        }
      }
      return;
    }
    const std::size_t rank = basis_.rank();
    Scratch scratch;
    T* all = scratch.take<T>(2 * rows * rank);
    T* responses = all + rows * rank;
    std::fill_n(all, rows * rank, T(0));
    for (std::size_t r = 0; r < rows; ++r) {
      std::copy_n(z + r * k, k, all + r * rank + memory.band.first);
    }
    core_.apply(all, responses, rows);
    for (std::size_t r = 0; r < rows; ++r) {
      std::copy_n(responses + r * rank + memory.band.first, k, z + r * k);
    }
  }

  void recall_rows(const Memory& memory, const T* x, T* y, std::size_t rows) const {
    if (options_.rule == pinv && memory.gains.empty() && memory.band.size() == this->inputs) {
      std::copy_n(x, rows * this->inputs, y);  // a full basis projects each pattern on itself
      return;
    }
    Scratch scratch;
    T* z = scratch.take<T>(rows * memory.band.size());
    basis_.project(basis_.centred(x, rows, scratch), memory.band, z, rows);
    respond(memory, z, rows);
    basis_.combine(z, memory.band, y, rows);
  }

  [[nodiscard]] Array recall(const Inputs& arrays, const AutoRecallOptions& options) const {
    const View& x = this->patterns(arrays);
    const Memory chosen = memory(options);
    if (const Known known{arrays.find("known"), x.rows(), this->inputs}) {
      if (options.steps) refuse("known fits the eigenvectors directly, so it takes no steps");
      return basis_.complete(x, known, chosen.band);
    }
    return this->map_rows(x, x.shape(), row_work(), [&](const T* block, T* y, std::size_t rows) {
      recall_rows(chosen, block, y, rows);
    });
  }

  /// `score(centred pattern, its projections)` for each row.
  [[nodiscard]] Array scores(const Inputs& arrays, Band band,
                             FunctionRef<T(const T*, const T*)> score) const {
    const View& x = this->patterns(arrays);
    return this->map_rows(x, {x.rows()}, row_work(), [&](const T* block, T* y, std::size_t rows) {
      Scratch scratch;
      const T* centred = basis_.centred(block, rows, scratch);
      T* z = scratch.take<T>(rows * band.size());
      basis_.project(centred, band, z, rows);
      for (std::size_t r = 0; r < rows; ++r) {
        y[r] = score(centred + r * this->inputs, z + r * band.size());
      }
    });
  }

  /// The recall lies in the band, so its cosine with x is that with z, times |z| / |x|.
  [[nodiscard]] T cosine_with(const T* x, const T* z, const T* response, std::size_t k) const {
    const double whole = sum_of_squares<T>(x, 1, this->inputs, nullptr);
    if (whole == 0 || k == 0) return whole == 0 ? 1 : 0;
    const double share = std::min(sum_of_squares<T>(z, 1, k, nullptr) / whole, 1.0);
    return static_cast<T>(cosine(z, response, k) * std::sqrt(share));
  }

  [[nodiscard]] Array cosines(const Inputs& arrays, const AutoRecallOptions& options) const {
    const Memory chosen = memory(options);
    const std::size_t k = chosen.band.size();
    return scores(arrays, chosen.band, [&](const T* x, const T* z) {
      Scratch scratch;
      T* response = scratch.take<T>(k);
      std::copy_n(z, k, response);
      respond(chosen, response, 1);
      return cosine_with(x, z, response, k);
    });
  }

  /// Leaving out one of n centred patterns moves the mean, which stretches it by n / (n - 1).
  [[nodiscard]] Array leave_one_out_cosines(const Inputs& arrays) const {
    const std::size_t k = basis_.rank();
    const auto n = static_cast<double>(basis_.patterns());
    if (iterative() || components() < k || n < 2) {
      refuse(
          "leave_one_out_cosines needs rule=\"pinv\" or \"hebb\", every component, and more "
          "than 1 sample; no other memory has a closed form");
    }
    const double stretch = options_.center ? n / (n - 1) : 1;
    const double slack = sizeof(T) == 4 ? 1e-3 : 1e-6;
    return scores(arrays, {0, k}, [&](const T* x, const T* z) -> T {
      double inside = 0;
      double leverage = 0;
      double closeness = 0;  // 1 over the squared distance from the others' span
      for (std::size_t i = 0; i < k; ++i) {
        const double ratio = z[i] / basis_.values()[i];
        inside += static_cast<double>(z[i]) * z[i];
        leverage += stretch * ratio * z[i];
        closeness += ratio * ratio;
      }
      const double whole = sum_of_squares<T>(x, 1, this->inputs, nullptr);
      if (inside < whole * (1 - slack) || leverage > 1 + 10 * slack) {
        refuse("X holds a pattern that was not stored, so it cannot be left out; use cosines");
      }
      if (options_.rule == pinv) {
        if (leverage < 1 - slack) return 1;  // the others span it
        return static_cast<T>(
            std::sqrt(std::max(0.0, 1 - 1 / (closeness * inside * stretch * stretch))));
      }
      if (whole == 0) return 1;
      Scratch scratch;
      T* response = scratch.take<T>(k);
      for (std::size_t i = 0; i < k; ++i) {
        response[i] = static_cast<T>(z[i] * (basis_.values()[i] / (stretch * inside) - 1));
      }
      // A pattern at right angles to the others recalls nothing but rounding.
      const bool lone = sum_of_squares<T>(response, 1, k, nullptr) < slack * slack * 1e-4 * inside;
      return lone ? 0 : cosine_with(x, z, response, k);
    });
  }

  [[nodiscard]] Array transform(const Inputs& arrays) const {
    const View& x = this->patterns(arrays);
    return this->map_rows(
        x, {x.rows(), components()}, row_work() / 2, [&](const T* block, T* z, std::size_t rows) {
          Scratch scratch;
          basis_.project(basis_.centred(block, rows, scratch), {0, components()}, z, rows);
        });
  }

  [[nodiscard]] Array inverse_transform(const Inputs& arrays) const {
    const View& z = arrays.at("Z");
    expect_width(z, "Z", components(), this->kind);
    Scratch scratch;
    const View checked(values_as<T>(z, "Z", scratch), z.shape());
    return this->map_rows(checked, {z.rows(), this->inputs}, row_work() / 2,
                          [&](const T* block, T* x, std::size_t rows) {
                            basis_.combine(block, {0, components()}, x, rows);
                          });
  }

  [[nodiscard]] Array weights(const Memory& memory) const {
    const std::size_t n = this->inputs;
    const std::size_t k = memory.band.size();
    require_memory(sizeof(T) * static_cast<double>(n) * static_cast<double>(n),
                   "the full matrix of weights", "recall and components work without it");
    Array result = Array::of<T>({n, n});
    const std::span<T> w = result.values<T>();
    if (k == 0) std::ranges::fill(w, T(0));
    if (k == 0) return result;
    const Matrix<T>& u = basis_.vectors();
    Matrix<T> responses(n, k);  // to each unit alone: W' = responses U
    dense<T>().transpose(u.data(), u.stride(), k, n, responses.data(), k);
    parallel_ranges(
        n, 96, static_cast<double>(n * (k + core_.matrix.size())),
        [&](std::size_t j, std::size_t end) { respond(memory, responses[j], end - j); });
    const auto fill = [&](std::size_t first, std::size_t last, std::size_t columns) {
      multiply_parallel<T>({last - first,
                            columns,
                            k,
                            {u.data() + first, 1, u.stride()},
                            {responses.data(), 1, k},
                            &w[first * n],
                            n});
    };
    if (iterative() && memory.gains.empty()) {
      fill(0, n, n);
      return result;
    }
    // A diagonal core makes the weights symmetric, so the lower triangle gives the upper.
    const std::size_t band = n < 1024 ? 96 : 192;
    const std::size_t bands = (n + band - 1) / band;
    parallel_for(bands, static_cast<double>(n * n) * static_cast<double>(k), [&](std::size_t task) {
      const std::size_t first = (bands - 1 - task) * band;  // the longest first
      const std::size_t last = std::min(n, first + band);
      fill(first, last, last);
      for (std::size_t j = 0; j < first; j += 48) {
        dense<T>().transpose(&w[first * n + j], n, last - first, 48, &w[j * n + first], n);
      }
    });
    return result;
  }

  AutoAssociatorOptions options_;
  Eigenbasis<T> basis_;
  LinearMap<T> core_;
  WidrowHoff<T> delta_;
};

}  // namespace

Kind auto_associator_kind() {
  return kind_of<AutoAssociatorOptions, AutoAssociatorImpl>("AutoAssociator", {"n_components"});
}

}  // namespace widrow::detail
