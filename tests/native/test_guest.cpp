// The library inside someone else's program.
#include <widrow/widrow.h>

#include <widrow/widrow.hpp>

#include <array>
#include <atomic>
#include <cfenv>
#include <clocale>
#include <cstdlib>
#include <locale>
#include <thread>

#include "check.hpp"
#include "fixtures.hpp"

using namespace widrow;
using std::size_t;

size_t allocations_of_this_thread();

namespace {

template <class Step>
size_t allocations_once_warm(const Step& step, int repeats) {
  step();
  step();
  const size_t before = allocations_of_this_thread();
  for (int i = 0; i < repeats; ++i) step();
  return allocations_of_this_thread() - before;
}

constexpr std::array<double, 8> corners{0, 0, 0, 1, 1, 0, 1, 1};
constexpr std::array<double, 4> either{0, 1, 1, 1};

/// Options with decimal points, rounding and a message with a number: all that a host could upset.
std::pair<std::vector<std::byte>, std::string> sensitive_work() {
  Model model(R"({"model": "MLP", "hidden": [1200], "learning_rate": 0.35, "random_state": 1})");
  model.partial_fit({{"X", View(corners, {4, 2})}, {"y", either}}, 3);
  try {
    model.set_options(R"({"learning_rate": -1234.5})");
  } catch (const Error& error) {
    return {Model::from_bytes(model.to_bytes()).to_bytes(), error.what()};
  }
  return {};
}

}  // namespace

#ifndef _WIN32
TEST(the_counter_sees_the_librarys_allocations) {
  CHECK(allocations_once_warm([] { return Array::of<float>({3}); }, 5) == 5);
}
#endif

TEST(many_threads_predict_one_row_without_allocating) {
  int tested = 0;
  for (const auto& path : fixture_paths()) {
    check::describe(path);
    const Model model = Model::load(path);
    if (check::failure_of([&] { return model.prediction(1); })) continue;
    ++tested;
    widrow_model* handle = nullptr;
    CHECK(widrow_load(path.c_str(), &handle) == WIDROW_OK);
    std::vector<std::jthread> hosts;
    for (int host = 0; host < 6; ++host) {
      const std::vector<float> x(model.n_inputs(), 0.125F * static_cast<float>(host));
      const std::vector<double> expected = model.predict(View(x, {1, x.size()})).to_vector();
      hosts.emplace_back([=, &model] {
        std::vector<double> y(expected.size());
        std::vector<float> narrow(expected.size());
        const auto step = [&] {
          model.predict(x, y);
          CHECK(y == expected);
          CHECK(widrow_predict_f32(handle, x.data(), narrow.data(), 1, x.size(), y.size()) == 0);
          CHECK(narrow[0] == static_cast<float>(y[0]));
        };
        CHECK(allocations_once_warm(step, 200) == 0);
      });
    }
    hosts.clear();
    widrow_free(handle);
  }
  CHECK(tested >= 8);
}

TEST(a_rows_value_and_jacobian_allocate_nothing) {
  int tested = 0;
  for (const auto& path : fixture_paths()) {
    check::describe(path);
    const Model model = Model::load(path);
    if (!model.kind().starts_with("MLP") && !model.kind().starts_with("RBF")) continue;
    ++tested;
    const std::vector<double> x(model.n_inputs(), 0.375);
    const std::vector<double> expected =
        model.call("jacobian", {{"X", View(x, {1, x.size()})}}).at("result").to_vector();
    std::vector<double> y(expected.size() / x.size());
    std::vector<double> slopes(expected.size());
    CHECK(allocations_once_warm([&] { model.value_and_jacobian(x, y, slopes); }, 20) == 0);
    CHECK(slopes == expected);
  }
  CHECK(tested >= 5);
}

TEST(an_online_step_allocates_nothing) {
  for (const char* json : {
           R"({"model": "Perceptron"})",
           R"({"model": "PerceptronClassifier"})",
           R"({"model": "LinearAssociator", "rule": "widrow_hoff", "learning_rate": 0.1})",
           R"({"model": "LinearAssociator", "rule": "widrow_hoff"})",
           R"({"model": "MLP", "hidden": [40, 3]})",
           R"({"model": "MLP", "momentum": 0.5, "scale": true})",
           R"({"model": "MLP", "solver": "adam"})",
           R"({"model": "MLPClassifier"})",
           R"({"model": "RBFNetwork", "solver": "widrow_hoff", "sigma": 1})",
       }) {
    check::describe(json);
    Model model(json);
    widrow_model* handle = nullptr;
    CHECK(widrow_create(json, &handle) == WIDROW_OK);
    model.partial_fit({{"X", View(corners, {4, 2})}, {"y", either}});
    CHECK(widrow_partial_fit_f64(handle, corners.data(), either.data(), 4, 2, 1, 1) == WIDROW_OK);
    const auto step = [&] {
      model.partial_fit({{"X", View(&corners[2], {1, 2})}, {"y", View(&either[1], {1})}});
      CHECK(widrow_partial_fit_f64(handle, &corners[2], &either[1], 1, 2, 1, 1) == WIDROW_OK);
    };
    CHECK(allocations_once_warm(step, 4500) == 0);  // long enough for the history to be cut
    widrow_free(handle);
  }
}

TEST(training_beside_predicting_gives_a_result_or_busy) {
  Perceptron model({.random_state = 1});
  model.fit(View(corners, {4, 2}), either);
  std::atomic<bool> done{false};
  const std::jthread reader([&] {
    while (!done) {
      std::array<double, 4> y{};
      const auto failure = check::failure_of([&] { model.predict(View(corners, {4, 2}), y); });
      CHECK(failure ? failure == Failure::busy : y == either);
    }
  });
  for (int refits = 0; refits < 200;) {
    const auto failure = check::failure_of([&] { model.fit(View(corners, {4, 2}), either); });
    CHECK(!failure || failure == Failure::busy);
    refits += failure ? 0 : 1;
  }
  done = true;
}

TEST(the_floating_point_mode_is_neither_used_nor_changed) {
  const auto expected = sensitive_work();
  std::fesetround(FE_DOWNWARD);
  std::feclearexcept(FE_ALL_EXCEPT);
#ifdef __x86_64__
  constexpr unsigned flush_subnormals = 0x8040;
  const unsigned mode = __builtin_ia32_stmxcsr() | flush_subnormals;
  __builtin_ia32_ldmxcsr(mode);
#endif
  const auto found = sensitive_work();
  CHECK(std::fegetround() == FE_DOWNWARD && std::fetestexcept(FE_ALL_EXCEPT) == 0);
#ifdef __x86_64__
  CHECK(__builtin_ia32_stmxcsr() == mode);
#endif
  std::fesetenv(FE_DFL_ENV);
  CHECK(found == expected);
}

// NOLINTBEGIN(concurrency-mt-unsafe,misc-predictable-rand,bugprone-random-generator-seed)

// Under LC_ALL=de_DE.UTF-8, as in CI, the C library writes a decimal comma too.
TEST(the_locale_is_neither_used_nor_changed) {
  struct Continental : std::numpunct<char> {
   protected:
    char do_decimal_point() const override { return ','; }
    char do_thousands_sep() const override { return '.'; }
    std::string do_grouping() const override { return "\3"; }
  };
  const auto expected = sensitive_work();
  const std::locale host(std::locale::classic(), new Continental);
  std::locale::global(host);
  std::setlocale(LC_ALL, "");
  const std::string name = std::setlocale(LC_ALL, nullptr);
  CHECK(sensitive_work() == expected && expected.second.ends_with("-1234.5"));
  CHECK(name == std::setlocale(LC_ALL, nullptr) && std::locale() == host);
  std::locale::global(std::locale::classic());
}

TEST(rand_is_left_alone) {
  std::srand(7);
  const int expected = std::rand();
  std::srand(7);
  Perceptron().fit(View(corners, {4, 2}), either);
  sensitive_work();
  CHECK(std::rand() == expected);
}

// NOLINTEND(concurrency-mt-unsafe,misc-predictable-rand,bugprone-random-generator-seed)

TEST(no_exception_escapes_the_c_interface) {
  widrow_model* model = nullptr;
  CHECK(widrow_create(R"({"model": "Perceptron"})", &model) == WIDROW_OK);
  widrow_set_epoch_callback(
      model, [](void*, size_t, double, double) -> int { throw std::logic_error("no"); }, nullptr);
  CHECK(widrow_fit_f64(model, corners.data(), either.data(), 4, 2, 1) == WIDROW_INTERNAL);
  const std::string here = widrow_last_error();
  std::jthread([] {
    CHECK(*widrow_last_error() == '\0');
    CHECK(widrow_save(nullptr, "") == WIDROW_INVALID_ARGUMENT);
  }).join();
  CHECK(here == widrow_last_error() && !here.empty());
  widrow_free(model);
}
