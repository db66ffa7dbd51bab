#include "models/boltzmann/plan.hpp"

#include "platform/threads.hpp"

namespace widrow::detail {
namespace {

/// Full rows that overflow the second-level cache come in bands of this size, which several
/// replicas then use in turn.
constexpr std::size_t band_bytes = 120'000;

}  // namespace

// The costs are in cycles for one unit of one vector. Most vectors of replicas have a flip to pass
// on.
Plan::Plan(const Problem& problem, std::size_t items, std::size_t replicas, double sweeps,
           double flips)
    : width(problem.width), lanes(1), items_(items), grain_(1) {
  const std::size_t bytes = kernels::use<kernels::Boltzmann>().vector_bytes;
  const auto n = static_cast<double>(problem.units());
  const double degree = problem.mean_degree();
  const double row = problem.graph().rows != nullptr
                         ? 1.2 * n * static_cast<double>(width) / static_cast<double>(bytes)
                         : 2 * degree;
  double best = std::numeric_limits<double>::infinity();
  const auto consider = [&](std::size_t field, std::size_t count, double cycles) {
    const std::size_t grain = std::max<std::size_t>(1, count / replicas);
    const std::size_t tasks = (items + grain - 1) / grain;
    const std::size_t vectors = (std::min(grain, items) * replicas + count - 1) / count;
    const double task = 10 * cycles * n * (sweeps + 2) * static_cast<double>(vectors);
    const double work = task * static_cast<double>(tasks);
    const std::size_t threads = work < parallel_from ? 1 : thread_count();
    const std::size_t rounds = (tasks + threads - 1) / threads;
    if (task * static_cast<double>(rounds) >= best) return;
    best = task * static_cast<double>(rounds);
    width = field;
    lanes = count;
    grain_ = grain;
    work_ = work;
  };
  consider(width, 1, 1.5 + flips * (40 + row) + 100 / n);
  // A vector of narrower fields has more replicas to draw for. But where flips have few costs,
  // fields of 1 and 2 bytes draw without a logarithm, and those of 4 never pay. Measured on
  // lattices, a vector of 64 bytes takes 1.6 times as long as one of 32, in sweeps of a single
  // replica.
  const bool leveled = problem.has_levels() && problem.reach >> problem.parity_shift <= 16;
  for (std::size_t field = problem.width; field <= (leveled ? 2 : 4); field *= 2) {
    const double drawing = (leveled ? 20 : 76) / static_cast<double>(field);
    consider(field, bytes / field, (17 + drawing) * (bytes > 32 ? 1.6 : 1) + degree);
  }
  const std::size_t row_bytes = problem.graph().stride * problem.width;
  if (lanes == 1 && problem.units() * row_bytes > 2 * band_bytes) {
    band = 1 + band_bytes / row_bytes;
    grain_ = std::clamp<std::size_t>(items / thread_count(), 1, (15 + replicas) / replicas);
  }
  require_memory(
      n * static_cast<double>(round_up(grain_ * replicas, lanes) * (2 * width + 2) + 128) *
          static_cast<double>(std::min(thread_count(), (items + grain_ - 1) / grain_)),
      "sweeping these replicas", "use fewer temperatures or threads");
}

void Plan::run(FunctionRef<void(std::size_t, std::size_t)> body) const {
  parallel_ranges(items_, grain_, work_, body);
}

}  // namespace widrow::detail
