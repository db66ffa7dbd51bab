#include "models/inverse_ising/refinement.hpp"

#include <cmath>

#include "models/inverse_ising/step.hpp"

namespace widrow::detail::inverse_ising {
namespace {

constexpr double least_damping = 1.0 / 64;
constexpr double most_damping = 1024;

Finding assess(const Loss& loss, const Triangle& moments, double noise) {
  const Target& target = loss.target;
  const std::size_t n = target.units();
  Triangle excess = moments;
  add_scaled(excess, -1, target.moments);
  double sum = 0;
  for (std::size_t i = 0; i < n; ++i) sum += 4 * excess[diagonal(i)] * excess[diagonal(i)];
  for_pairs(n, [&](std::size_t i, std::size_t j, std::size_t place) {
    const double product = 4 * excess[place] - 2 * (excess[diagonal(i)] + excess[diagonal(j)]);
    sum += product * product;
  });
  // An error includes the noise of its own measurement, so one that is smaller is only luck.
  return {.squared_error = sum / static_cast<double>(excess.size()),
          .residual = std::max(noise, target.error(excess)),
          .distance = std::max(noise, target.error(loss.gradient(moments)))};
}

/// Of two independent errors.
double together(double a, double b) { return std::sqrt(a * a + b * b); }

/// The sweeps that would bring a survey's noise to `wanted`, in steps that stay modest.
double sweeps_for(double wanted, double noise, double sweeps, const Task& task) {
  const double factor = std::clamp(noise * noise / (wanted * wanted), 0.8, 6.0);
  return std::clamp(sweeps * factor, task.least_sweeps, task.most_sweeps);
}

enum class Remedy {
  newton,
  /// Bursts have swallowed the machine.
  calm,
  /// Most of the pairs' error is common to all of them.
  shift_levels,
  /// Under a heavy load each step upsets the weight of a remote valley, and only a slow survey can
  /// measure that. So the levels are shifted as if it were known, until all else is right.
  defer_weight,
};

Remedy choose_remedy(const Loss& loss, const Survey& survey, const Course& course) {
  const Triangle slopes = loss.gradient(survey.moments);
  const double common = loss.target.common_error(slopes);
  const bool shifted = common > std::max(survey.noise, 0.75 * loss.target.errors(slopes).pairs);
  const bool valley = (shifted && common > 1) || (course.remote && survey.found_remote);
  if (loss.target.glassy() && valley && (course.remote || survey.runaway.empty()))
    return Remedy::defer_weight;
  if (!survey.runaway.empty()) return Remedy::calm;
  return shifted ? Remedy::shift_levels : Remedy::newton;
}

}  // namespace

Task::Task(const Counts& counts, std::size_t visible, const BoltzmannOptions& options,
           double paid_rows)
    : target(counts, visible) {
  const std::size_t units = visible + options.n_hidden;
  const auto n = static_cast<double>(units);
  exact = options.statistics == Statistics::exact ||
          (options.statistics == Statistics::automatic && units <= exact_up_to);
  // A pair that never fires together ends with -penalty * coupling events to expect. With 0.1 that
  // is under one, even where chance would give a thousand. A short list of patterns is held to a
  // thousandth a row, so that it is still learned sharply.
  ridge = options.penalty.value_or(std::min(0.1, target.rows / 1000)) / target.rows;
  tolerance = options.moment_tol;
  const double effort =
      static_cast<double>(options.n_chains) * static_cast<double>(options.n_sweeps);
  least_sweeps = std::clamp(32 * effort, 256.0, 1e15);
  const double for_rows = std::clamp(0x1p29 / n, 16 * paid_rows, 1024 * paid_rows);
  most_sweeps = std::clamp(for_rows * effort / 320, least_sweeps, 1e15);
  careful_sweeps = std::min(128 * static_cast<double>(visible), most_sweeps);
}

bool Task::credits(const Survey& survey, const Course& course) const {
  return !survey.found_remote || (course.remote && course.sweeps >= careful_sweeps);
}

// The work grows as 1 / goal^2. So a quick job aims well inside the sampling error, and comes near
// to what enumeration gives, and a long one only just inside. So does one that must not fit noise.
double Task::goal(double sweeps) const {
  const double work = sweeps * static_cast<double>(target.units()) / 2.5e8;
  const double least = target.glassy() ? 0.9 : 0.25;
  return tolerance.value_or(exact ? 0.01 : std::clamp(std::sqrt(std::sqrt(work)), least, 0.9));
}

Finding check(const Matrix<double>& weights, const Task& task, std::uint64_t seed) {
  const Triangle theta = task.target.parameters(weights);
  const Loss loss{task.target, task.ridge, theta};
  if (task.exact) return assess(loss, ExactMoments(weights, task.target).moments(), 0);
  Course course{task.least_sweeps};
  for (std::uint64_t round = 0;; ++round) {
    const Survey survey(theta, weights.rows() - 1, task.target, course, derived_seed(seed, round));
    const Finding finding = assess(loss, survey.moments, survey.noise);
    const double wanted = std::max(task.limit() / 2, finding.residual / 8);
    const bool credible = task.credits(survey, course);
    if (credible && (survey.noise <= wanted || course.sweeps >= task.most_sweeps)) return finding;
    course.sweeps = sweeps_for(0.7 * wanted, survey.noise, course.sweeps, task);
    if (!credible) course = {std::max(course.sweeps, task.careful_sweeps), true};
  }
}

Refinement::Outcome Refinement::epoch(Matrix<double>& weights, const Task& task,
                                      std::uint64_t seed) {
  if (!task.exact) return sampled_epoch(weights, task, seed);
  const Triangle theta = task.target.parameters(weights);
  const Loss loss{task.target, task.ridge, theta};
  const ExactMoments exact(weights, task.target);
  const Finding finding = assess(loss, exact.moments(), 0);
  const std::optional<Stop> stop = judge(finding.distance, finding.distance, task, 0);
  if (!stop) task.target.apply(exact.step(loss), weights);
  return {finding, stop, !stop};
}

Refinement::Outcome Refinement::sampled_epoch(Matrix<double>& weights, const Task& task,
                                              std::uint64_t seed) {
  const Target& target = task.target;
  Triangle theta = target.parameters(weights);
  const Loss loss{target, task.ridge, theta};
  const Course course{
      std::clamp(std::max(next_.sweeps, target.rows / 4), task.least_sweeps, task.most_sweeps),
      next_.remote};
  Survey survey(theta, weights.rows() - 1, target, course, seed);
  const Finding finding = assess(loss, survey.moments, survey.noise);
  const bool credible = task.credits(survey, course);
  const Remedy remedy = choose_remedy(loss, survey, course);
  const bool deferred = remedy == Remedy::defer_weight;
  next_.remote = deferred || (remedy != Remedy::calm && survey.found_remote);

  Triangle change = cleared<double>(target.moments.size());
  if (deferred || remedy == Remedy::shift_levels) change = level_step(loss, survey);
  add_scaled(theta, 1, change);
  const Triangle slopes = loss.gradient(survey.moments);
  const double distance = target.error(slopes);
  // The noise of a valley's weight is in proportion to it. If that was nearly right, the survey
  // speaks for the shifted machine too.
  const double noise = deferred ? survey.noise / survey.spread : survey.noise;
  const double limit = 0.98 * task.limit();
  if (deferred && credible && survey.spread > 0.5 && together(distance, noise) <= limit) {
    Finding last = assess(loss, survey.moments, 0);
    last.residual = together(last.residual, noise);
    last.distance = together(distance, noise);
    target.apply(change, weights);
    best_ = slope_ = 0;
    return {last, Stop::goal, true};
  }

  const double watched = deferred && distance > limit ? distance : finding.distance;
  const std::optional<Stop> stop = judge(finding.distance, watched, task, course.sweeps);
  if (stop == Stop::goal && !credible) {
    next_ = {std::max(course.sweeps, task.careful_sweeps), true};
    slope_ = 0;
    return {finding, {}, false};
  }
  if (stop) {
    slope_ = 0;
    return {finding, stop, false};
  }
  if (take_back(slopes, distance)) {
    std::ranges::transform(step_, change.begin(), [](double kept) { return -2 * kept; });
  } else if (remedy == Remedy::calm) {
    change = calming_step(loss, survey);
  } else if (deferred && distance < (stalled_ < 3 ? 0.94 : 0.97) * limit) {
    const double room = std::sqrt(limit * limit - distance * distance);
    plan(std::max(task.careful_sweeps, sweeps_for(0.8 * room, noise, course.sweeps, task)), course);
  } else {
    // A step passes its survey's noise on to the machine, and the next survey adds its own. The
    // goal eases as the surveys grow.
    const auto needed = [&](double sweeps) {
      return sweeps_for(std::max(0.6 * task.goal(sweeps), distance / 8), noise, course.sweeps,
                        task);
    };
    if (!deferred) plan(needed(needed(course.sweeps) * 2 / 3), course);
    // Of the squared distance, only this share is not noise.
    if (deferred) survey.noise = 0;
    const double real = 1 - survey.noise * survey.noise / (distance * distance);
    if (real > 0.25) {
      step_ = sampled_step(loss, survey, damping_, real);
      slope_ = dot(slopes, step_);
      add_scaled(change, 1, step_);
    }
  }
  if (!dense<double>().all_finite(change.data(), change.size())) {
    step_.clear();
    slope_ = 0;
    return {finding, {}, false};
  }
  target.apply(change, weights);
  return {finding, {}, true};
}

void Refinement::plan(double sweeps, const Course& latest) {
  next_.sweeps = sweeps;
  if (sweeps > 1.5 * latest.sweeps) stalled_ = 0;
}

bool Refinement::take_back(const Triangle& slopes, double distance) {
  step_.resize(slopes.size());
  const bool worse = slope_ < 0 && distance > 1.25 * latest_;
  if (slope_ < 0) damping_ = std::clamp(damping_ * (worse ? 4 : 0.25), least_damping, most_damping);
  if (worse && dot(slopes, step_) > -2 * slope_) {
    for (double& value : step_) value /= 3;
    slope_ /= 3;
    return true;
  }
  slope_ = 0;
  latest_ = distance;
  return false;
}

std::optional<Stop> Refinement::judge(double distance, double watched, const Task& task,
                                      double sweeps) {
  // The longest surveys get a third of the patience, since they take nearly all the time.
  constexpr std::size_t patience = 10;
  const bool longest = sweeps >= task.most_sweeps && sweeps > task.least_sweeps;
  const bool progress = best_ == 0 || watched < 0.9 * best_;
  if (progress) best_ = watched;
  stalled_ = progress ? 0 : stalled_ + (longest ? 3 : 1);
  const bool spent = sweeps >= task.most_sweeps || stalled_ >= 3;
  const bool enough = distance <= (spent ? task.limit() : task.goal(sweeps));
  if (!enough && stalled_ < patience) return {};
  best_ = 0;  // a later run gets its full patience
  return enough ? Stop::goal : Stop::plateau;
}

void Refinement::persist(Archive& archive, std::size_t units) {
  archive("sweeps", next_.sweeps);
  archive("remote", next_.remote);
  archive("damping", damping_);
  archive("step", step_);
  archive.require(step_.empty() || step_.size() == triangle_size(units), "step");
  archive("slope", slope_);
  archive("latest", latest_);
  archive("best", best_);
  archive("stalled", stalled_);
  archive.require(damping_ >= least_damping && damping_ <= most_damping, "damping");
}

}  // namespace widrow::detail::inverse_ising
