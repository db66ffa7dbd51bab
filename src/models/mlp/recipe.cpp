// The constants here were tuned with benchmarks/mlp_defaults.py.
#include "models/mlp/recipe.hpp"

#include <cmath>

#include "data/distinct.hpp"
#include "models/mlp/trials.hpp"

namespace widrow::detail {
namespace {

/// The precisions of the weights' prior that are tried: the decay times the rows.
constexpr std::array priors{0.01, 0.25, 1.5, 5.0, 20.0};

/// Masks, and a list of activations, are for the one hidden layer that a stream gets.
bool shape_is_open(const MLPOptions& o) {
  return o.hidden == std::vector{automatic_count} && !o.fixed && !o.removed &&
         std::holds_alternative<Activation>(o.activation);
}

/// Whoever sets one of Adam's options asks for Adam.
bool allows_lm(const MLPOptions& o) {
  const MLPRegressorOptions usual;
  return o.loss == Loss::squared && std::holds_alternative<Auto>(o.learning_rate) &&
         std::tie(o.batch_size, o.beta1, o.beta2, o.epsilon) ==
             std::tie(usual.batch_size, usual.beta1, usual.beta2, usual.epsilon);
}

/// The recipes that suit data of this size.
template <class T>
struct Menu {
  const MLPOptions& options;
  std::size_t inputs;
  std::size_t outputs;
  std::size_t rows;
  std::size_t active = inputs;  ///< The inputs of a row that are not 0, on average.

  [[nodiscard]] std::size_t parameters(const Recipe& recipe) const {
    return Layout<T>(recipe.applied_to(options), inputs, outputs).count();
  }

  [[nodiscard]] bool diluted() const { return inputs / active > Recipe{}.course.batch_size; }

  /// For unscaled inputs of this mean `size`, zeros aside. The rate makes up for their size, as far
  /// as the highest that any recipe has. Twice that needs half the epochs.
  [[nodiscard]] Recipe as_given(double size) const {
    Recipe recipe = shallow();
    recipe.as_given = true;
    recipe.course.rate = std::min(0.02, 2 * recipe.course.rate / size);
    recipe.course.epochs =
        options.max_epochs.value_or(std::max<std::size_t>(10, recipe.course.epochs / 2));
    return recipe;
  }
  [[nodiscard]] Recipe shallow() const { return annealed({}); }
  [[nodiscard]] Recipe deep() const {
    return annealed({3, rows < 256 ? 32U : rows < 2048 ? 48U : 64U, Activation::gelu});
  }

  /// Up to 20 units, or more to tile few inputs, as far as the rows call for them and `cheap`
  /// allows.
  [[nodiscard]] Recipe lm() const {
    Recipe recipe{1,
                  std::clamp<std::size_t>(rows / 10, 8, std::max<std::size_t>(20, 48 / inputs)),
                  Activation::tanh,
                  {Solver::lm, options.max_epochs.value_or(100)}};
    if (!shape_is_open(options)) return shaped(recipe);
    while (recipe.width > 4 && !cheap(recipe)) --recipe.width;
    return recipe;
  }
  /// Whether a step of Levenberg-Marquardt costs no more than about an epoch of the deep network.
  [[nodiscard]] bool cheap(const Recipe& recipe) const {
    return static_cast<double>(outputs) * power(static_cast<double>(parameters(recipe)), 2) <=
           256 * 256;
  }

  [[nodiscard]] Recipe shaped(Recipe recipe) const {
    if (shape_is_open(options)) return recipe;
    return {.activation = recipe.activation, .course = recipe.course};
  }

  /// 150 epochs, but large jobs get only from 1 to 4 million patterns, and small ones 1000 steps.
  /// Few inputs can hold fine detail, which takes more.
  [[nodiscard]] Recipe annealed(const Recipe& network) const {
    Recipe recipe = shaped(network);
    // Adam moves every weight at each step, so a batch of rows as sparse as text holds about as
    // many values as there are inputs. Each rare word is learned from its few rows in a few epochs.
    recipe.course.batch_size =
        std::max(recipe.course.batch_size, std::min(inputs / active, rows / 16));
    const std::size_t batches =
        (rows - 1) / recipe.applied_to(options).batch_size.value_or(rows) + 1;
    const std::size_t steps = std::max<std::size_t>(1000, 7000 / std::max<std::size_t>(inputs, 2));
    const std::size_t wanted =
        std::max<std::size_t>(150, steps / std::max<std::size_t>(batches, 3));
    const std::size_t patterns =
        std::clamp<std::size_t>(40'000'000'000 / parameters(recipe), 1'000'000, 4'000'000);
    recipe.course.epochs = options.max_epochs.value_or(std::clamp<std::size_t>(
        diluted() ? std::min(patterns / rows, 1'000'000'000 / (batches * parameters(recipe)))
                  : patterns / rows,
        10, wanted));
    // Adam moves every weight by about the rate, so a unit with more inputs needs a lower one.
    std::size_t widest =
        std::max<std::size_t>(std::min(inputs, 32 * active), rows < 2048 ? 64 : 128);
    for (const std::size_t units : recipe.applied_to(options).hidden)
      widest = std::max(widest, units);
    recipe.course.rate = 1.28 / static_cast<double>(widest);
    return recipe;
  }
};

/// The recipe that has done best in trials so far, and the prior for it.
template <class T>
struct Contest {
  /// The error is first multiplied by the `handicap`.
  double enter(const Recipe& recipe, double its_prior, double handicap) {
    const double error = handicap * trials.error(recipe, its_prior);
    if (error < least) std::tie(least, best, prior) = std::tuple(error, recipe, its_prior);
    return error;
  }

  /// The likelihood of an error relative to a lower one. Its exponent is half the Gaussian's, since
  /// the folds train on each other's rows.
  [[nodiscard]] double credence(double error, double lower) const {
    if (error <= lower) return 1;
    if (!std::isfinite(error / lower)) return 0;
    return exact_exp(-std::min(700.0, trials.held_rows() / 4 * exact_log(error / lower)));
  }

  /// The handicap of a recipe that must win by a credence of e squared.
  [[nodiscard]] double clearly() const { return exact_exp(8 / trials.held_rows()); }

  /// From priors[first], stronger ones and then weaker, until one is clearly worse. Few rows cannot
  /// tell neighbours apart, and their best is often an accident; so the prior is the mean by
  /// credence.
  void climb(const Recipe& recipe, std::size_t first, double handicap) {
    const double before = least;
    std::array<double, priors.size()> errors{};
    errors.fill(HUGE_VAL);
    double own = errors.at(first) = enter(recipe, priors.at(first), handicap);
    if (!decays || own > 2 * least) return;
    const auto credible = [&](std::size_t k) { return credence(errors.at(k), own) > 1.0 / 3; };
    for (const std::size_t step : {std::size_t{1}, SIZE_MAX}) {
      for (std::size_t k = first + step; k < priors.size() && credible(k - step); k += step)
        own = std::min(own, errors.at(k) = enter(recipe, priors.at(k), handicap));
    }
    if (own >= before) return;
    double total = 0;
    double logs = 0;
    for (std::size_t k = 0; k < priors.size(); ++k) {
      const double log = exact_log(priors.at(k));
      // Too weak a prior loses to the mean of y, and too strong a one only equals it.
      const double weight = credence(errors.at(k), own) * exact_exp(0.75 * log);
      total += weight;
      logs += weight * log;
    }
    prior = exact_exp(logs / total);
  }

  const Trials<T>& trials;
  bool decays;  ///< The weight decay is to be chosen.
  Recipe best;
  double prior;
  double least = HUGE_VAL;
};

template <class T>
std::size_t active_inputs(const Examples<T>& e) {
  const auto active = [](T value) { return value != 0; };
  return 1 + std::count_if(e.x_rows().begin(0), e.x_rows().begin(e.rows), active) / e.rows;
}

/// The mean size of the inputs that are not 0.
template <class T>
double active_size(const Examples<T>& e) {
  double sum = 0;
  double count = 0;
  paced(e.rows, e.x_rows().width(), [&](std::size_t row) {
    e.x_rows().for_nonzeros(row, [&](std::size_t /*j*/, T x) { sum += std::abs(x), ++count; });
  });
  return sum / count;
}

template <class T>
std::size_t distinct_inputs(const Examples<T>& e) {
  std::size_t count = 0;
  group_equal_rows<T>(
      e.x_rows(), {e.y, e.rows, 0, nullptr},
      [&](std::uint32_t row, std::uint32_t first) { count += row == first ? 1 : 0; });
  return count;
}

/// Whether the rows hold every combination of two values in each column, so that none is left to
/// generalise to.
template <class T>
bool is_truth_table(const Examples<T>& e, std::size_t distinct) {
  if (e.sparse_x || e.inputs >= 32 || distinct != std::size_t{1} << e.inputs) return false;
  for (std::size_t i = 0; i < e.inputs; ++i) {
    T other = e.x[i];
    for (const T* x = e.x + i; x < e.x + e.rows * e.inputs; x += e.inputs) {
      if (other == e.x[i]) other = *x;
      if (*x != e.x[i] && *x != other) return false;
    }
  }
  return true;
}

}  // namespace

MLPOptions Recipe::applied_to(MLPOptions o) const {
  if (o.hidden == std::vector{automatic_count}) o.hidden.assign(depth, width);
  if (o.activation == decltype(o.activation)(Activation::automatic)) o.activation = activation;
  if (o.solver == Solver::automatic) o.solver = allows_lm(o) ? course.solver : Solver::adam;
  if (o.batch_size == automatic_count) o.batch_size = course.batch_size;
  if (as_given) o.scale = false;
  const bool followed = o.solver == course.solver && course.epochs > 0;
  const bool anneals =
      followed && o.solver == Solver::adam && std::holds_alternative<Auto>(o.learning_rate);
  if (followed && !o.max_epochs) o.max_epochs = course.epochs;
  if (followed && course.weight_decay > 0 && std::holds_alternative<Auto>(o.weight_decay))
    o.weight_decay = course.weight_decay;
  if (anneals) {
    o.learning_rate = Schedule{Decay::linear, course.rate, 1 / static_cast<double>(course.epochs),
                               1, course.rate / 200};
  }
  // While the rate falls, or the evidence moves the decay, a level error is no sign of the end.
  if (o.patience == automatic_count) {
    const bool moving =
        anneals || (o.solver == Solver::lm && std::holds_alternative<Auto>(o.weight_decay));
    const bool waits = moving && !course.validated && o.validation_fraction == 0;
    o.patience = waits ? std::nullopt : std::optional<std::size_t>(20);
  }
  return o;
}

void Recipe::suit(std::size_t rows, double weight_decay) {
  if (course.solver == Solver::lm || rows == 0) return;
  // Even batches, for a last one of a few rows would be a full step in a random direction.
  const std::size_t batches = (rows - 1) / course.batch_size + 1;
  course.batch_size = (rows - 1) / batches + 1;
  course.weight_decay = weight_decay;
}

void Recipe::persist(Archive& archive) {
  archive("depth", depth);
  archive("width", width);
  archive("activation", activation);
  if (archive.loading() ? archive.has("as_given") : as_given) archive("as_given", as_given);
  archive("solver", course.solver);
  archive("batch_size", course.batch_size);
  archive("epochs", course.epochs);
  archive("rate", course.rate);
  archive("weight_decay", course.weight_decay);
  archive("validated", course.validated);
  archive.require(depth <= 3 && width > 0 && width <= 128 && course.batch_size > 0 &&
                      course.rate >= 0 && course.weight_decay >= 0 &&
                      activation < Activation::automatic && activation != Activation::softmax &&
                      (course.solver == Solver::adam || course.solver == Solver::lm),
                  "width");
}

template <class T>
Recipe choose_recipe(const MLPOptions& options, TrainingSet<T>& set, bool whole,
                     std::uint64_t seed) {
  Examples<T> data = set.examples;
  if (options.solver == Solver::lm)
    return Menu<T>{options, data.inputs, data.outputs, whole ? data.rows : SIZE_MAX}.lm();
  // A trial runs for a third of the epochs, and a few of them tell nothing.
  const bool brief = options.max_epochs.value_or(SIZE_MAX) < 15;
  if (!whole || brief || (options.solver != Solver::automatic && options.solver != Solver::adam))
    return {};
  // In data of one batch, repeating a row is the same as weighting it. So it must be in the trials.
  std::size_t rows = set.size().weighty_rows;
  std::optional<Subset<T>> merged;
  if (set.size().rows() <= 64) rows = (data = merged.emplace(data).examples()).rows;
  const std::size_t distinct = distinct_inputs(data);
  if (distinct <= 8) return {};  // none can be spared

  const Menu<T> menu{options, data.inputs, data.outputs, rows, active_inputs(data)};
  const auto with_prior = [&](Recipe recipe, double prior) {
    const double kept = (1 - options.validation_fraction) * static_cast<double>(set.examples.rows);
    recipe.suit(static_cast<std::size_t>(kept), prior / effective_rows(data));
    return recipe;
  };
  if (is_truth_table(data, distinct)) return with_prior(menu.deep(), priors[0]);
  // With many inputs the first layer is most of the work, and needs the width.
  const bool wide = data.inputs > 64;
  const Recipe usual = wide ? menu.shallow() : menu.deep();
  const double usual_prior = priors.at(wide ? 2 : 1);
  const bool decays = std::holds_alternative<Auto>(options.weight_decay);
  constexpr std::size_t most_tried = 4000;
  // Scaling would undo the weighting of tf-idf. Linear outputs need it for their targets.
  if (menu.diluted() && options.scale && options.output != Activation::linear) {
    const Trials<T> trials(options, data, std::min(rows, most_tried), seed);
    const Recipe plain = menu.as_given(active_size(data));
    Contest<T> contest{trials, decays, usual, usual_prior};
    contest.enter(usual, usual_prior, 1);
    contest.climb(plain, 0, contest.clearly());
    if (contest.best.as_given) return with_prior(plain, contest.prior);
  }
  // Trials are bounded, and on a small part of the rows they would say little of the whole.
  const std::size_t tried = std::min({rows, most_tried, 200'000'000 / menu.parameters(usual)});
  if (tried < std::max<std::size_t>(rows / 20, 8)) return with_prior(usual, usual_prior);

  const Trials<T> trials(options, data, tried, seed);
  Contest<T> contest{trials, decays, usual, usual_prior};
  if (shape_is_open(options)) {
    contest.climb(menu.deep(), 0, contest.clearly());
    contest.climb(menu.shallow(), 3, 1);
  } else {
    contest.climb(usual, 1, 1);
  }
  // Adam gains much from the full run, and Levenberg-Marquardt little.
  if (options.solver == Solver::automatic && allows_lm(options) && menu.cheap(menu.lm()))
    contest.enter(menu.lm(), 0, 2);
  // A short run is too short to show what the weakest prior lets a long one overfit. So that prior
  // is raised with the noise, as the evidence would raise it.
  const double noise = options.loss == Loss::squared ? std::min(contest.least, priors[1]) : 0;
  return with_prior(contest.best, std::max(contest.prior, noise));
}

template Recipe choose_recipe(const MLPOptions&, TrainingSet<float>&, bool, std::uint64_t);
template Recipe choose_recipe(const MLPOptions&, TrainingSet<double>&, bool, std::uint64_t);

}  // namespace widrow::detail
