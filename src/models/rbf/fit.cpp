#include "models/rbf/fit.hpp"

#include <algorithm>
#include <cmath>

#include "models/rbf/centers.hpp"
#include "models/rbf/interpolation.hpp"
#include "models/rbf/noise.hpp"
#include "models/rbf/options.hpp"
#include "models/rbf/patches.hpp"
#include "models/rbf/search.hpp"
#include "models/rbf/solve.hpp"
#include "models/rbf/tiling.hpp"

namespace widrow::detail::rbf {
namespace {

// With centers="auto", the most points in one system: where patches are as good, where they are
// nearly as good, and where they are not to be had (1.2 GB).
constexpr std::size_t most_in_few_inputs = 4096;
constexpr std::size_t most_in_many_inputs = 8192;
constexpr std::size_t most_solved = 12288;
// Beyond that, least squares takes points x centres^2 operations, which bounds the centres.
constexpr double affordable_work = 3e11;
constexpr double fewest_centers = 512;
constexpr double most_centers = 1536;
constexpr double most_terms = 4096;
/// Widrow-Hoff learning is slow on units that overlap much, so their width is this share of the
/// distance to the fourth neighbour.
constexpr double online_width = 0.7;

template <class T>
class Fitter {
 public:
  Fitter(const RBFOptions& options, bool classifier, const Examples<T>& data)
      : options_(&options),
        data_(&data),
        classifier_(classifier),
        width_given_(!std::holds_alternative<WidthRule>(options.sigma)),
        online_(options.solver == RBFSolver::widrow_hoff),
        kernel_(options.kernel == RBFKernel::automatic ? RBFKernel::gaussian : options.kernel) {}

  Patchwork<T> fit(Report& report) && {
    read_centers();
    shares_ = read_ridge();
    choose_tail();
    net_.map = map_for(*data_, net_.centers, given_lengths<T>(*options_, data_->inputs));
    points_ = distinct_points(*data_, net_.map, shares_);
    noise_ = Noise(points_, *data_, shares_);
    const Examples<T>& given = *data_;
    if (needs_patches() && given.inputs <= few_inputs) average_noise();
    Patchwork<T> result;
    needs_patches() ? fit_patches(result, report) : fit_whole(result, report);
    result.build();
    if (result.whole() && data_ == &given) return result;
    Matrix<T> y(given.rows, given.outputs);
    for_row_blocks<T>(View(given.x, {given.rows, given.inputs}), "X", result.row_work(),
                      [&](const T* x, std::size_t first, std::size_t rows) {
                        result.predict(x, y[first], rows);
                      });
    report.residual = residual_of(y, given);
    return result;
  }

 private:
  /// Whether there is a width or a ridge to choose for one Gaussian process.
  [[nodiscard]] bool searching() const {
    return is(options_->sigma, WidthRule::automatic) && !online_ &&
           !(scale_free(kernel_) && ridge_);
  }

  [[nodiscard]] std::size_t most_in_one_system() const {
    if (!searching()) return most_solved;
    return data_->inputs <= few_inputs ? most_in_few_inputs : most_in_many_inputs;
  }

  [[nodiscard]] bool needs_patches() const {
    return is(options_->centers, CenterRule::automatic) && !options_->max_centers && !online_ &&
           is(options_->sigma, WidthRule::automatic) && points_.size() > most_in_one_system();
  }

  void fit_whole(Patchwork<T>& result, Report& report) {
    const std::size_t count = center_count();
    on_inputs_ = net_.centers.rows() == 0 && count == points_.size() &&
                 !is(options_->centers, CenterRule::greedy);
    if (on_inputs_) net_.centers = gather(data_->x, data_->inputs, points_.row);
    expect_room();
    if (searching()) adopt(search(on_inputs_, std::min(count, most_solved))(points_));
    if (net_.centers.rows() == 0) place_centers(count, report);
    centers_ = converted<double>(net_.map.apply(net_.centers));
    const bool one_width = !is(options_->sigma, WidthRule::local) &&
                           given_widths(*options_, centers_.rows()).size() <= 1;
    const bool interpolating = on_inputs_ && one_width;
    if (!shares_.empty() && !interpolating) {
      refuse(R"(a ridge for each row needs centers="inputs" and one sigma; )",
             "with other centres, give sample_weight and one ridge");
    }
    expect_room();
    const bool searched = choose_widths(interpolating);
    net_.weights = Matrix<T>(data_->outputs, centers_.rows());
    net_.build(kernel_);
    const bool chosen = searched && std::holds_alternative<Auto>(options_->ridge);
    if (online_) {
      fit_tail_alone();
    } else if (interpolating) {
      Interpolation system(points_, kernel_, net_.monomials);
      system.set_widths(net_.sigma);
      solve_weights(system, points_, *data_, {ridges_for(system), chosen, true}, net_, report);
      noise_.give_error_bars(points_, net_);
    } else {
      const auto system =
          regression(points_, centers_, kernel_, net_.monomials, !searched || ridge_ == 0.0);
      system->set_widths(net_.sigma);
      solve_weights(*system, points_, *data_, {{ridge_.value_or(0)}, chosen, false}, net_, report);
      if (is(options_->centers, CenterRule::greedy)) judge_goal(report);
    }
    result.patches.push_back(std::move(net_));
  }

  void fit_patches(Patchwork<T>& result, Report& report) {
    if (searching()) {
      const Search patches = search(true, affordable_patch(points_));
      adopt(data_->inputs <= few_inputs ? patches.for_patches(points_) : patches(points_));
    } else {
      net_.sigma = {1};
    }
    report.rank = points_.size();
    report.condition = lay_patches<T>(
        points_, data_->x, net_.map, result, [&](const Points& own, Network<T>& net) {
          net.sigma = net_.sigma;
          net.monomials = net_.monomials;
          net.weights = Matrix<T>(data_->outputs, own.size());
          net.build(kernel_);
          Interpolation system(own, kernel_, net.monomials);
          system.set_widths(net.sigma);
          const double condition = solve_patch(system, ridges_for(system), net).condition;
          noise_.give_error_bars(own, net);
          return condition;
        });
  }

  void average_noise() {
    if (ridge_) return;
    means_ = local_means(points_, data_->x, 2 * points_.size() / most_in_few_inputs + 1);
    if (means_.weights.empty()) return;
    averaged_ = means_.shaped_like(*data_);
    data_ = &averaged_;
    points_ = distinct_points(*data_, net_.map, {});
  }

  [[nodiscard]] Search search(bool interpolating, std::size_t order) const {
    using enum RBFKernel;
    std::vector kernels{kernel_};
    if (options_->kernel == automatic) {
      kernels = {matern32, gaussian, matern52, exponential, thin_plate, cubic};
      std::erase_if(kernels, [&](RBFKernel kernel) {
        return scale_free(kernel) && (!interpolating || given_degree().value_or(1) < 1);
      });
    }
    return {.kernels = std::move(kernels),
            .degree = given_degree(),
            .ridge = interpolating ? ridge_ : std::nullopt,
            .lengths_given = !std::holds_alternative<Auto>(options_->length_scale),
            .classifier = classifier_,
            .order = order};
  }

  void adopt(const Choice& choice) {
    kernel_ = choice.kernel;
    choose_tail();
    Buffer<T> lengths = net_.map.length_scale();
    for (std::size_t j = 0; j < lengths.size(); ++j)
      lengths[j] *= static_cast<T>(choice.stretch[j]);
    net_.map = InputMap<T>(net_.map.offset(), std::move(lengths));
    points_.z = converted<double>(net_.map.apply(gather(data_->x, data_->inputs, points_.row)));
    net_.sigma = {choice.width};
    noise_.least_variance = choice.least_variance;
    if (!ridge_) chosen_ridges_ = choice.ridge;
  }

  [[nodiscard]] Buffer<double> ridges_for(const Interpolation& system) const {
    if (chosen_ridges_.empty()) return {ridge_.value_or(0)};
    Buffer<double> ridges = chosen_ridges_;
    for (double& ridge : ridges) ridge += system.least_ridge(system.hidden().size());
    return ridges;
  }

  void read_centers() {
    const auto* rows = std::get_if<Rows>(&options_->centers);
    if (rows == nullptr) return;
    for (const std::vector<double>& row : *rows) {
      if (row.size() == data_->inputs) continue;
      refuse("centers has a row of ", row.size(), " values, but X has ", data_->inputs,
             " columns; give an array of shape (centres, ", data_->inputs, ")");
    }
    Matrix<double> given(rows->size(), data_->inputs);
    for (std::size_t l = 0; l < given.rows(); ++l) std::ranges::copy((*rows)[l], given[l]);
    net_.centers = Matrix<T>(given.rows(), given.columns());
    std::ranges::copy(buffer_of<T>(given.view(), "centers"), net_.centers.data());
  }

  /// Returns each row's share of the ridge, if they differ.
  Buffer<double> read_ridge() {
    if (const auto* ridge = std::get_if<double>(&options_->ridge)) ridge_ = *ridge;
    const auto* each = std::get_if<std::vector<double>>(&options_->ridge);
    if (each == nullptr) return {};
    if (each->size() != data_->rows) {
      refuse("ridge has ", each->size(), " values, but X has ", data_->rows, " rows");
    }
    const double largest = std::ranges::max(*each);
    ridge_ = largest;
    Buffer<double> shares(each->size(), 1);
    for (std::size_t i = 0; largest > 0 && i < shares.size(); ++i) shares[i] = (*each)[i] / largest;
    return shares;
  }

  [[nodiscard]] std::optional<int> given_degree() const {
    const auto* given = std::get_if<std::optional<std::size_t>>(&options_->degree);
    if (given == nullptr) return std::nullopt;
    return *given ? static_cast<int>(**given) : -1;
  }

  void choose_tail() {
    const int degree = given_degree().value_or(
        std::max(least_degree(kernel_), classifier_ || !width_given_ ? 0 : -1));
    const double terms = Monomials::count(data_->inputs, degree);
    if (terms > most_terms) {
      refuse(
          "a tail of degree ", degree, " in ", data_->inputs, " inputs has ", terms,
          " terms, and at most ", most_terms,
          R"( are allowed; lower degree, or use a kernel that needs no tail, such as "gaussian")");
    }
    net_.monomials = Monomials(data_->inputs, degree);
  }

  /// How many centres "auto" takes.
  [[nodiscard]] std::size_t automatic_count() const {
    const std::size_t n = points_.size();
    const bool local = is(options_->sigma, WidthRule::local);
    if (options_->max_centers && n > *options_->max_centers) return *options_->max_centers;
    if (options_->max_centers ||
        (!local && n <= (online_ && !width_given_ ? most_in_few_inputs : most_solved)))
      return n;
    const double affordable = std::sqrt(affordable_work / static_cast<double>(n));
    return std::min(n,
                    static_cast<std::size_t>(std::clamp(affordable, fewest_centers, most_centers)));
  }

  /// For greedy selection, the most that there could be.
  [[nodiscard]] std::size_t center_count() const {
    if (net_.centers.rows() > 0) return net_.centers.rows();
    if (is(options_->centers, CenterRule::automatic)) return automatic_count();
    const auto* asked = std::get_if<std::size_t>(&options_->centers);
    if (asked != nullptr && *asked > points_.size()) {
      refuse("centers=", *asked, " is more than the ", points_.size(), " distinct rows of X");
    }
    return asked != nullptr ? *asked : points_.size();
  }

  void place_centers(std::size_t count, Report& report) {
    if (is(options_->centers, CenterRule::greedy)) return select_centers();
    const bool automatic = is(options_->centers, CenterRule::automatic);
    if (automatic && width_given_ && !options_->max_centers && !scale_free(kernel_)) {
      report.warnings.push_back(message(
          "X has ", points_.size(), " distinct rows, so only ", count, " centres were placed, and ",
          R"(the given sigma may not suit them. Leave sigma at "auto", or set centers)"));
    }
    net_.centers = Matrix<T>(count, data_->inputs);
    expect_room();
    const Matrix<double> z = k_means(points_, count, Stream(report.seed, 1));
    for (std::size_t l = 0; l < count; ++l) {
      for (std::size_t j = 0; j < data_->inputs; ++j) {
        net_.centers[l][j] =
            static_cast<T>(z[l][j] * net_.map.length_scale()[j] + net_.map.offset()[j]);
      }
    }
  }

  void select_centers() {
    if (net_.sigma.empty()) net_.sigma = given_widths(*options_, 1);
    if (net_.sigma.empty() && scale_free(kernel_)) net_.sigma = {fixed_width().value_or(1)};
    if (net_.sigma.empty()) {
      Search widths = search(false, most_in_few_inputs);
      widths.kernels = {kernel_};
      widths.lengths_given = true;
      net_.sigma = {widths(points_).width};
    }
    std::optional<double> goal = options_->tol;
    for (std::size_t j = 0; goal && j < data_->outputs; ++j) {
      *goal -= scatter_within(points_, *data_, j) / static_cast<double>(data_->outputs);
    }
    const Greedy greedy{kernel_, &net_.monomials, net_.sigma[0], options_->max_centers, goal};
    net_.centers = gather(data_->x, data_->inputs, greedy.select<T>(points_));
  }

  void expect_room() const {
    if (online_) return;
    const auto order = static_cast<double>(net_.centers.rows() + net_.monomials.size());
    require_memory(8 * order * order * (on_inputs_ ? 1 : 3),
                   message("the system of ", net_.centers.rows(), " centres"),
                   R"(use fewer: centers="auto", or a count)");
  }

  /// A scale-free kernel has no width to choose. With a given ridge it is 1, since the two trade
  /// off; otherwise one that keeps the activations of order one.
  [[nodiscard]] std::optional<double> fixed_width() const {
    if (!scale_free(kernel_)) return std::nullopt;
    const double extent = extent_of(points_.z);
    return ridge_ || extent == 0 ? 1 : extent;
  }

  /// Returns whether it searched, in which case the ridge is settled too.
  bool choose_widths(bool interpolating) {
    if (net_.sigma.empty()) net_.sigma = given_widths(*options_, centers_.rows());
    if (!net_.sigma.empty() &&
        (interpolating || width_given_ || is(options_->centers, CenterRule::greedy))) {
      return interpolating && searching();
    }
    std::optional<double> width = fixed_width();
    const bool local = is(options_->sigma, WidthRule::local);
    const double spacing = local || (online_ && !width) ? spacing_of(centers_) : 0;
    net_.sigma = {1};
    if (local && spacing > 0) {
      net_.sigma = neighbour_distances(centers_, centers_.rows());
      for (double& each : net_.sigma) each /= spacing;
    }
    if (online_ && !width) {
      const double reach = spacing > 0 ? spacing : extent_of(points_.z);
      width = reach > 0 ? online_width * reach : 1;
    }
    const bool open = !online_ && !(width && ridge_);
    if (open) {
      const Choice choice =
          WidthOnCenters{kernel_, &net_.monomials, net_.sigma, width, ridge_}(points_, centers_);
      width = choice.width;
      ridge_ = choice.ridge[0];
    }
    for (double& each : net_.sigma) each *= width.value_or(1);
    return open;
  }

  void fit_tail_alone() {
    const Buffer<double> roots = roots_of(points_.weights);
    const TailBasis basis(points_, net_.monomials, roots.data());
    Matrix<double> targets = scaled_targets(points_, roots.data());
    net_.tail = converted<T>(basis.tail(basis.remove_from(targets)));
    if (!dense<T>().all_finite(net_.tail.data(), net_.tail.size())) {
      refuse("the tail for this data overflows the model's type; rescale X or y");
    }
    net_.pack();
  }

  void judge_goal(Report& report) const {
    if (!options_->tol) return;
    const double error = report.residual.value_or(0) * report.residual.value_or(0);
    report.stop = error <= *options_->tol ? Stop::goal : Stop::budget;
    if (report.stop == Stop::goal) return;
    report.warnings.push_back(message("tol=", *options_->tol, " was not reached with ",
                                      net_.centers.rows(), " centres; the error is ", error,
                                      ". Raise tol or max_centers, or try a smaller sigma"));
  }

  const RBFOptions* options_;
  const Examples<T>* data_;
  bool classifier_;
  bool width_given_;
  bool online_;
  RBFKernel kernel_;
  bool on_inputs_ = false;
  std::optional<double> ridge_;
  Buffer<double> shares_;  ///< Each row's share of the ridge, if they differ.
  Buffer<double> chosen_ridges_;
  Noise noise_;
  Dataset<T> means_;
  Examples<T> averaged_{};
  Network<T> net_;
  Points points_;
  Matrix<double> centers_;  ///< Scaled.
};

}  // namespace

Buffer<double> given_widths(const RBFOptions& options, std::size_t units) {
  if (const auto* width = std::get_if<double>(&options.sigma)) return {*width};
  const auto* each = std::get_if<std::vector<double>>(&options.sigma);
  if (each == nullptr) return {};
  if (each->size() != units) {
    refuse("sigma has ", each->size(), " values, but there are ", units,
           " centres; give one width, or one a centre. For one an input, use length_scale");
  }
  return {each->begin(), each->end()};
}

template <class T>
Buffer<T> given_lengths(const RBFOptions& options, std::size_t inputs) {
  const auto* given = std::get_if<std::vector<double>>(&options.length_scale);
  if (given == nullptr) {
    return std::holds_alternative<WidthRule>(options.sigma) ? Buffer<T>() : Buffer<T>(inputs, 1);
  }
  if (given->size() == 1) return Buffer<T>(inputs, static_cast<T>(given->front()));
  if (given->size() != inputs) {
    refuse("length_scale has ", given->size(), " values, but there are ", inputs, " inputs");
  }
  return buffer_of<T>(*given, "length_scale");
}

template <class T>
Patchwork<T> fit_network(const RBFOptions& options, bool classifier, const Examples<T>& data,
                         Report& report) {
  return Fitter<T>(options, classifier, data).fit(report);
}

#define WIDROW_INSTANTIATE(T)                                       \
  template Buffer<T> given_lengths(const RBFOptions&, std::size_t); \
  template Patchwork<T> fit_network(const RBFOptions&, bool, const Examples<T>&, Report&);
WIDROW_INSTANTIATE(float)
WIDROW_INSTANTIATE(double)
#undef WIDROW_INSTANTIATE

}  // namespace widrow::detail::rbf
