// One row into the caller's memory has a way of its own through the library, and the same bits.
#include <widrow/widrow.hpp>

#include <algorithm>
#include <limits>
#include <string>
#include <vector>

#include "check.hpp"

using namespace widrow;
using std::size_t;

namespace {

template <class T>
std::vector<T> scattered(size_t count) {
  std::vector<T> values(count);
  for (size_t i = 0; i < count; ++i) values[i] = static_cast<T>((i + 3) * (i + 5) % 29) / 29;
  return values;
}

template <class T>
void compare_rows_with_a_block(const std::string& json, size_t inputs, size_t outputs) {
  constexpr size_t rows = 5;
  check::describe(json);
  const std::vector<T> x = scattered<T>(rows * inputs);
  std::vector<T> y = scattered<T>(rows * outputs);
  Model model(json);
  model.partial_fit({{"X", View(x, {rows, inputs})}, {"y", View(y, {rows, outputs})}});

  const size_t size = outputs * inputs;
  std::vector<T> slopes(rows * size);
  model.value_and_jacobian(View(x, {rows, inputs}), y, slopes);
  const Array predicted = model.predict(View(x, {rows, inputs}));
  CHECK(std::ranges::equal(y, predicted.values<T>()));
  for (size_t r = 0; r < rows; ++r) {
    const View row(&x[r * inputs], {inputs});
    std::vector<T> alone(outputs);
    std::vector<T> value(outputs);
    std::vector<T> slope(size);
    model.predict(row, alone);
    model.value_and_jacobian(row, value, slope);
    CHECK(value == alone && std::equal(value.begin(), value.end(), &y[r * outputs]));
    CHECK(std::equal(slope.begin(), slope.end(), &slopes[r * size]));
  }
}

}  // namespace

TEST(a_row_has_the_bits_of_a_block) {
  struct Shaped {
    size_t inputs;
    const char* hidden;
    size_t outputs;
  };
  for (const auto& [inputs, hidden, outputs] : {Shaped{2, "[8, 8]", 1},
                                                {1, "[3]", 2},
                                                {19, "[16, 5]", 9},
                                                {40, "[2, 70, 33]", 5},
                                                {3, "[]", 1},
                                                {9, "[400]", 1}}) {
    for (const char* units : {R"("tanh", "output": "linear", "scale": true)", R"("logistic")",
                              R"("relu", "output": "softplus")", R"("gelu", "output": "linear")"}) {
      const std::string json = std::string(R"({"model": "MLP", "random_state": 1, "hidden": )") +
                               hidden + R"(, "activation": )" + units + "}";
      compare_rows_with_a_block<float>(json, inputs, outputs);
      compare_rows_with_a_block<double>(json, inputs, outputs);
    }
  }
  compare_rows_with_a_block<double>(R"({"model": "RBFNetwork", "sigma": 1})", 3, 2);
}

TEST(a_row_may_be_overwritten_by_its_answer_but_not_when_refused) {
  const std::vector<double> weights{1, 2, 3, 4};
  Model model(R"({"model": "MLP", "hidden": [], "output": "linear"})");
  model.assign({{"weights.0", View(weights, {2, 2})}});
  std::vector<double> state{1, 1};
  std::vector<double> slopes(4);
  model.predict(state, state);
  model.value_and_jacobian(state, state, slopes);
  CHECK(state[0] == 17 && state[1] == 37 && slopes == weights);
  for (const double bad : {1e308, std::numeric_limits<double>::infinity()}) {
    state = {bad, 1};
    CHECK(check::failure_of([&] { model.predict(state, state); }) == Failure::invalid_argument);
    CHECK(check::failure_of([&] { model.value_and_jacobian(state, state, slopes); }) ==
          Failure::invalid_argument);
    CHECK(state[0] == bad && state[1] == 1);
  }
}
