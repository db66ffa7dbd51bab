// Each typed C++ class, used as its header says. The conformance runner covers the calls by name.
#include <widrow/widrow.hpp>

#include <algorithm>
#include <cmath>
#include <limits>

#include "check.hpp"

using namespace widrow;
using Numbers = std::vector<double>;

namespace {

constexpr std::array<double, 8> corner_values{0, 0, 0, 1, 1, 0, 1, 1};
const View corners(corner_values, {4, 2});
const Numbers either{0, 1, 1, 1};
const Numbers exclusive{0, 1, 1, 0};
const Numbers labels{7, 3, 3, 7};

bool near(const Array& found, const Numbers& expected, double tolerance = 1e-9) {
  return std::ranges::equal(found.to_vector(), expected,
                            [=](double a, double b) { return std::abs(a - b) <= tolerance; });
}

template <class Typed>
Typed reloaded(const Typed& model) {
  return Typed(Model::from_bytes(model.to_bytes()));
}

}  // namespace

TEST(models_are_values) {
  Perceptron first({.random_state = 1});
  first.fit(corners, either);
  const Perceptron copy = first;
  first.fit(corners, Numbers{0, 0, 0, 1});
  const Perceptron moved = std::move(first);
  CHECK(near(copy.predict(corners), either) && near(moved.predict(corners), {0, 0, 0, 1}));
  CHECK(near(reloaded(copy).weights(), copy.weights().to_vector(), 0));
  CHECK_FAILS(invalid_argument, MLP(Model(copy)));
  CHECK_FAILS(invalid_argument, Perceptron({.learning_rate = -1.0}));
  CHECK_FAILS(invalid_argument, View(either, {3, 2}));
}

TEST(compressed_rows) {
  const Numbers values{1, 2, 1, 4};
  const std::vector<std::int32_t> indices{39, 0, 39, 7};
  const std::vector<std::size_t> starts{0, 3, 3, 4};
  const View x = View::compressed(values, indices, starts, 40);
  LinearAssociator model({.rule = AssociatorRule::hebb});
  model.fit(x, Numbers{1, 5, 2});
  Numbers y(3);
  model.predict(x, std::span(y));
  CHECK(near(model.predict(x), {8, 0, 32}) && y == model.predict(x).to_vector());
  CHECK_FAILS(invalid_argument, View::compressed(values, indices, starts, 39));
  CHECK_FAILS(invalid_argument, View::compressed(values, values, starts, 40));
  CHECK_FAILS(invalid_argument, AutoAssociator().fit(x));

  Population voters({.size = 2, .random_state = 1, .classifier = MLPClassifierOptions{}});
  voters.partial_fit(x, Numbers{3, 7, 7});
  CHECK(voters.predict_proba(x).size() == 12 && voters.hidden_activations(x).size() == 1);
  CHECK(near(MLPClassifier(voters.member(1)).classes(), {3, 7}));
}

TEST(perceptrons) {
  const auto given = Perceptron::from_weights(View(Numbers{1, -2}, {1, 2}), Numbers{0.5});
  CHECK(near(given.decision_function(corners), {0.5, -1.5, 1.5, -0.5}));
  PerceptronClassifier classifier({.random_state = 1});
  classifier.fit(corners, Numbers{7, 3, 3, 3});
  CHECK(near(reloaded(classifier).predict(corners), {7, 3, 3, 3}));
}

TEST(associators) {
  const Numbers f{1, 0, 0.6, 0.8};
  const Numbers g{1, 2, 3, 4};
  LinearAssociator batch({.rule = AssociatorRule::batch, .learning_rate = 0.5});
  batch.partial_fit(View(f, {2, 2}), View(g, {2, 2}), 3);
  CHECK(near(reloaded(batch).weights(), {1.496, 1.968, 2.488, 2.464}));
  CHECK(near(batch.weights_at(1), {1.4, 1.2, 2.2, 1.6}));

  AutoAssociator memory;
  memory.fit(View(Numbers{1, 1}, {1, 2}));
  CHECK(near(reloaded(memory).recall(View(Numbers{2, 0}, {1, 2})), {1, 1}));
  CHECK(near(memory.weights(), {0.5, 0.5, 0.5, 0.5}));
}

TEST(multilayer_networks) {
  MLP net({.hidden = {8}, .random_state = 1});
  net.fit(corners, exclusive);
  CHECK(net.report().stop == Stop::goal && near(net.predict(corners), exclusive, 0.1));
  CHECK(net.hidden_activations(corners).at(0).shape() == Shape{4, 8});
  const MLP twin =
      MLP::from_weights({net.weights(0), net.weights(1)}, {net.biases(0), net.biases(1)});
  CHECK(near(twin.jacobian(corners), net.jacobian(corners).to_vector(), 0));
  const double loss = net.loss_and_gradient(net.parameters(), corners, exclusive).loss;
  CHECK(loss > 0 && loss <= 1e-3 / 2);

  MLPClassifier classifier(
      {.weight_decay = 0.0, .random_state = 1, .class_weight = Balance::balanced});
  classifier.fit(corners, labels);
  CHECK(near(reloaded(classifier).predict(corners), labels) && near(classifier.classes(), {3, 7}));
  MLPRegressor regressor({.hidden = {128}, .weight_decay = 0.0, .random_state = 1});
  regressor.fit(corners, labels);
  CHECK(near(reloaded(regressor).predict(corners), labels, 1));
}

TEST(populations) {
  Population population({.network = {.hidden = {8}},
                         .vary = Variation({{"learning_rate", {0.5, 1, 2}}}),
                         .random_state = 1});
  population.fit(corners, either);
  CHECK(population.size() == 3 && population.predict(corners).shape() == Shape{3, 4});
  CHECK(near(reloaded(population)[2].predict(corners), either, 0.1));

  Population wired({.network = {.hidden = {}}, .size = 2, .weights = {{{3, 4}}}, .biases = {{5}}});
  wired.partial_fit(corners, either, 0);
  CHECK(wired.parameters().to_vector() == std::vector<double>{3, 4, 5, 3, 4, 5});
  wired.set_parameters(View(std::vector<double>{1, 2, 3, 4, 5, 6}, {2, 3}));
  CHECK(wired[1].parameters().to_vector() == std::vector<double>{4, 5, 6});
}

TEST(radial_basis_functions) {
  RBFNetwork net({.centers = CenterRule::inputs, .sigma = 1.0});
  net.fit(View(Numbers{0, 2, 3, 4, 5, 6, 8}, {7, 1}), Numbers{1, 1, 2, 3, 2, 1, 1});
  const auto twin = RBFNetwork::from_weights(net.weights(), net.centers(), {}, {.sigma = 1.0});
  CHECK(near(reloaded(twin).predict(View(Numbers{1}, {1, 1})), {0.9286}, 5e-5));
  CHECK(near(net.jacobian(View(Numbers{4}, {1, 1})), {0}));

  CHECK(net.kernel() == RBFKernel::gaussian);
  CHECK(near(net.predict_std(View(Numbers{4}, {1, 1})), {0}, 1e-6));
  CHECK(net.leave_one_out_residuals().size() == 7);

  RBFClassifier classifier({.sigma = 0.5});
  classifier.fit(corners, labels);
  CHECK(near(reloaded(classifier).predict(corners), labels));
}

TEST(memories) {
  const Numbers pattern{1, -1, 1, 1, -1};
  const Numbers noisy{1, -1, 1, 1, 1};
  Hopfield memory;
  memory.fit(View(pattern, {1, 5}));
  const Recall recall = reloaded(memory).recall(noisy, {.update = Timing::sync});
  CHECK(near(recall.states, pattern) && near(recall.energies, {-10}));
  CHECK(recall.stop(0) == RecallStop::fixed_point);
  CHECK(memory.diagnose(recall.states).kind(0) == StateKind::pattern);
  CHECK(near(Hopfield::from_weights(memory.weights()).energy(noisy), {-2}));

  BrainStateInABox box;
  box.fit(View(pattern, {1, 5}));
  CHECK(near(reloaded(box).recall(noisy).states, pattern));
  ModernHopfield modern({.beta = 20.0});
  modern.fit(View(Numbers{1, 0, 0, 1}, {2, 2}));
  CHECK(near(reloaded(modern).recall(Numbers{0.8, 0.3}).states, {1, 0}, 1e-4));
}

// E = s0 - 2 s0 s1 + 3 s1 s2 is least, at -6, for (-1, -1, +1).
TEST(boltzmann_machines) {
  const auto ising = BoltzmannMachine::from_ising(
      Numbers{1, 0, 0},
      {.values = Numbers{-2, 3}, .rows = std::array{0, 1}, .columns = std::array{1, 2}});
  const Reads reads = reloaded(ising).anneal({.n_reads = 1, .random_state = 1});
  CHECK(near(reads.states, {-1, -1, 1}) && near(ising.energy(reads.states), {-6}));
  const Solution best = ising.solve({.target = -6});
  CHECK(near(best.state, {-1, -1, 1}) && best.energy == -6 && best.stop == SolveStop::goal);
  const Solution stopped =
      ising.solve({.time_limit = 1000}, {}, {.should_stop = [] { return true; }});
  CHECK(stopped.stop == SolveStop::callback && near(ising.energy(stopped.state), {stopped.energy}));
  const Samples run = ising.sample(5, {.n_chains = 2, .update = ChainUpdate::cluster});
  CHECK(run.states.shape() == Shape{2, 5, 3} && run.rhat.shape() == Shape{2});
  CHECK(near(run.update, {2, 2}));
  const double hottest = std::numeric_limits<double>::infinity();
  const Samples ladder = ising.temper(5, {.burn_in = 9, .temperature_range = Numbers{1, hottest}});
  CHECK(near(ladder.burn_in, {9}) && ladder.temperatures.to_vector().back() == hottest);
  const LogPartition log_z = ising.log_partition();
  CHECK(log_z.error == 0 && near(ising.log_likelihood(best.state), {6 - log_z.value}));

  BoltzmannMachine learner({.random_state = 1});
  learner.fit(View(Numbers{0, 0, 1, 1}, {2, 2}));
  CHECK(learner.weights().to_vector().at(1) > 1);
}

TEST(restricted_boltzmann_machines) {
  RBM machine({.n_hidden = 3, .max_epochs = 2, .random_state = 1});
  machine.fit(corners);
  const RBM twin =
      RBM::from_weights(machine.weights(), machine.visible_bias(), machine.hidden_bias());
  CHECK(near(reloaded(machine).transform(corners), twin.transform(corners).to_vector(), 0));
  double total = 0;
  for (const double value : twin.log_likelihood(corners).to_vector()) total += std::exp(value);
  CHECK(std::abs(total - 1) < 1e-9 && twin.sample({.n_samples = 5}).shape() == Shape{5, 2});
  CHECK(std::abs(twin.log_partition(1e12).value - 5 * std::log(2)) < 1e-9);
}
