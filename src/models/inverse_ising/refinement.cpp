#include "models/inverse_ising/refinement.hpp"

#include <cmath>

#include "models/inverse_ising/bursts.hpp"

namespace widrow::detail::inverse_ising {
namespace {

constexpr double least_damping = 1.0 / 64;
constexpr double most_damping = 1024;

Finding assess(const Loss& loss, const Triangle& moments, double noise = 0, double doubt = 0) {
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
  const double distance = std::max(noise, target.error(loss.gradient(moments)));
  return {.squared_error = sum / static_cast<double>(excess.size()),
          .residual = std::max(noise, target.error(excess)),
          .distance = distance,
          .bound = distance + 2 * doubt};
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
// to what enumeration gives, and a long one only just inside. Among many units the steps are long.
double Task::goal(double sweeps) const {
  const auto n = static_cast<double>(target.units());
  const double work = (sweeps + 6 * n * n) * n / 2.5e8;
  return tolerance.value_or(exact ? 0.01 : std::clamp(std::sqrt(std::sqrt(work)), 0.25, 0.9));
}

Finding check(const Matrix<double>& weights, const Task& task, std::uint64_t seed) {
  const Triangle theta = task.target.parameters(weights);
  const Loss loss{task.target, task.ridge, theta};
  if (task.exact) return assess(loss, ExactMoments(weights, task.target).moments());
  double sweeps = task.least_sweeps;
  for (std::uint64_t round = 0;; ++round) {
    const Survey survey(theta, weights.rows() - 1, task.target, sweeps, derived_seed(seed, round));
    const Finding finding = assess(loss, survey.moments, survey.noise);
    const double wanted = std::max(task.limit() / 2, finding.residual / 8);
    if (survey.noise <= wanted || sweeps >= task.most_sweeps) return finding;
    sweeps = sweeps_for(0.7 * wanted, survey.noise, sweeps, task);
  }
}

Refinement::Outcome Refinement::epoch(Matrix<double>& weights, const Task& task,
                                      std::uint64_t seed) {
  if (!task.exact) return sampled_epoch(weights, task, seed);
  const Triangle theta = task.target.parameters(weights);
  const Loss loss{task.target, task.ridge, theta};
  const ExactMoments exact(weights, task.target);
  const Finding finding = assess(loss, exact.moments());
  const std::optional<Stop> stop = judge(finding, task, 0);
  if (!stop) task.target.apply(exact.step(loss), weights);
  return {finding, stop, !stop};
}

Refinement::Outcome Refinement::sampled_epoch(Matrix<double>& weights, const Task& task,
                                              std::uint64_t seed) {
  const Target& target = task.target;
  const Triangle theta = target.parameters(weights);
  const Loss loss{target, task.ridge, theta};
  sweeps_ = std::clamp(std::max(sweeps_, target.rows / 4), task.least_sweeps, task.most_sweeps);
  const Survey survey(theta, weights.rows() - 1, target, sweeps_, seed);
  const Finding finding = assess(loss, survey.moments, survey.noise, survey.doubt);
  best_.compare(finding, target.moments.size());
  // Once a machine is surely inside the sampling error, two tries to better it are enough.
  const bool settled = best_.age >= 2 && best_.finding.bound <= task.limit();
  if (const std::optional<Stop> stop = settled ? Stop::goal : judge(finding, task, sweeps_)) {
    const bool back =
        best_.age > 0 && (stop == Stop::plateau || best_.finding.bound <= task.limit());
    const Outcome outcome{back ? best_.finding : finding, stop, back};
    if (back) target.apply(best_.way_back, weights);
    *this = Refinement(sweeps_);
    return outcome;
  }
  const Triangle change = choose_change(loss, survey, task);
  if (!dense<double>().all_finite(change.data(), change.size())) {
    step_.clear();
    slope_ = 0;
    return {finding, {}, false};
  }
  target.apply(change, weights);
  add_scaled(best_.way_back, -1, change);
  return {finding, {}, true};
}

Triangle Refinement::choose_change(const Loss& loss, const Survey& survey, const Task& task) {
  const Target& target = task.target;
  const Triangle slopes = loss.gradient(survey.moments);
  const double distance = target.error(slopes);
  const bool stuck = slope_ < 0 && distance > 0.9 * latest_;
  Triangle change = cleared<double>(slopes.size());
  if (take_back(slopes, distance)) {
    add_scaled(change, -2, step_);
    return change;
  }
  if (survey.runaway())
    return curb_bursts(loss.theta, survey, target, change) ? change : calming_step(loss, survey);
  if (!raise_bursts(loss.theta, survey, target, change)) {
    plan_sweeps(survey, distance, stuck, task);
    // Of the squared distance, only this share is not noise.
    const double real = 1 - survey.noise * survey.noise / (distance * distance);
    if (!(real > 0.25)) return change;
    step_ = sampled_step(loss, survey, damping_, real);
    curb_bursts(loss.theta, survey, target, step_);
    slope_ = dot(slopes, step_);
    return step_;
  }
  curb_bursts(loss.theta, survey, target, change);
  return change;
}

void Refinement::plan_sweeps(const Survey& survey, double distance, bool stuck, const Task& task) {
  // A step passes its survey's noise on to the machine, and the next survey adds its own. Twice the
  // doubt must also leave room under the limit. The goal eases as the surveys grow.
  const double surely = task.limit() / 4 * survey.noise / std::max(survey.doubt, 1e-9);
  const auto needed = [&](double guess) {
    const double wanted = std::max(std::min(0.6 * task.goal(guess), surely), distance / 8);
    return sweeps_for(wanted, survey.noise, sweeps_, task);
  };
  const double next = needed(needed(sweeps_) * 2 / 3);
  if (next > 1.5 * sweeps_) stalled_ = 0;
  // A step that fails may have fitted the accidents of too few samples.
  sweeps_ = stuck ? std::max(next, std::min(2 * sweeps_, 8 * task.least_sweeps)) : next;
}

bool Refinement::take_back(const Triangle& slopes, double distance) {
  step_.resize(slopes.size());
  if (slope_ < 0) {
    const double factor = distance > latest_ ? 4 : distance > 0.85 * latest_ ? 1 : 0.25;
    damping_ = std::clamp(damping_ * factor, least_damping, most_damping);
  }
  if (slope_ < 0 && distance > 1.25 * latest_ && dot(slopes, step_) > -2 * slope_) {
    for (double& value : step_) value /= 3;
    slope_ /= 3;
    return true;
  }
  slope_ = 0;
  latest_ = distance;
  return false;
}

std::optional<Stop> Refinement::judge(const Finding& finding, const Task& task, double sweeps) {
  // The longest surveys get a third of the patience, since they take nearly all the time.
  constexpr std::size_t patience = 10;
  const bool spent = sweeps >= task.most_sweeps;
  const bool progress = mark_ == 0 || finding.distance < 0.9 * mark_;
  if (progress) mark_ = finding.distance;
  stalled_ = progress ? 0 : stalled_ + (spent && sweeps > task.least_sweeps ? 3 : 1);
  const bool inside = (spent ? finding.distance : finding.bound) <= task.limit();
  const bool enough = inside && (spent || stalled_ >= 3 || finding.distance <= task.goal(sweeps));
  if (!enough && stalled_ < patience) return {};
  mark_ = 0;  // a later run gets its full patience
  return enough ? Stop::goal : Stop::plateau;
}

void Refinement::Best::compare(const Finding& latest, std::size_t size) {
  ++age;
  if (way_back.empty() || latest.bound < finding.bound) *this = {latest, cleared<double>(size), 0};
}

void Refinement::persist(Archive& archive, std::size_t units) {
  const auto triangle = [&](std::string_view name, Triangle& values) {
    archive(name, values);
    archive.require(values.empty() || values.size() == triangle_size(units), name);
  };
  archive("sweeps", sweeps_);
  archive("damping", damping_);
  archive.require(damping_ >= least_damping && damping_ <= most_damping, "damping");
  triangle("step", step_);
  archive("slope", slope_);
  archive("latest", latest_);
  archive("best", mark_);
  archive("stalled", stalled_);
  if (archive.loading() ? !archive.has("kept.age") : best_.way_back.empty()) return;
  archive.nested("kept", [&] {
    archive("squared_error", best_.finding.squared_error);
    archive("residual", best_.finding.residual);
    archive("distance", best_.finding.distance);
    archive("bound", best_.finding.bound);
    triangle("way_back", best_.way_back);
    archive("age", best_.age);
  });
}

}  // namespace widrow::detail::inverse_ising
