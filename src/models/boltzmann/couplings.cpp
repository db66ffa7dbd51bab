#include "models/boltzmann/couplings.hpp"

#include <cmath>
#include <numeric>

#include "data/checks.hpp"
#include "models/boltzmann/options.hpp"
#include "platform/pace.hpp"
#include "runtime/table.hpp"

namespace widrow::detail {
namespace {

enum class Form : std::uint8_t { weights, ising, qubo };

/// Turns the caller's matrix A into couplings, a pair of entries at a time and in row order.
class Translation {
 public:
  Translation(Form form, std::string_view name, std::optional<Pairs> pairs, double tolerance,
              Couplings& out)
      : form_(form), name_(name), pairs_(pairs), tolerance_(tolerance), out_(&out) {}

  /// `across` is A_ij and `back` is A_ji.
  void operator()(std::size_t i, std::size_t j, double across, double back) const {
    if (i == j) return diagonal(i, across);
    if (form_ == Form::weights || pairs_ == Pairs::once) {
      if (std::abs(across - back) > tolerance_) refuse_asymmetry(i, j, across, back);
      const double mean = across == back ? across : across / 2 + back / 2;
      return out_->add(j, form_ == Form::weights ? -mean : mean);
    }
    if (form_ == Form::ising && !pairs_ && across != 0 && back != 0) {
      refuse("J holds both ", Shape{i, j}, " and ", Shape{j, i},
             ", which could mean two things that differ by a factor of 2. Pass one triangle; or "
             "pairs=\"once\" if J is symmetric and each pair counts once; or pairs=\"sum\" for "
             "s'Js as it stands");
    }
    out_->add(j, across + back);
  }

  void reserve(std::size_t entries) const {
    if (entries >> 31 != 0) {
      fail(Failure::out_of_memory, name_,
           " couples more than 2^30 pairs, the most a machine holds");
    }
    require_memory(20.0 * static_cast<double>(entries), message("the couplings of ", name_));
    out_->neighbours.reserve(entries);
    out_->values.reserve(entries);
    out_->starts.reserve(out_->units() + 1);
  }
  void end_row() const { out_->end_row(); }

  [[noreturn]] void refuse_entry(std::size_t i, std::size_t j, double value,
                                 std::string_view why) const {
    refuse(name_, " at row ", i, ", column ", j, " is ", value, "; ", why);
  }

 private:
  /// For 0/1 units s^2 = s, so the diagonal is linear.
  void diagonal(std::size_t i, double value) const {
    if (form_ == Form::ising && value != 0) {
      refuse_entry(i, i, value, "its diagonal must be zero. Fields go in h");
    }
    out_->linear[i] += form_ == Form::weights ? -value / 2 : value;
  }

  [[noreturn]] void refuse_asymmetry(std::size_t i, std::size_t j, double across,
                                     double back) const {
    refuse(name_, " must be symmetric, but ", Shape{i, j}, " is ", across, " and ", Shape{j, i},
           " is ", back,
           form_ == Form::weights ? ". Pass (W + W.T) / 2, or W + W.T for a triangle"
                                  : ". Leave pairs out for a triangle");
  }

  Form form_;
  std::string_view name_;
  std::optional<Pairs> pairs_;
  double tolerance_;
  Couplings* out_;
};

void read_dense(const double* a, std::size_t n, const Translation& translate) {
  std::size_t filled = 0;
  paced(n * n, 1, [&](std::size_t k) { filled += a[k] != 0 ? 1 : 0; });
  translate.reserve(std::min(2 * filled, n * n));
  constexpr std::size_t band = 16;
  Scratch scratch;
  auto* columns = scratch.take<double>(band * n);
  Pace pace;
  for (std::size_t i = 0; i < n; ++i) {
    pace(n);
    if (i % band == 0) dense<double>().transpose(a + i, n, n, std::min(band, n - i), columns, n);
    const double* row = a + i * n;
    const double* column = columns + i % band * n;
    for (std::size_t j = 0; j < n; ++j) {
      if (row[j] != 0 || column[j] != 0) translate(i, j, row[j], column[j]);
    }
    translate.end_row();
  }
}

Buffer<std::uint32_t> read_indices(const View& view, std::string_view name, std::size_t entries,
                                   std::size_t units) {
  expect_shape(view, name, {entries});
  Scratch scratch;
  const auto* values = values_as<double>(view, name, scratch);
  Buffer<std::uint32_t> indices = cleared<std::uint32_t>(entries);
  paced(entries, 1, [&](std::size_t k) {
    const bool within = values[k] >= 0 && values[k] < static_cast<double>(units);
    indices[k] = within ? static_cast<std::uint32_t>(values[k]) : 0;
    if (!within || indices[k] != values[k]) {
      refuse(position(view, name, k), " is ", values[k], "; the units are numbered 0 to ",
             units - 1);
    }
  });
  return indices;
}

/// Each entry k counts as two halves: 2k in its own row, and 2k + 1 in its column's. Two counting
/// sorts order them by row and then by column, keeping repeats in the caller's order.
void read_entries(const Inputs& arrays, const double* values, std::size_t entries, std::size_t n,
                  const Translation& translate) {
  translate.reserve(2 * entries);
  const std::array ends{read_indices(arrays.at("rows"), "rows", entries, n),
                        read_indices(arrays.at("columns"), "columns", entries, n)};
  paced(entries, 1, [&](std::size_t k) {
    if (!std::isfinite(values[k]))
      translate.refuse_entry(ends[0][k], ends[1][k], values[k], "every value must be finite");
  });
  const auto row_of = [&](std::uint32_t half) { return ends[half % 2][half / 2]; };
  const auto column_of = [&](std::uint32_t half) { return row_of(half ^ 1); };

  Buffer<std::uint32_t> starts = cleared<std::uint32_t>(n + 1);
  paced(2 * entries, 1, [&](std::uint32_t half) { ++starts[row_of(half) + 1]; });
  paced(n, 1, [&](std::size_t i) { starts[i + 1] += starts[i]; });
  Buffer<std::uint32_t> by_column = cleared<std::uint32_t>(2 * entries);
  Buffer<std::uint32_t> sorted = cleared<std::uint32_t>(2 * entries);
  Buffer<std::uint32_t> next = {starts.begin(), starts.end() - 1};
  paced(2 * entries, 1, [&](std::uint32_t half) { by_column[next[column_of(half)]++] = half; });
  std::copy_n(starts.data(), n, next.data());
  paced(2 * entries, 1,
        [&](std::size_t k) { sorted[next[row_of(by_column[k])]++] = by_column[k]; });

  Pace pace;
  for (std::size_t i = 0; i < n; ++i) {
    pace();
    for (std::size_t at = starts[i]; at < starts[i + 1];) {
      const std::uint32_t j = column_of(sorted[at]);
      std::array<double, 2> sums{};
      for (; at < starts[i + 1] && column_of(sorted[at]) == j; ++at) {
        pace();
        sums[sorted[at] % 2] += values[sorted[at] / 2];
      }
      translate(i, j, sums[0], sums[1]);
    }
    translate.end_row();
  }
}

/// A list of entries. One that is not finite is named later, by its row and column.
const double* unchecked(const View& list, Scratch& scratch) {
  auto* values = scratch.take<double>(list.rows());
  convert(list, values);
  return values;
}

std::size_t count_units(const View& matrix, std::string_view name, const View& vector, bool listed,
                        std::optional<std::size_t> n_units) {
  if (listed) {
    expect_shape(matrix, name, {matrix.rows()});
    if (!n_units && !vector) refuse("n_units is required beside the entries of ", name);
    const std::size_t units = n_units.value_or(vector.rows());
    if (units == 0) refuse("a machine needs at least one unit");
    require_memory(48.0 * static_cast<double>(units), message("a machine of ", units, " units"));
    return units;
  }
  expect_matrix(matrix, name);
  const std::size_t units = n_units.value_or(matrix.rows());
  if (matrix.shape() != Shape{units, units}) {
    refuse(name, " must be square, with a row for each of ", units, " units; got shape ",
           matrix.shape());
  }
  return units;
}

}  // namespace

Couplings read_couplings(const Inputs& arrays, const MatrixArguments& given) {
  const Form form = arrays.find("Q")                       ? Form::qubo
                    : arrays.find("J") || arrays.find("h") ? Form::ising
                                                           : Form::weights;
  const auto index = static_cast<std::size_t>(form);
  const char* name = std::array{"weights", "J", "Q"}[index];
  const char* vector_name = std::array{"thresholds", "h", "Q"}[index];
  // One form's arrays do not go with another's.
  expect_declared(arrays, std::array<Parameter, 4>{name, vector_name, "rows", "columns"},
                  "from_weights");
  if (given.pairs && form != Form::ising) refuse("pairs applies to J alone");

  const View& matrix = arrays.at(name);
  const View vector = form == Form::qubo ? View() : arrays.find(vector_name);
  const bool listed = arrays.find("rows") || arrays.find("columns");
  const std::size_t n = count_units(matrix, name, vector, listed, given.n_units);
  if (vector) expect_shape(vector, vector_name, {n});

  Couplings couplings;
  couplings.coding = form == Form::ising ? Coding::bipolar : Coding::binary;
  couplings.linear = vector ? buffer_of<double>(vector, vector_name) : cleared<double>(n);
  Scratch scratch;
  const auto* values =
      listed ? unchecked(matrix, scratch) : values_as<double>(matrix, name, scratch);
  // A product such as A A' is symmetric only to a few roundings of its largest terms.
  double tolerance = 0;
  if (form == Form::weights || given.pairs == Pairs::once) {
    paced(matrix.shape().size(), 1,
          [&](std::size_t k) { tolerance = std::max(tolerance, std::abs(values[k])); });
    tolerance *= matrix.dtype() == DType::f32   ? 0x1p-21
                 : matrix.dtype() == DType::f64 ? 0x1p-48
                                                : 0;
  }
  const Translation translate(form, name, given.pairs, tolerance, couplings);
  listed ? read_entries(arrays, values, matrix.rows(), n, translate)
         : read_dense(values, n, translate);
  if (!couplings.summable())
    refuse(name, " is so large that energies would overflow; scale it down");
  return couplings;
}

void Couplings::pass_on(std::size_t unit, double change, double* fields) const {
  const double* row = values.data() + starts[unit];
  const std::size_t count = degree(unit);
  if (count + 1 == units()) {
    dense<double>().add_scaled(fields, change, row, unit);
    dense<double>().add_scaled(fields + unit + 1, change, row + unit, count - unit);
    return;
  }
  const std::uint32_t* others = neighbours.data() + starts[unit];
  for (std::size_t e = 0; e < count; ++e) fields[others[e]] += change * row[e];
}

bool Couplings::summable() const {
  double sum = 0;
  for (const auto* numbers : {&linear, &values}) {
    sum = std::transform_reduce(numbers->begin(), numbers->end(), sum, std::plus{},
                                [](double x) { return std::abs(x); });
  }
  return sum < 0x1p1020;
}

// Saving only reads.
void Couplings::save(Archive& archive) const { const_cast<Couplings*>(this)->persist(archive); }

Couplings Couplings::load(Archive& archive) {
  Couplings couplings;
  couplings.persist(archive);
  return couplings;
}

void Couplings::persist(Archive& archive) {
  archive("coding", coding);
  archive("linear", linear);
  archive("starts", starts);
  archive("neighbours", neighbours);
  archive("couplings", values);
  if (!archive.loading()) return;
  const std::size_t n = units();
  archive.require(coding <= Coding::bipolar, "coding");
  archive.require(n > 0 && starts.size() == n + 1 && starts[0] == 0 &&
                      std::ranges::is_sorted(starts) && starts[n] == values.size() &&
                      neighbours.size() == values.size() && summable(),
                  "starts");
  // In a sorted symmetric matrix, row order meets the mirror entries of each row in their order.
  Buffer<std::uint32_t> mirror = {starts.begin(), starts.end() - 1};
  bool sound = true;
  for_units([&](std::size_t i) {
    for (std::size_t e = starts[i]; sound && e < starts[i + 1]; ++e) {
      const std::size_t j = neighbours[e];
      sound = j < n && j != i && values[e] != 0 && (e == starts[i] || neighbours[e - 1] < j) &&
              mirror[j] < starts[j + 1] && neighbours[mirror[j]] == i &&
              values[mirror[j]] == values[e];
      if (sound) ++mirror[j];
    }
  });
  archive.require(sound, "couplings");
}

}  // namespace widrow::detail
