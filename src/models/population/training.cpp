// One call's training of a population. It goes in rounds: all epochs at once, unless a callback
// or a record of responses needs the members to meet.
#include <cmath>

#include "models/mlp/trainer.hpp"
#include "models/population/population.hpp"
#include "platform/pace.hpp"

namespace widrow::detail {
namespace {

/// `body(k)` for each of so many members. Large populations take long over the simplest pass.
template <class Body>
void for_members(std::size_t size, const Body& body) {
  paced(size, 256, body);
}

/// The weights and biases that the options give, under the names of a network's arrays.
Results given_layers(const PopulationOptions& options) {
  const std::size_t depth = options.weights.size();
  if (!options.biases.empty() && options.biases.size() != depth)
    refuse("there are ", depth, " layers of weights, but ", options.biases.size(), " biases");
  Results layers;
  for (std::size_t l = 0; l < depth; ++l) {
    const auto& rows = options.weights[l];
    Array weights = Array::of<double>({rows.size(), rows.empty() ? 0 : rows[0].size()});
    double* next = weights.values<double>().data();
    for (const std::vector<double>& row : rows) {
      if (row.size() != rows[0].size()) refuse("the rows of weights[", l, "] differ in length");
      next = std::ranges::copy(row, next).out;
    }
    layers.add(message("weights.", l), std::move(weights));
    layers.add(
        message("biases.", l),
        Array(options.biases.empty() ? std::vector<double>(rows.size()) : options.biases[l]));
  }
  return layers;
}

template <class T>
void give_layers(Mlp<T>& net, const Results& layers, const PopulationOptions& options) try {
  if (net.options.scale) refuse("they are taken as they are, which needs scale=False");
  if (net.options.init_range != options.network.init_range) refuse("init_range would do nothing");
  if (net.layout.layers().size() != options.weights.size()) {
    refuse("they have ", options.weights.size(), " layers, and hidden asks for ",
           net.layout.layers().size());
  }
  for (std::size_t l = 0; l < options.weights.size(); ++l) {
    net.set_weights(l, layers.at(message("weights.", l)));
    net.set_biases(l, layers.at(message("biases.", l)));
  }
} catch (const Error& error) {
  if (error.failure() != Failure::invalid_argument) throw;
  refuse("a member cannot start from the network's weights: ", error.what(),
         ". For random weights, give a network that has none");
}

template <class T>
void train_alone(Runner<T>& runner, std::size_t epochs, const TrainingCall& request) {
  Mlp<T>& net = *runner.net;
  const auto round_over = [&](const Progress& /*progress*/) {
    return --runner.left == 0 || --epochs == 0;
  };
  try {
    run_training<T>(net, *runner.set, nullptr, {request.epochs, round_over, true, true});
  } catch (const Error& error) {
    if (error.failure() != Failure::diverged) throw;
    runner.diverged = true;
  }
  if (net.report.stop == Stop::callback) {
    net.report.stop = Stop::budget;
  } else {
    runner.left = 0;
  }
}

/// Members that run the same instructions form teams, and a task takes a share of one team.
template <class T>
void train_round(std::span<Runner<T>> runners, std::size_t epochs, const TrainingCall& request) {
  const std::size_t rows = runners[0].set->examples.rows;
  std::vector<std::vector<Runner<T>*>> teams;
  std::vector<Runner<T>*> loners;
  double work = 0;
  for_members(runners.size(), [&](std::size_t k) {
    Runner<T>& runner = runners[k];
    if (runner.left == 0) return;
    work += runner.net->row_work() * static_cast<double>(rows) *
            static_cast<double>(std::min(epochs, runner.left));
    if (!fits_a_lane(*runner.net, runner.set->examples)) return loners.push_back(&runner);
    const auto team = std::ranges::find_if(
        teams, [&](const auto& t) { return can_share_lanes(*t[0]->net, *runner.net); });
    (team != teams.end() ? *team : teams.emplace_back()).push_back(&runner);
  });
  std::vector<std::span<Runner<T>* const>> shares;
  for (std::span<Runner<T>* const> team : teams) {
    // Large shares keep lanes filled as members stop; small ones at the end even out the threads.
    const std::size_t parts = thread_count() > 1 ? 2 * thread_count() : 1;
    for (; !team.empty(); team = team.subspan(shares.back().size())) {
      const std::size_t size = round_up((team.size() + parts - 1) / parts, lane_count<T>());
      shares.push_back(team.first(std::min(size, team.size())));
    }
  }
  parallel_for(shares.size() + loners.size(), work, [&](std::size_t task) {
    if (task < shares.size()) return train_in_lanes(shares[task], epochs, request);
    train_alone(*loners[task - shares.size()], epochs, request);
  });
}

}  // namespace

template <class T>
void PopulationImpl<T>::expect_room(const Examples<T>& examples, const TrainingCall& request,
                                    std::size_t probes, std::size_t every) const {
  constexpr double until_interrupted = 1e9;  // what such a budget of epochs is meant to say
  double values = 0;
  double errors = 0;
  double records = 0;
  for_members(members_.size(), [&](std::size_t k) {
    const Mlp<T>& net = members_[k].net();
    if (!fitted)
      values +=
          static_cast<double>(Mlp<T>::storage(net.options, examples.inputs, examples.outputs));
    const StoppingRule rule = net.stopping(examples.rows);
    const bool may_stop = request.watched || (!request.epochs && (rule.tol || rule.patience));
    const auto epochs =
        static_cast<double>(may_stop ? 0 : request.epochs.value_or(rule.max_epochs));
    errors += epochs < until_interrupted ? epochs : 0;
    records += 1 + std::ceil(epochs / static_cast<double>(every));
  });
  const double networks = values * sizeof(T);
  const double responses = records * static_cast<double>(probes * examples.outputs * sizeof(T));
  const double curves = errors * sizeof(double);
  require_memory(networks + responses + curves,
                 message("a population of ", members_.size(),
                         probes > 0 ? ", with its errors and responses," : ", with its errors,"),
                 responses > networks + curves ? "raise record_every, or give fewer probes"
                 : curves > networks           ? "train for fewer epochs a call"
                                               : "train it in parts, each with its first_index");
}

template <class T>
void PopulationImpl<T>::choose_recipes(std::span<const Runner<T>> runners,
                                       const TrainingCall& request) {
  if (role_of(options_) == MLPRole::paper) return;
  for (const Runner<T>& runner : runners) runner.set->size();
  parallel_for(runners.size(), fitted ? 0 : parallel_from, [&](std::size_t k) {
    TrainingSet<T> own = *runners[k].set;  // it keeps what it works out, so threads cannot share it
    members_[k].adaptive().prepare(own, request, false);
  });
}

template <class T>
void PopulationImpl<T>::start_members(std::span<const Runner<T>> runners) {
  constexpr double drawing_work = 40;
  const Examples<T>& examples = runners[0].set->examples;
  const std::size_t values =
      runners.size() * Mlp<T>::storage(runners[0].net->options, examples.inputs, examples.outputs);
  parallel_ranges(runners.size(), 16, drawing_work * static_cast<double>(values),
                  [&](std::size_t k, std::size_t end) {
                    for (; k < end; ++k) runners[k].net->start(runners[k].set->examples);
                  });
  const Results layers = given_layers(options_);
  if (options_.weights.empty()) return;
  paced(runners.size(), values / runners.size(),
        [&](std::size_t k) { give_layers(*runners[k].net, layers, options_); });
}

template <class T>
void PopulationImpl<T>::record_responses(const T* probes, std::span<const Runner<T>> learners) {
  const std::size_t frame = shape_of(response(), {probes_}).size();
  // The records of a run of unknown length grow in steps, each too small to be checked by itself.
  double growth = 0;
  for (std::size_t k = 0; k < learners.size(); ++k) {
    const Buffer<T>& responses = members_[k].responses;
    if (learners[k].left > 0 && responses.size() + frame > responses.capacity())
      growth += static_cast<double>(responses.size() * sizeof(T));
  }
  require_memory(growth, "recording more responses", "raise record_every, or give fewer probes");
  parallel_ranges(members_.size(), 64, row_work() * static_cast<double>(probes_),
                  [&](std::size_t begin, std::size_t end) {
                    for (std::size_t k = begin; k < end; ++k) {
                      if (!learners.empty() && learners[k].left == 0) continue;
                      Buffer<T>& responses = members_[k].responses;
                      responses.resize(responses.size() + frame);
                      const Mlp<T>& net = members_[k].net();
                      T* y = &responses[responses.size() - frame];
                      needs_scores(response()) ? net.score_rows(probes, y, probes_)
                                               : net.predict_rows(probes, y, probes_);
                      if (classifies()) give(response(), net, y, probes_, y);
                    }
                  });
}

/// The population's own report: the longest run, the least happy ending, the mean last error.
template <class T>
void PopulationImpl<T>::summarise() {
  report.stop = Stop::goal;
  double sum = 0;
  for (const Member& member : members_) {
    const Report& own = member.net().report;
    report.stop = std::max(report.stop, own.stop);
    report.epochs = std::max(report.epochs, own.epochs);
    sum += own.errors.empty() ? 0 : own.errors.back();
  }
  if (report.epochs > 0) report.errors = {sum / static_cast<double>(members_.size())};
}

template <class T>
void PopulationImpl<T>::conclude(bool aimed, FunctionRef<std::string(std::size_t)> advice) {
  summarise();
  const auto missed = [&](const Member& m) {
    const MLPOptions& options = m.net().options;
    return aimed && options.tol && options.max_epochs != 0 && m.net().report.stop == Stop::budget &&
           !m.diverged;
  };
  if (const auto first = std::ranges::find_if(members_, missed); first != members_.end()) {
    report.warnings.push_back(
        message(std::ranges::count_if(members_, missed), " of ", members_.size(),
                " members did not reach tol in max_epochs, member ", first - members_.begin(),
                " among them. ", advice(first - members_.begin())));
  }
  if (const auto first = std::ranges::find_if(members_, &Member::diverged);
      first != members_.end()) {
    fail(Failure::diverged, std::ranges::count_if(members_, &Member::diverged), " of ",
         members_.size(), " members diverged, member ", first - members_.begin(),
         " among them. They keep their last good "
         "weights, and the others finished. Lower learning_rate, or scale the data");
  }
}

template <class T>
void PopulationImpl<T>::train(const Inputs& data, const TrainingCall& request) {
  if (!fitted) {
    const std::size_t size = population_size(options_);
    const MemberOptions options(options_, report.seed);
    reserve(size);
    for_members(size, [&](std::size_t /*k*/) { add_member(options); });
  }
  Scratch scratch;
  std::vector<TrainingSet<T>> sets = read_sets(data, read_targets(data, scratch), scratch);
  std::vector<ClassWeights> class_weights = weigh_classes(sets, data, scratch);
  const Examples<T>& examples = sets[0].examples;
  const View& probe_rows = data.find("probes");
  if (probe_rows) expect_width(probe_rows, "probes", examples.inputs, kind);
  const T* probes = probe_rows ? values_as<T>(probe_rows, "probes", scratch) : nullptr;
  const View& interval = data.find("record_every");
  const double every = !interval ? 1 : interval.shape().size() == 1 ? element(interval, 0) : 0;
  if (!(every >= 1 && every < 0x1p53 && every == std::floor(every)))
    refuse("record_every must be a whole number of at least 1");

  std::vector<Runner<T>> runners;
  runners.reserve(members_.size());
  for_members(members_.size(), [&](std::size_t k) {
    Mlp<T>& net = members_[k].net();
    runners.push_back({&net, &sets[k % sets.size()]});
    runners[k].set->expect_reachable(net.options.output, "y");
    expect_split(net.options, examples.rows);
  });
  if (!fitted) choose_recipes(runners, request);
  expect_room(examples, request, probe_rows ? probe_rows.rows() : 0,
              static_cast<std::size_t>(every));
  if (fitted) choose_recipes(runners, request);
  for_members(runners.size(), [&](std::size_t k) {
    Mlp<T>& net = *runners[k].net;
    if (!class_weights.empty()) members_[k].class_weights = std::move(class_weights[k]);
    net.consult(*runners[k].set);
    runners[k].left = Epochs::begin(net.report, request, net.stopping(examples.rows));
  });
  if (!fitted) start_members(runners);
  inputs = examples.inputs;
  fitted = true;
  probes_ = probes != nullptr ? probe_rows.rows() : 0;
  record_every_ = static_cast<std::size_t>(every);
  for (Member& member : members_) member.responses.clear();
  if (probes != nullptr) record_responses(probes, {});

  const std::size_t round = request.watched ? 1 : probes != nullptr ? record_every_ : SIZE_MAX;
  const auto learning = [&] {
    return std::ranges::any_of(runners, [](const auto& r) { return r.left > 0; });
  };
  std::vector<Runner<T>> at_last_record;
  if (probes != nullptr) at_last_record = runners;
  for (std::size_t done = round; learning(); done += round) {
    train_round<T>(runners, round, request);
    summarise();
    if (request.watched &&
        request.on_epoch({report.epochs, report.errors.empty() ? 0 : report.errors.back()})) {
      for (Runner<T>& runner : runners) {
        if (std::exchange(runner.left, 0) > 0) runner.net->report.stop = Stop::callback;
      }
    }
    if (probes != nullptr && (done % record_every_ == 0 || !learning())) {
      record_responses(probes, std::exchange(at_last_record, runners));
    }
    if (learning()) Pace::step();
  }
  for (std::size_t k = 0; k < members_.size(); ++k) members_[k].diverged = runners[k].diverged;
  conclude(!request.epochs,
           [&](std::size_t k) { return members_[k].net().advice(runners[k].set->examples); });
}

template void PopulationImpl<float>::train(const Inputs&, const TrainingCall&);
template void PopulationImpl<double>::train(const Inputs&, const TrainingCall&);
template void PopulationImpl<float>::conclude(bool, FunctionRef<std::string(std::size_t)>);
template void PopulationImpl<double>::conclude(bool, FunctionRef<std::string(std::size_t)>);

}  // namespace widrow::detail
