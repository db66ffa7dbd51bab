#include "models/solver/search.hpp"

#include "models/solver/exchange.hpp"
#include "models/solver/population.hpp"
#include "models/solver/recombination.hpp"
#include "models/solver/tabu.hpp"

namespace widrow::detail {
namespace {

constexpr double never = std::numeric_limits<double>::infinity();
// The sizes and shares here and in the methods were chosen on benchmarks/solve.py.
constexpr std::size_t batch = 8;
constexpr std::size_t most_bred = 32;
constexpr std::size_t most_elite = 8;
constexpr double least_breeding = 1.0 / 8;
constexpr double most_breeding = 16;

/// A way to fill a population, and how it has done.
struct Method {
  /// Takes about so much work.
  std::function<Candidates(double)> populate;
  double least_work;
  /// The work that recombination may take, as a multiple of that which filled the population.
  double breeding;

  /// With the recombination of its populations.
  double spent = 0;
  /// Its best energy, and what it had spent on reaching that.
  std::pair<double, double> record{never, never};
  /// What recombination has not used yet, or has overdrawn.
  double credit = 0;
  /// The best energy of its last population, after recombination.
  double last = never;
};

class Search {
 public:
  Search(const Annealer& annealer, Candidates given, Rounds& rounds, Stream stream,
         const Deadline& deadline)
      : annealer_(&annealer),
        annealing_(annealer),
        rounds_(&rounds),
        stream_(stream),
        elite_(std::move(given)) {
    keep_best(elite_, most_elite);
    const Couplings& couplings = annealer.couplings();
    if (auto found = Constraints::find(couplings)) {
      const auto exchanger = std::make_shared<Exchanger>(std::move(*found), deadline);
      add_single_runs(exchanger->least_work(),
                      [exchanger](double work, Task& task) { return exchanger->run(work, task); });
    }
    methods_.push_back(
        {[this](double work) { return annealing_.run(work, most_bred, *rounds_, stream_); },
         annealing_.least_work(), 1});
    // Of two units, both could be forbidden at once.
    if (couplings.units() > 2) {
      add_single_runs(least_tabu_work(couplings), [&couplings](double work, Task& task) {
        return tabu_search(couplings, work, task);
      });
    }
  }

  void generation() {
    Method& method = next_method();
    const double before = rounds_->work();
    const double work = next_work(method);
    Candidates population = method.populate(work);
    keep_best(population, population.size());
    const double fresh = best_of(population).energy;
    const double seeded = rounds_->work() - before;
    // Recombination gets more of the work while it beats a longer run without it, and less if not.
    if (method.last != never && method.last != fresh)
      method.breeding = std::clamp(method.breeding * (method.last < fresh ? 2 : 0.5),
                                   least_breeding, most_breeding);
    method.credit += method.breeding * seeded;
    sweeps_ = 32 + static_cast<std::size_t>(work / annealer_->sweep_work() / 64);
    breed(population, population.size(), method.credit);
    method.last = best_of(population).energy;
    join_elite(std::move(population), (rounds_->work() - before) / 8);
    method.spent += rounds_->work() - before;
    if (method.last < method.record.first) method.record = {method.last, method.spent};
  }

 private:
  /// A method whose population is a batch of independent runs, each `run(work, task)`.
  void add_single_runs(double least_work, const std::function<Signs(double, Task&)>& run) {
    const auto populate = [this, run](double work) {
      return rounds_->run(batch, work / batch, [&](std::size_t /*k*/, Task& task) {
        return Candidates{annealer_->measured(run(work / batch, task))};
      });
    };
    methods_.push_back({populate, batch * least_work, least_breeding});
  }

  /// Each generation takes half of all that its method has spent, so runs grow ever longer, and
  /// the one that a time limit cuts off is never most of the work.
  static double next_work(const Method& method) {
    const double work = method.spent / 2 / (1 + method.breeding);
    return std::max(method.least_work, work);
  }

  /// The method with the best record gets 16 times the work of each other one. Until there is a
  /// record, that is the first.
  Method& next_method() {
    const Method* leader = &*std::ranges::min_element(methods_, {}, &Method::record);
    return *std::ranges::min_element(methods_, {}, [&](const Method& method) {
      const double next = next_work(method);
      return (method.spent + next) * (&method == leader ? 1 : 16);
    });
  }

  /// Each of the first `count` members in turn has a child with random others, and gives way to it
  /// if it is better than all its parents. It goes on while the credit covers a quarter of a batch.
  /// A whole turn without such a child ends it, and forfeits the rest.
  void breed(Candidates& members, std::size_t count, double& credit) {
    for (std::size_t turn = 0, failures = 0; 4 * credit >= batch * child_work_; turn += batch) {
      std::array<std::vector<const Candidate*>, batch> parents;
      std::array<double, batch> to_beat{};
      for (std::size_t k = 0; k < batch; ++k) {
        parents[k] = parents_for(members, (turn + k) % count);
        to_beat[k] = parents[k][0]->energy;
      }
      const double before = rounds_->work();
      Candidates children = rounds_->run(batch, child_work_, [&](std::size_t k, Task& task) {
        return Candidates{
            annealer_->measured(recombine(annealer_->couplings(), parents[k], sweeps_, task))};
      });
      child_work_ = (rounds_->work() - before) / batch;
      credit -= rounds_->work() - before;
      for (std::size_t k = 0; k < batch; ++k) {
        Candidate& member = members[(turn + k) % count];
        ++failures;
        if (children[k].energy >= std::min(to_beat[k], member.energy)) continue;
        member = std::move(children[k]);
        failures = 0;
      }
      if (failures >= count) credit = std::min(credit, 0.0);
    }
  }

  /// One member and three to eight others, with the best first.
  std::vector<const Candidate*> parents_for(const Candidates& members, std::size_t own) {
    const std::size_t count = std::min<std::size_t>(members.size(), 4 + stream_.below(6));
    std::vector parents{&members[own]};
    while (parents.size() < count) {
      const Candidate* other = &members[stream_.below(static_cast<std::uint32_t>(members.size()))];
      if (std::ranges::count(parents, other) == 0) parents.push_back(other);
    }
    std::ranges::stable_sort(parents, {}, &Candidate::energy);
    return parents;
  }

  /// The elite never breed back into a population, which would then only copy them.
  void join_elite(Candidates population, double allowance) {
    keep_best(population, batch / 2);
    const std::size_t count = elite_.size();
    elite_.insert(elite_.end(), population.begin(), population.end());
    elite_credit_ += allowance;
    if (count > 0) breed(elite_, count, elite_credit_);
    elite_.resize(count + 1);
    keep_best(elite_, most_elite);
  }

  const Annealer* annealer_;
  PopulationAnnealing annealing_;
  Rounds* rounds_;
  Stream stream_;
  std::vector<Method> methods_;
  /// The best of earlier populations.
  Candidates elite_;
  double elite_credit_ = 0;
  /// For annealing within a recombination.
  std::size_t sweeps_ = 0;
  /// Of the latest recombinations; before any, a guess.
  double child_work_ = 40 * elements_in(annealer_->couplings());
};

}  // namespace

void search(const Annealer& annealer, Candidates given, Rounds& rounds, Stream stream,
            const Deadline& deadline) {
  for (Search state(annealer, std::move(given), rounds, stream, deadline);;) state.generation();
}

}  // namespace widrow::detail
