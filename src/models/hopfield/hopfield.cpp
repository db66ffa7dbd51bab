#include <cmath>

#include "data/checks.hpp"
#include "models/hopfield/network.hpp"
#include "models/kinds.hpp"
#include "runtime/recalled.hpp"

namespace widrow::detail {
namespace {

/// Averages away a difference between w_ij and w_ji that is only rounding, and refuses any other.
template <class T>
void symmetrize(Matrix<T>& weights, bool literal) {
  constexpr std::size_t tile = 32;
  const std::size_t n = weights.rows();
  T largest = 0;
  for (std::size_t i = 0; i < n; ++i) {
    for (std::size_t j = i; j < n; ++j) largest = std::max(largest, std::abs(weights[i][j]));
    if (literal || weights[i][i] == 0) continue;
    refuse("weights at row ", i, ", column ", i, " is ", weights[i][i],
           "; the diagonal must be zero, unless literal=True");
  }
  const T slack = largest * static_cast<T>(sizeof(T) == 4 ? 1e-5 : 1e-10);
  Pace pace;
  for (std::size_t first = 0; first < n; first += tile, pace(tile * n)) {
    for (std::size_t j = first; j < n; ++j) {
      for (std::size_t i = first; i < std::min(j, first + tile); ++i) {
        T& upper = weights[i][j];
        T& lower = weights[j][i];
        if (upper == lower) continue;
        if (std::abs(upper - lower) > slack) {
          refuse("weights must be symmetric, or there is no energy; row ", i, ", column ", j,
                 " is ", upper, ", but row ", j, ", column ", i, " is ", lower);
        }
        upper = lower = upper / 2 + lower / 2;
      }
    }
  }
}

template <class T>
class HopfieldImpl final : public Impl {
 public:
  static void declare(Table<HopfieldImpl> table) {
    using Self = HopfieldImpl;
    table.fit({"X"});
    table.from_weights({"weights", "thresholds"}, &Self::from_weights);
    table.operation("recall", {cues_array, "known"}, arguments<HopfieldRecallOptions>,
                    [](const Self& net, const Inputs& arrays, const HopfieldRecallOptions& given) {
                      return recall(net.network_, arrays.at("cues"), arrays.find("known"),
                                    net.seeded(given));
                    });
    table.operation("energy", {states_array}, [](const Self& net, const Inputs& arrays) {
      return energy(net.network_, arrays.at("states"));
    });
    table.operation("overlaps", {states_array}, [](const Self& net, const Inputs& arrays) {
      return overlaps(net.with_patterns("compare with"), arrays.at("states"));
    });
    table.operation("diagnose", {states_array}, arguments<DiagnoseOptions>,
                    [](const Self& net, const Inputs& arrays, const DiagnoseOptions& given) {
                      return diagnose(net.with_patterns("compare with"), arrays.at("states"),
                                      given.min_overlap);
                    });
    table.operation("scan_basins", {"noise"}, arguments<BasinOptions>,
                    [](const Self& net, const Inputs& arrays, const BasinOptions& given) {
                      return scan_basins(net.with_patterns("compare with"), arrays.at("noise"),
                                         net.seeded(given));
                    });
    table.operation("scan_capacity", {"loads"}, arguments<CapacityOptions>, &Self::capacity)
        .needs_fit = false;
    table.array("weights", &Self::weights);
    table.array("thresholds", &Self::thresholds);
    table.array("patterns", &Self::stored_patterns);
    table.array("unstable", [](const Self& net) {
      return net.unstable_ ? *net.unstable_ : unstable_patterns(net.network_);
    });
    table.array("coding", [](const Self& net) {
      return Array::scalar(static_cast<std::uint8_t>(net.network_.coding));
    });
  }

  void configure(const HopfieldOptions& options) { options_ = options; }

  void train(const Inputs& data, const TrainingCall& request) override {
    const View& x = patterns(data);
    HopfieldNet next{
        fitted ? with_patterns("add to").coding : coding_of(x), options_.literal, {}, {}};
    next.patterns =
        goes_on_with(x) ? network_.patterns : Patterns(network_.patterns, x, next.coding);
    if (next.patterns.count() >> 31 != 0) refuse("a network stores at most 2147483647 patterns");

    // Nothing changes until there is a whole network to show.
    Report progress = report;
    const auto show = [&](SharedCouplings couplings) {
      next.couplings = std::move(couplings);
      adopt(next);
      report = progress;
    };
    next.couplings = learn<T>(options_, next.patterns, network_, progress, request, show);
    // The projector holds every pattern by construction, and so does a margin that was reached.
    const bool sure = options_.rule == HopfieldRule::pinv || progress.stop == Stop::goal;
    const bool unfinished = options_.rule == HopfieldRule::perceptron && request.epochs;
    std::optional<Buffer<std::int64_t>> unstable;
    if (!sure && !unfinished) unstable = unstable_patterns(next);
    if (unstable && !unstable->empty()) {
      progress.warnings.push_back(instability(next, options_.rule, *unstable));
    }
    if (options_.rule == HopfieldRule::pinv && next.couplings->idle_units > 0 && x.columns() > 1) {
      progress.warnings.push_back(message(
          next.couplings->idle_units, " of the ", x.columns(),
          " units have no weights, so recall cannot correct them: the patterns leave them free. "
          "Store fewer patterns, or use more units"));
    }
    show(next.couplings);
    unstable_ = std::move(unstable);
  }

  void from_weights(const Inputs& arrays) {
    const View& weights = arrays.at("weights");
    expect_matrix(weights, "weights");
    const std::size_t n = weights.rows();
    expect_shape(weights, "weights", {n, n});
    Matrix<T> square = square_of_zeros<T>(n);
    for_row_blocks<T>(weights, "weights", 0,
                      [&](const T* rows, std::size_t first, std::size_t count) {
                        for (std::size_t i = 0; i < count; ++i)
                          std::copy_n(rows + i * n, n, square[first + i]);
                      });
    symmetrize(square, options_.literal);
    Buffer<T> thresholds;
    if (const View& given = arrays.find("thresholds")) {
      expect_shape(given, "thresholds", {n});
      thresholds = buffer_of<T>(given, "thresholds");
    }
    adopt({options_.coding.value_or(options_.literal ? Coding::binary : Coding::bipolar),
           options_.literal, Patterns(0, n),
           dense_couplings(std::move(square), {thresholds.begin(), thresholds.end()},
                           options_.literal)});
  }

  [[nodiscard]] Results capacity(const Inputs& arrays, const CapacityOptions& given) const {
    return scan_capacity([this](Patterns random) { return storing(std::move(random)); },
                         arrays.at("loads"), seeded(given));
  }

  [[nodiscard]] Array weights() const {
    require_weights(inputs, sizeof(T));
    Array square = Array::of<T>({inputs, inputs});
    network_.couplings->write_weights(square.values<T>().data(), inputs);
    return square;
  }

  [[nodiscard]] Array thresholds() const {
    return Array(buffer_of<T>(network_.couplings->thresholds, "thresholds"));
  }

  [[nodiscard]] Array stored_patterns() const {
    Array rows = Array::of<T>({network_.patterns.count(), inputs});
    Buffer<std::int8_t> signs(inputs);
    paced(network_.patterns.count(), inputs, [&](std::size_t k) {
      network_.patterns.get(k, signs.data());
      write_signs(signs.data(), inputs, network_.coding, rows, k * inputs);
    });
    return rows;
  }

  /// Hebbian weights follow from the patterns, and are not saved.
  void persist(Archive& archive) override {
    archive("units", inputs);
    archive("coding", network_.coding);
    archive.require(inputs > 0 && inputs >> 31 == 0, "units");
    archive.require(network_.coding <= Coding::bipolar, "coding");
    network_.patterns.persist(archive, inputs);
    const bool derived =
        options_.rule == HopfieldRule::hebb && !options_.literal && network_.patterns.count() > 0;
    if (!archive.loading()) {
      if (derived) return;
      if (const View factor = network_.couplings->factor()) archive.put("factor", factor);
      archive.keep("weights", weights());
      return archive.keep("thresholds", thresholds());
    }
    network_.literal = options_.literal;
    network_.couplings =
        derived ? hebbian_couplings(network_.patterns, false) : load_weights(archive);
  }

 private:
  void adopt(const HopfieldNet& network) {
    network_ = HopfieldNet(network);
    unstable_.reset();
    inputs = network_.patterns.units();
    fitted = true;
  }

  [[nodiscard]] Coding coding_of(const View& x) const {
    const std::optional<Coding> coding = options_.coding ? options_.coding : detect_coding(x, "X");
    if (!coding) {
      refuse(
          "X holds only ones, so its coding is unclear; set coding=\"binary\" for 0/1, or "
          "coding=\"bipolar\" for -1/+1");
    }
    return *coding;
  }

  [[nodiscard]] const HopfieldNet& with_patterns(std::string_view purpose) const {
    if (network_.patterns.count() > 0) return network_;
    refuse("this network was made from weights, so it has no patterns to ", purpose,
           "; fit one on the patterns");
  }

  /// The perceptron rule, given its latest patterns again, trains on and does not store them twice.
  [[nodiscard]] bool goes_on_with(const View& x) const {
    const Patterns& stored = network_.patterns;
    if (options_.rule != HopfieldRule::perceptron || x.rows() > stored.count()) return false;
    const Patterns given({}, x, network_.coding);
    return std::equal(given.bits(0), given.bits(x.rows()), stored.bits(stored.count() - x.rows()));
  }

  [[nodiscard]] HopfieldNet storing(Patterns patterns) const {
    Report unused;
    const auto go_on = [](const Progress&) { return false; };
    SharedCouplings couplings =
        learn<T>(options_, patterns, {}, unused, {std::nullopt, go_on, false},
                 [](const SharedCouplings&) {});
    return {Coding::bipolar, options_.literal, std::move(patterns), std::move(couplings)};
  }

  template <class Options>
  [[nodiscard]] Options seeded(Options given) const {
    if (!given.random_state) given.random_state = options_.random_state;
    return given;
  }

  [[nodiscard]] SharedCouplings load_weights(Archive& archive) const {
    Matrix<T> weights;
    Buffer<T> thresholds;
    archive("weights", weights, true);
    archive("thresholds", thresholds);
    archive.require(weights.rows() == inputs && weights.columns() == inputs, "weights");
    archive.require(thresholds.size() == inputs, "thresholds");
    Matrix<T> factor;
    if (archive.has("factor")) {
      archive("factor", factor, true);
      archive.require(factor.columns() == inputs, "factor");
    }
    try {
      symmetrize(weights, options_.literal);
      return dense_couplings(std::move(weights), {thresholds.begin(), thresholds.end()},
                             options_.literal, std::move(factor));
    } catch (const Error& error) {
      archive.require(error.failure() != Failure::invalid_argument, "weights");
      throw;
    }
  }

  HopfieldOptions options_;
  HopfieldNet network_;
  /// Kept from the latest fit, since finding them can take seconds.
  std::optional<Buffer<std::int64_t>> unstable_;
};

}  // namespace

Kind hopfield_kind() { return kind_of<HopfieldOptions, HopfieldImpl>("Hopfield", {"margin"}); }

}  // namespace widrow::detail
