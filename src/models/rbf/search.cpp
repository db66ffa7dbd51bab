// Each kernel enters twice, with one scale for all inputs and with one for each. Marginal
// likelihood tunes each candidate, and held-out error chooses among them: the likelihood of a
// kernel that is wrong speaks only for the shortest distances. An evaluation is cubic in the
// points, so all compete on a small sample, and only the best go on to a large one.
#include "models/rbf/search.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "models/rbf/tiling.hpp"
#include "models/rbf/tuner.hpp"

namespace widrow::detail::rbf {
namespace {

// `python -m benchmarks.rbf_defaults` shows what these constants cost and gain.

/// The points of the second round. The first has a quarter as many, and so costs about as much.
constexpr std::size_t large_sample = 1200;
constexpr std::size_t least_small_sample = 96;
constexpr std::size_t few_neighbourhoods = 2;
constexpr std::size_t neighbours = 128;
constexpr std::size_t finalists = 3;
/// The least gain of a step in each round, in nats.
constexpr double rough_tolerance = 0.5;
constexpr double fine_tolerance = 0.1;
/// A difference in Candidate::error that more points seldom reverse: 1.65 times the miss.
constexpr double clear_lead = 1;
/// So few points that do not predict each other, as those of XOR do not, are no evidence of
/// noise. They are interpolated, unless smoothing beats the tail alone by this factor.
constexpr std::size_t few_points = 32;
constexpr double telling = 0.95;

class Contest {
 public:
  Contest(const Search& search, std::span<const Points> few, std::span<const Points> many)
      : search_(&search),
        small_(search, few, rough_tolerance),
        large_(small_, many, fine_tolerance) {
    enter_plain();
    if (may_stretch(small_)) enter_stretched(std::nullopt);
    final_round();
  }

  /// With `thinned`, the network will see more points than the samples hold.
  [[nodiscard]] Choice winner(bool thinned) const {
    if (search_->ridge || !better_memorised(thinned)) return large_.choice_of(field_[0]);
    const bool free = std::ranges::count(search_->kernels, RBFKernel::exponential) > 0;
    const double width = large_.spacing() / (large_.size() <= few_points ? 2 : 32);
    return large_.choice_of(
        large_.at(free ? RBFKernel::exponential : field_[0].kernel, false, width, 0));
  }

  /// Whether the winner's error is a third of the other's at most, on these samples.
  [[nodiscard]] bool clearly_beats(const Choice& other) const {
    return field_[0].error < large_.error_of(other) - exact_log(9);
  }

 private:
  [[nodiscard]] bool may_stretch(const Tuner& tuner) const {
    return !search_->lengths_given && tuner.inputs() > 1 && 3 * tuner.inputs() <= tuner.size();
  }

  void enter_plain() {
    for (const RBFKernel kernel : search_->kernels) {
      // A tail of many terms leaves too few points to judge it by.
      const double terms = Monomials::count(small_.inputs(), small_.degree_of(kernel));
      if (!plain_.empty() && terms > 1 && 2 * terms > static_cast<double>(small_.size())) continue;
      field_.push_back(plain_.emplace_back(small_.tuned(small_.afresh(kernel, false))));
      // The likelihood takes a sharp bend in a smooth curve for noise, so splines enter without any
      // too.
      if (scale_free(kernel) && !search_->ridge) {
        field_.push_back(small_.judged(small_.trial_of(small_.at(kernel, false, 1, 0))));
      }
    }
    rank(small_);
  }

  /// The first kernel finds the stretches, unless there is a `lender`.
  void enter_stretched(std::optional<Candidate> lender) {
    std::erase_if(field_, [](const Candidate& c) { return c.stretched; });
    for (Candidate c : plain_) {
      c.stretched = true;
      Trial trial = small_.trial_of(std::move(c));
      if (lender) small_.borrow(trial, *lender);
      field_.push_back(small_.tuned(std::move(trial)));
      if (!lender) lender = field_.back();
    }
    rank(small_);
  }

  /// More points may show inputs that matter, which fewer took for noise. One candidate finds the
  /// stretches for all, which a smooth kernel with a width of its own does best.
  [[nodiscard]] Candidate lead() {
    Candidate start = std::ranges::max(field_, {}, [](const Candidate& c) {
      return std::tuple(!c.exact(), !scale_free(c.kernel), c.kernel != RBFKernel::exponential,
                        c.stretched);
    });
    start.stretched = true;
    Trial trial = large_.trial_of(start);
    prefer(trial, large_.afresh(start.kernel, true));
    large_.admit_noise(trial);
    trial = large_.climbed(std::move(trial));
    large_.seek_detail(trial);
    Candidate leader = large_.judged(std::move(trial));
    // If it did find something new, the kernels were ranked without that.
    if (small_.judged(small_.trial_of(leader)).error < field_[0].error - clear_lead) {
      enter_stretched(leader);
    }
    return leader;
  }

  void final_round() {
    std::vector<Candidate> best;
    if (may_stretch(large_)) best.push_back(lead());
    const bool led = !best.empty();
    for (const Candidate& c : field_) {
      if (best.size() == finalists) break;
      // The smoothest kernel gains most from more points, so the runner-up is kept if it is that.
      const bool rising = c.kernel == RBFKernel::gaussian && &c == field_.data() + 1;
      if (c.error > field_[0].error + clear_lead && !rising) break;
      if (led && c.stretched && c.kernel == best[0].kernel) continue;
      Trial trial = large_.trial_of(c);
      if (led && c.stretched) {
        large_.borrow(trial, best[0]);
      } else if (!c.exact()) {
        prefer(trial, large_.afresh(c.kernel, false));
      }
      best.push_back(large_.tuned(std::move(trial)));
    }
    field_ = std::move(best);
    rank(large_);
  }

  /// On noisy data the held-out errors differ by less than their chance, about 0.5 / sqrt(n) for
  /// the same points, and the likelihood tells more. So it may add that much, which it has at 3
  /// nats: odds of 20. A spline's is of other contrasts and cannot be compared, so it gets half.
  void rank(const Tuner& tuner) {
    const auto surprise = [&](const Candidate& c) {
      if (scale_free(c.kernel)) return std::numeric_limits<double>::max();
      return std::min(c.surprise + static_cast<double>(c.stretched ? tuner.inputs() - 1 : 0),
                      std::numeric_limits<double>::max());
    };
    const double least = surprise(std::ranges::min(field_, {}, surprise));
    const double chance = gapped_ ? 0 : 0.5 / std::sqrt(static_cast<double>(tuner.size()));
    std::ranges::stable_sort(field_, {}, [&](const Candidate& c) {
      const double doubt = scale_free(c.kernel) ? 0.5 : std::min((surprise(c) - least) / 3, 1.0);
      return c.error + chance * doubt;
    });
  }

  /// Points that do not predict each other are noise, or detail finer than their spacing, and the
  /// likelihood cannot tell which. Narrow units keep such points, and give the tail elsewhere.
  [[nodiscard]] bool better_memorised(bool thinned) const {
    const Candidate& best = field_[0];
    const RBFKernel kernel = search_->kernels[0];
    const bool detail = large_.size() <= few_points || large_.first_sample().alternates();
    if (!detail && (!search_->classifier || scale_free(kernel))) return false;
    Trial tail = large_.trial_of(large_.at(kernel, false, large_.reach(), most_ridge_share));
    // A classifier that found nothing would answer by the sign of its rounding. A width and a ridge
    // must earn a nat each (Akaike), but less than that may tell once all the points are in.
    if (!detail && best.surprise < tail.surprise - (thinned ? 0.1 : 2)) return false;
    return best.error >= large_.judged(std::move(tail)).error + exact_log(telling);
  }

  const Search* search_;
  Tuner small_;
  Tuner large_;
  /// The likelihood says nothing of wide gaps, so it then has no part in the ranking.
  bool gapped_ = !large_.first_sample().wide_gaps().empty();
  std::vector<Candidate> plain_;  ///< Each kernel with one scale, on the small sample.
  std::vector<Candidate> field_;
};

/// On neighbourhoods from the densest places to the sparsest.
Contest compete_locally(const Search& search, const Points& points) {
  const Tiling tiling(points.z, neighbours / 2);
  Buffer<std::uint32_t> cells = numbers(tiling.size());
  std::ranges::stable_sort(cells, {}, [&](std::size_t k) { return tiling.diameters()[k]; });
  std::vector<Points> parts;
  for (const double quantile : {0.5, 1.0, 0.1, 0.3, 0.7, 0.9, 0.99, 0.997}) {
    const auto at = static_cast<std::size_t>(quantile * static_cast<double>(cells.size() - 1));
    parts.push_back(points.subset(tiling.around(tiling.box(cells[at]), neighbours, true).points));
  }
  return {search, {parts.data(), few_neighbourhoods}, parts};
}

}  // namespace

Choice Search::operator()(const Points& points) const {
  const bool thinned = points.size() > large_sample;
  const Points many = thinned ? points.sample(large_sample) : points.sorted();
  const Points few = many.sample(std::max(least_small_sample, many.size() / 4));
  Choice choice = Contest(*this, {&few, 1}, {&many, 1}).winner(thinned);
  if (!thinned || points.z.columns() > few_inputs) return choice;
  // Thinning may have turned detail into noise.
  const Contest local = compete_locally(*this, points);
  return local.clearly_beats(choice) ? local.winner(true) : choice;
}

Choice Search::for_patches(const Points& points) const {
  return compete_locally(*this, points).winner(true);
}

// The derivatives are central differences, in the logarithm of the width and in half that of the
// ridge's share.
Choice WidthOnCenters::operator()(const Points& points, const Matrix<double>& centers) const {
  Points sample = points.sample(std::max<std::size_t>(6 * centers.rows(), 4096));
  sample.even_out_targets();
  const auto system = regression(sample, centers, kernel, *monomials, false);
  double extent = std::max(extent_of(points.z), extent_of(centers));
  if (extent == 0) extent = 1;
  double spacing = spacing_of(centers);
  if (spacing == 0) spacing = extent;
  Choice choice{kernel, 0, {}, {0}};
  const auto move_to = [&](double w, double r) {
    const double next = width.value_or(spacing * exact_exp(w));
    if (next != choice.width) system->set_widths(profile, choice.width = next);
    choice.ridge[0] = ridge ? *ridge : system->ridge_unit() * exact_exp(2 * r);
  };
  const auto error_at = [&](double w, double r) {
    move_to(w, r);
    return exact_log(std::clamp(system->expected_error(choice.ridge[0]),
                                std::numeric_limits<double>::min(),
                                std::numeric_limits<double>::max()));
  };
  // Narrower units leave gaps between the centres, and wider ones all act alike, as polynomials.
  Minimizer minimize{.low = {exact_log(0.25), exact_log(system->least_stable_share()) / 2},
                     .high = {exact_log(4 * extent / spacing), exact_log(most_ridge_share) / 2},
                     .tolerance = 0.002,
                     .most_steps = 6};
  if (width) minimize.low[0] = minimize.high[0] = 0;
  if (ridge) minimize.low[1] = minimize.high[1] = 0;
  Buffer<double> best;
  double least = HUGE_VAL;
  const auto attempt = [&](const Buffer<double>& x) {
    const double error = error_at(x[0], x[1]);
    const double gain = least - error;
    if (gain > 0) std::tie(best, least) = std::pair(x, error);
    return gain;
  };
  for (const double w : {-0.7, 0.3, 1.3}) {
    for (const double r : {-2.0, -7.0, -12.0}) attempt({w, r});
  }
  minimize(best, attempt, [&] {
    constexpr std::array steps{0.15, 0.4};
    // A singular neighbour counts as merely worse.
    const auto rise = [&](double w, double r) {
      return std::min(error_at(best[0] + w * steps[0], best[1] + r * steps[1]) - least, 4.0);
    };
    const std::array<double, 5> near{rise(0, -1), rise(0, 1), rise(-1, 0), rise(1, 0), rise(1, 1)};
    Quadratic q(2);
    for (std::size_t k = 0; k < 2; ++k) {
      const double before = near.at(2 - 2 * k);
      const double after = near.at(3 - 2 * k);
      q.gradient[k] = (after - before) / (2 * steps.at(k));
      q.curvature[k][k] = std::max(before + after, 0.0) / (steps.at(k) * steps.at(k));
    }
    const double most = std::sqrt(q.curvature[0][0] * q.curvature[1][1]);
    q.curvature[0][1] =
        std::clamp((near[4] - near[3] - near[1]) / (steps[0] * steps[1]), -most, most);
    return q;
  });
  move_to(best[0], best[1]);
  return choice;
}

}  // namespace widrow::detail::rbf
