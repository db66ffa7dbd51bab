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

/// The sweeps that would bring a survey's noise to `wanted`, in steps that stay modest.
double sweeps_for(double wanted, double noise, double sweeps, const Task& task) {
  const double factor = std::clamp(noise * noise / (wanted * wanted), 0.8, 6.0);
  return std::clamp(sweeps * factor, task.least_sweeps, task.most_sweeps);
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
}

// The work grows as 1 / goal^2. So a quick job aims well inside the sampling error, and comes near
// to what enumeration gives, and a long one only just inside.
double Task::goal(double sweeps) const {
  const double work = sweeps * static_cast<double>(target.units()) / 2.5e8;
  return tolerance.value_or(exact ? 0.01 : std::clamp(std::sqrt(std::sqrt(work)), 0.25, 0.9));
}

Finding check(const Matrix<double>& weights, const Task& task, std::uint64_t seed) {
  const Triangle theta = task.target.parameters(weights);
  const Loss loss{task.target, task.ridge, theta};
  if (task.exact) return assess(loss, ExactMoments(weights, task.target).moments(), 0);
  double sweeps = task.least_sweeps;
  for (std::uint64_t round = 0;; ++round) {
    const Survey survey(theta, weights.rows() - 1, task.target, static_cast<std::size_t>(sweeps),
                        derived_seed(seed, round));
    const Finding finding = assess(loss, survey.moments, survey.noise);
    const double wanted = std::max(task.limit() / 2, finding.residual / 8);
    if (survey.noise <= wanted || sweeps >= task.most_sweeps) return finding;
    sweeps = sweeps_for(0.7 * wanted, survey.noise, sweeps, task);
  }
}

Refinement::Outcome Refinement::epoch(Matrix<double>& weights, const Task& task,
                                      std::uint64_t seed) {
  const Target& target = task.target;
  const Triangle theta = target.parameters(weights);
  const Loss loss{target, task.ridge, theta};
  if (task.exact) {
    const ExactMoments exact(weights, target);
    const Finding finding = assess(loss, exact.moments(), 0);
    const std::optional<Stop> stop = judge(finding, task, 0);
    if (!stop) target.apply(exact.step(loss), weights);
    return {finding, stop};
  }
  const double sweeps =
      std::clamp(std::max(sweeps_, target.rows), task.least_sweeps, task.most_sweeps);
  const Survey survey(theta, weights.rows() - 1, target, static_cast<std::size_t>(sweeps), seed);
  const Finding finding = assess(loss, survey.moments, survey.noise);
  const std::optional<Stop> stop = judge(finding, task, sweeps);
  const Triangle slopes = loss.gradient(survey.moments);
  step_.resize(slopes.size());
  const bool worse = slope_ < 0 && finding.distance > 1.25 * latest_;
  if (slope_ < 0) damping_ = std::clamp(damping_ * (worse ? 4 : 0.5), least_damping, most_damping);
  if (!stop && worse && dot(slopes, step_) > -2 * slope_) {
    // It woke a valley that the survey had not seen, so two thirds of it are taken back.
    for (double& value : step_) value /= -1.5;
    target.apply(step_, weights);
    for (double& value : step_) value /= -2;
    slope_ /= 3;
    return {finding, stop};
  }
  slope_ = 0;
  latest_ = finding.distance;
  if (stop) return {finding, stop};
  if (!survey.runaway.empty()) {
    target.apply(calming_step(target, survey), weights);
    return {finding, stop};
  }
  // A step passes its survey's noise on to the machine, and the next survey adds its own.
  const double wanted = std::max(0.6 * task.goal(sweeps), finding.distance / 8);
  sweeps_ = sweeps_for(wanted, survey.noise, sweeps, task);
  if (sweeps_ > 1.5 * sweeps) stalled_ = 0;
  // Of the squared distance, only this share is not noise.
  const double real = 1 - survey.noise * survey.noise / (finding.distance * finding.distance);
  if (real > 0.25) {
    step_ = sampled_step(loss, survey, damping_, real);
    slope_ = dot(slopes, step_);
    target.apply(step_, weights);
  }
  return {finding, stop};
}

std::optional<Stop> Refinement::judge(const Finding& finding, const Task& task, double sweeps) {
  constexpr std::size_t patience = 10;
  const bool progress = best_ == 0 || finding.distance < 0.9 * best_;
  if (progress) best_ = finding.distance;
  stalled_ = progress ? 0 : stalled_ + 1;
  const bool stalled = stalled_ >= patience;
  const bool spent = sweeps >= task.most_sweeps || stalled_ >= 3;
  const bool enough = finding.distance <= (spent ? task.limit() : task.goal(sweeps));
  if (!enough && !stalled) return {};
  best_ = 0;  // a later run gets its full patience
  return enough ? Stop::goal : Stop::plateau;
}

void Refinement::persist(Archive& archive, std::size_t units) {
  archive("sweeps", sweeps_);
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
