#include "models/rbf/tuner.hpp"

#include <algorithm>
#include <cmath>

#include "models/rbf/screening.hpp"

namespace widrow::detail::rbf {
namespace {

constexpr std::size_t longest_climb = 20;
/// The prior deviation of the logarithm of a stretch. It holds only inputs that the data leave
/// open.
constexpr double stretch_deviation = 3;
constexpr double stretch_precision = 1 / (stretch_deviation * stretch_deviation);

}  // namespace

Tuner::Tuner(const Search& search, std::span<const Points> parts, double tolerance)
    : search_(&search),
      tolerance_(tolerance),
      inputs_(parts[0].z.columns()),
      outputs_(parts[0].y.columns()),
      groups_{numbers(outputs_)} {
  take(parts);
  slack_ = samples_[0].points().typical_slack();
  if (outputs_ == 1 || search.classifier || search.ridge) return;
  groups_ = groups_by_noise();
  take(parts);
}

Tuner::Tuner(const Tuner& earlier, std::span<const Points> parts, double tolerance)
    : Tuner(earlier) {
  tolerance_ = tolerance;
  take(parts);
}

void Tuner::take(std::span<const Points> parts) {
  samples_.clear();
  Buffer<double> spacings;
  Buffer<double> reaches;
  size_ = 0;
  for (const Points& part : parts) {
    const Sample sample(part, search_->degree != -1);
    for (const auto& group : groups_) samples_.push_back(sample.of_outputs(group));
    spacings.push_back(sample.spacing());
    reaches.push_back(sample.reach());
    size_ += sample.points().size();
  }
  spacing_ = median_of(spacings);
  reach_ = median_of(reaches);
}

// Each group of outputs has a ridge of its own, and costs a factorisation: the clean, the
// somewhat noisy and the very noisy.
Groups Tuner::groups_by_noise() const {
  constexpr std::array shares{1e-6, 1e-2, 1.0};
  Buffer<double> least(outputs_, HUGE_VAL);
  Buffer<std::size_t> rungs(outputs_);
  for (const double width : {spacing_, std::sqrt(spacing_ * reach_), reach_, 4 * reach_}) {
    for (std::size_t rung = 0; rung < shares.size(); ++rung) {
      const Candidate c = at(RBFKernel::matern52, false, width, shares.at(rung));
      const Buffer<double> each = Process(samples_[0], hypothesis(c, 0)).surprises();
      for (std::size_t j = 0; j < each.size(); ++j) {
        if (each[j] < least[j]) std::tie(least[j], rungs[j]) = std::pair(each[j], rung);
      }
    }
  }
  Groups groups(shares.size());
  for (std::uint32_t j = 0; j < outputs_; ++j) groups[rungs[j]].push_back(j);
  std::erase(groups, Buffer<std::uint32_t>());
  return groups;
}

Candidate Tuner::at(RBFKernel kernel, bool stretched, double width, double share) const {
  Candidate c{kernel, stretched, Buffer<double>(1 + inputs_)};
  c.logs[0] = exact_log(scale_free(kernel) ? reach_ : width);
  c.logs.resize(1 + inputs_ + groups_.size(), exact_log(share));
  return c;
}

Hypothesis Tuner::hypothesis(const Candidate& c, std::size_t group) const {
  Buffer<double> values(c.logs.size());
  dense<double>().exp(c.logs.data(), values.data(), values.size());
  const double share = values[1 + inputs_ + group];
  return {c.kernel,
          degree_of(c.kernel),
          values[0],
          {&values[1], &values[1 + inputs_]},
          search_->ridge.value_or(share * amplitude_of(c.kernel, values[0]) / slack_),
          search_->order};
}

Trial Tuner::trial_of(Candidate c) const {
  Trial trial{std::move(c)};
  for (const double log : std::span(trial.candidate.logs).subspan(1, inputs_)) {
    trial.surprise += stretch_precision * log * log / 2;
  }
  for (std::size_t k = 0; k < samples_.size(); ++k) {
    trial.processes.push_back(
        std::make_unique<Process>(samples_[k], hypothesis(trial.candidate, k % groups_.size())));
    for (const double each : trial.processes.back()->surprises()) trial.surprise += each;
  }
  if (std::isnan(trial.surprise)) trial.surprise = HUGE_VAL;
  return trial;
}

Quadratic Tuner::expand(const Trial& trial) const {
  const Candidate& c = trial.candidate;
  Quadratic total(c.logs.size());
  for (std::size_t j = 1; j <= inputs_; ++j) {
    total.gradient[j] = stretch_precision * c.logs[j];
    total.curvature[j][j] = stretch_precision;
  }
  for (std::size_t k = 0; k < samples_.size(); ++k) {
    const Quadratic q = trial.processes[k]->expand(c.stretched, search_->ridge.has_value());
    const std::size_t last = q.gradient.size() - 1;
    const auto place = [&](std::size_t a) {
      return a < last ? a : 1 + inputs_ + k % groups_.size();
    };
    for (std::size_t a = 0; a <= last; ++a) {
      total.gradient[place(a)] += q.gradient[a];
      for (std::size_t b = a; b <= last; ++b)
        total.curvature[place(a)][place(b)] += q.curvature[a][b];
    }
  }
  return total;
}

// The likelihood has a peak where all is signal and one where much is noise, so both are tried.
Trial Tuner::afresh(RBFKernel kernel, bool stretched) const {
  Trial trial = trial_of(at(kernel, stretched, reach_, 0.1));
  prefer(trial, trial_of(at(kernel, stretched, std::sqrt(reach_ * spacing_), 1e-3)));
  prefer(trial, trial_of(at(kernel, stretched, spacing_, 1e-7)));
  // Given scales may make an input that matters so short that only the last digits show it.
  if (search_->lengths_given) prefer(trial, trial_of(at(kernel, stretched, 2 * reach_, 1e-13)));
  return trial;
}

// Among few points, idle inputs can stand in for noise. The likelihood has no slope at so small
// a ridge, and a climb would never leave it.
void Tuner::admit_noise(Trial& trial) const {
  if (search_->ridge || trial.candidate.exact()) return;
  for (const double share : {1e-4, 1e-2}) {
    Candidate other = trial.candidate;
    for (double& log : std::span(other.logs).last(groups_.size()))
      log = std::max(log, exact_log(share));
    if (other.logs != trial.candidate.logs) prefer(trial, trial_of(std::move(other)));
  }
}

// Kernels agree on which inputs matter.
void Tuner::borrow(Trial& trial, const Candidate& lender) const {
  Candidate other = trial.candidate;
  std::copy_n(&lender.logs[1], inputs_, &other.logs[1]);
  prefer(trial, trial_of(other));
  if (scale_free(other.kernel) || scale_free(lender.kernel)) return;
  other.logs = lender.logs;
  prefer(trial, trial_of(other));
}

Trial Tuner::climbed(Trial trial) const {
  Candidate c = trial.candidate;
  if (c.exact()) return trial;
  Minimizer minimize{{}, {}, tolerance_ * static_cast<double>(outputs_), longest_climb};
  const auto bound = [&](std::size_t count, double low, double high) {
    minimize.low.insert(minimize.low.end(), count, low);
    minimize.high.insert(minimize.high.end(), count, high);
  };
  // A spline's width only rescales its ridge. Other units must reach their neighbours, and all
  // act alike once they are far wider than the data.
  scale_free(c.kernel) ? bound(1, c.logs[0], c.logs[0])
                       : bound(1, exact_log(spacing_ / 16), exact_log(1000 * reach_));
  const double stretch = c.stretched ? 5 * stretch_deviation : 0;
  bound(inputs_, -stretch, stretch);
  search_->ridge ? bound(1, c.logs.back(), c.logs.back())
                 : bound(groups_.size(), -60, exact_log(most_ridge_share));
  minimize(
      c.logs,
      [&](const Buffer<double>& logs) {
        c.logs = logs;
        return prefer(trial, trial_of(c));
      },
      [&] { return expand(trial); });
  return trial;
}

void Tuner::seek_detail(Trial& trial) const {
  const Buffer<double> lengths =
      hidden_detail(samples_[0].points().z, trial.processes[0]->blend().weights);
  if (lengths.empty()) return;
  const double width = 2 * reach_;
  Candidate c = at(trial.candidate.kernel, true, width, 0.1);
  for (std::size_t j = 0; j < inputs_; ++j) {
    if (lengths[j] > 0) c.logs[1 + j] = exact_log(lengths[j] / width);
  }
  prefer(trial, climbed(trial_of(std::move(c))));
}

// The error is the mean logarithm of the squared held-out error. The stretches were tuned on the
// held-out points too, which flatters it by two parts in n for each (Akaike). A fit without a
// ridge overshoots if it is wrong, so it must win by two standard errors, each 1.5 / sqrt(n) for
// normal misses.
Candidate Tuner::judged(Trial trial) const {
  Candidate c = std::move(trial.candidate);
  const auto n = static_cast<double>(size());
  c.surprise = trial.surprise;
  c.error = c.exact() ? 3 / std::sqrt(n) : c.stretched ? 2 * static_cast<double>(inputs_) / n : 0;
  for (const auto& process : trial.processes) {
    c.error += process->held_out_error() / static_cast<double>(parts() * outputs_);
  }
  return c;
}

// The median over the parts.
Buffer<double> Tuner::least_variance(const Candidate& c) const {
  std::vector found(outputs_, Buffer<double>(parts()));
  for (std::size_t k = 0; k < samples_.size(); ++k) {
    const std::vector<Gap> gaps = samples_[k].wide_gaps();
    if (gaps.empty()) continue;
    const std::size_t group = k % groups_.size();
    const Buffer<double> own = Process(samples_[k], hypothesis(c, group)).variances_for(gaps);
    for (std::size_t j = 0; j < own.size(); ++j)
      found[groups_[group][j]][k / groups_.size()] = own[j];
  }
  Buffer<double> least(outputs_);
  std::ranges::transform(found, least.begin(), median_of);
  return least;
}

Choice Tuner::choice_of(const Candidate& c) const {
  const Hypothesis h = hypothesis(c, 0);
  Choice choice{h.kernel, h.width, h.stretch, {h.ridge}, least_variance(c)};
  if (groups_.size() == 1) return choice;
  choice.ridge.resize(outputs_);
  for (std::size_t g = 0; g < groups_.size(); ++g) {
    for (const std::uint32_t j : groups_[g]) choice.ridge[j] = hypothesis(c, g).ridge;
  }
  return choice;
}

double Tuner::error_of(const Choice& choice) const {
  double error = 0;
  for (std::size_t k = 0; k < samples_.size(); ++k) {
    const double ridge = choice.ridge[choice.ridge.size() > 1 ? groups_[k % groups_.size()][0] : 0];
    const Process process(samples_[k], {choice.kernel, degree_of(choice.kernel), choice.width,
                                        choice.stretch, ridge, search_->order});
    error += process.held_out_error() / static_cast<double>(parts() * outputs_);
  }
  return error;
}

}  // namespace widrow::detail::rbf
