/* The C interface, from C. The conformance runner covers its calls by name. */
#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <widrow/widrow.h>

static int passed = 0;
static int failed = 0;

static void check(int holds, int line) {
  ++*(holds ? &passed : &failed);
  if (!holds) printf("test_c.c:%d: failed; the last error is: %s\n", line, widrow_last_error());
}

#define CHECK(condition) check(condition, __LINE__)
#define OK(call) CHECK((call) == WIDROW_OK)
#define FAILS(call, status, text) CHECK((call) == (status) && strstr(widrow_last_error(), text))

static const double corners[8] = {0, 0, 0, 1, 1, 0, 1, 1};
static const float narrow_corners[8] = {0, 0, 0, 1, 1, 0, 1, 1};
static const double either[4] = {0, 1, 1, 1};
static const double exclusive[4] = {0, 1, 1, 0};

static int same(const double* a, const double* b, size_t n) {
  while (n > 0 && a[n - 1] == b[n - 1]) --n;
  return n == 0;
}

static widrow_model* create(const char* json) {
  widrow_model* model = NULL;
  OK(widrow_create(json, &model));
  return model;
}

static double reported(const widrow_model* model, const char* name) {
  widrow_results* report = NULL;
  double value = -1;
  OK(widrow_report(model, &report));
  OK(widrow_copy_result_f64(report, name, &value, 1));
  widrow_free_results(report);
  return value;
}

static void test_codes_and_messages(void) {
  widrow_model* model = create("{\"model\": \"Perceptron\"}");
  widrow_model* other = model;
  widrow_results* results = NULL;
  const double gap[2] = {0, NAN};
  double y[4];
  CHECK(WIDROW_INVALID_ARGUMENT == 1 && WIDROW_OUT_OF_MEMORY == 4 && WIDROW_INTERNAL == 10);
  FAILS(widrow_create("{\"model\": \"Oracle\"}", &other), WIDROW_INVALID_ARGUMENT, "Perceptron");
  CHECK(other == NULL);
  FAILS(widrow_create("{", &other), WIDROW_INVALID_ARGUMENT, "JSON");
  FAILS(widrow_create(NULL, &other), WIDROW_INVALID_ARGUMENT, "null");
  FAILS(widrow_set_options(model, "{\"rate\": 1}"), WIDROW_INVALID_ARGUMENT, "learning_rate");
  FAILS(widrow_predict_f64(model, corners, y, 4, 2, 1), WIDROW_NOT_FITTED, "not fitted");
  FAILS(widrow_fit_f64(NULL, corners, either, 4, 2, 1), WIDROW_INVALID_ARGUMENT, "model is a null");
  FAILS(widrow_fit_f64(model, corners, NULL, 4, 2, 1), WIDROW_INVALID_ARGUMENT, "y is a null");
  FAILS(widrow_fit_f64(model, corners, either, SIZE_MAX, 2, 1), WIDROW_OUT_OF_MEMORY, "at most");
  OK(widrow_fit_f64(model, corners, either, 4, 2, 1));
  FAILS(widrow_fit_f64(model, gap, either, 1, 2, 1), WIDROW_INVALID_ARGUMENT, "row 0, column 1");
  FAILS(widrow_predict_f64(model, corners, y, 2, 4, 1), WIDROW_INVALID_ARGUMENT, "4");
  FAILS(widrow_predict_f64(model, corners, y, 2, 2, 2), WIDROW_INVALID_ARGUMENT, "room for 4");
  FAILS(widrow_get_array_f64(model, "weights", y, 3), WIDROW_INVALID_ARGUMENT, "(1, 2)");
  FAILS(widrow_get_array_f64(model, "wings", y, 2), WIDROW_UNSUPPORTED, "\"weights\"");
  FAILS(widrow_call(model, "dream", NULL, 0, NULL, &results), WIDROW_UNSUPPORTED, "dream");
  FAILS(widrow_load("/no/such/file", &other), WIDROW_IO, "/no/such/file");
  CHECK(errno == ENOENT);
  FAILS(widrow_load_memory(corners, sizeof corners, &other), WIDROW_BAD_FILE, "model file");

  widrow_array arrays[2] = {{"X", corners, 99, 2, {4, 2}}, {"X", corners, WIDROW_F64, -1, {4, 2}}};
  FAILS(widrow_fit(model, arrays, 1), WIDROW_INVALID_ARGUMENT, "dtype");
  FAILS(widrow_fit(model, arrays + 1, 1), WIDROW_INVALID_ARGUMENT, "rank");
  arrays[0].dtype = WIDROW_F64;
  arrays[1].rank = 2;
  FAILS(widrow_fit(model, arrays, 2), WIDROW_INVALID_ARGUMENT, "twice");

  OK(widrow_predict_f64(model, corners, y, 4, 2, 1));
  CHECK(same(y, either, 4));
  widrow_free(model);
  widrow_free(NULL);
  widrow_free_results(NULL);
}

static void test_copies_files_and_text(void) {
  widrow_model* model = create("{\"model\": \"Perceptron\", \"random_state\": 7}");
  widrow_model* copy = NULL;
  widrow_model* loaded = NULL;
  const float targets[4] = {0, 1, 1, 1};
  const char* text = NULL;
  size_t inputs = 0;
  double y[4];
  OK(widrow_fit_f32(model, narrow_corners, targets, 4, 2, 1));
  OK(widrow_set_notes(model, "from C"));
  OK(widrow_clone(model, &copy));
  OK(widrow_fit_f64(model, corners, exclusive, 4, 2, 1));
  OK(widrow_warnings(model, &text));
  CHECK(strstr(text, "separable") != NULL && reported(model, "stop") == WIDROW_STOP_BUDGET);
  OK(widrow_save(copy, "test_c.safetensors"));
  OK(widrow_load("test_c.safetensors", &loaded));
  CHECK(remove("test_c.safetensors") == 0);
  OK(widrow_predict_f64(loaded, corners, y, 4, 2, 1));
  CHECK(same(y, either, 4));
  CHECK(reported(loaded, "seed") == 7 && reported(loaded, "stop") == WIDROW_STOP_GOAL);
  CHECK(widrow_n_inputs(loaded, &inputs) == WIDROW_OK && inputs == 2);
  CHECK(widrow_kind(loaded, &text) == WIDROW_OK && strcmp(text, "Perceptron") == 0);
  CHECK(widrow_notes(loaded, &text) == WIDROW_OK && strcmp(text, "from C") == 0);
  CHECK(widrow_options(loaded, &text) == WIDROW_OK && strstr(text, "\"random_state\":7"));
  CHECK(widrow_array_names(loaded, &text) == WIDROW_OK && strstr(text, "weights\n"));
  CHECK(strchr(widrow_version(), '.') != NULL);

  widrow_results* results = NULL;
  OK(widrow_get_array(loaded, "weights", &results));
  const widrow_array* weights = widrow_result(results, "weights");
  CHECK(weights && weights->dtype == WIDROW_F32 && weights->rank == 2 && weights->shape[1] == 2);
  CHECK(widrow_result(results, "bias") == NULL && widrow_result_at(results, 1) == NULL);
  widrow_free_results(results);
  widrow_free(model);
  widrow_free(copy);
  widrow_free(loaded);
}

static int at_once(void* calls) { return ++*(int*)calls; }

static int at_epoch_three(void* model, size_t epoch, double error, double rate) {
  double y[4];
  CHECK(error > 0 && rate == 0.1);
  OK(widrow_predict_f64(model, corners, y, 4, 2, 1));
  FAILS(widrow_fit_f64(model, corners, either, 4, 2, 1), WIDROW_BUSY, "in use");
  return epoch == 3;
}

static void test_callbacks(void) {
  widrow_model* model = create("{\"model\": \"Perceptron\", \"max_epochs\": 1e15}");
  int calls = 0;
  OK(widrow_set_epoch_callback(model, at_epoch_three, model));
  OK(widrow_fit_f64(model, corners, exclusive, 4, 2, 1));
  CHECK(reported(model, "epochs") == 3 && reported(model, "stop") == WIDROW_STOP_CALLBACK);
  OK(widrow_set_epoch_callback(model, NULL, NULL));
  OK(widrow_set_stop_callback(model, at_once, &calls));
  FAILS(widrow_partial_fit_f64(model, corners, exclusive, 4, 2, 1, WIDROW_UNTIL_DONE),
        WIDROW_INTERRUPTED, "interrupted");
  CHECK(calls == 1);
  OK(widrow_set_stop_callback(model, NULL, NULL));
  OK(widrow_partial_fit_f64(model, corners, either, 4, 2, 1, WIDROW_UNTIL_DONE));
  CHECK(reported(model, "stop") == WIDROW_STOP_GOAL);
  widrow_free(model);
}

static void test_arrays_and_jacobians(void) {
  widrow_model* model = create("{\"model\": \"MLP\", \"hidden\": [], \"output\": \"linear\"}");
  const double weights[4] = {1, 2, 3, 4};
  const float biases[2] = {10, 20};
  const double huge[4] = {1e300, 0, 0, 0};
  const widrow_array named = {"weights.0", huge, WIDROW_F64, 2, {2, 2}};
  double found[8];
  float narrow[4];
  OK(widrow_partial_fit_f64(model, corners, corners, 4, 2, 2, 1));
  OK(widrow_partial_fit_f32(model, narrow_corners, narrow_corners, 4, 2, 2, 1));
  OK(widrow_set_array_f64(model, "weights.0", weights, 4));
  OK(widrow_set_array_f32(model, "biases.0", biases, 2));
  OK(widrow_predict_f32(model, narrow_corners + 6, narrow, 1, 2, 2));
  CHECK(narrow[0] == 13 && narrow[1] == 27);
  OK(widrow_jacobian_f64(model, corners, found, 2, 2, 2));
  CHECK(same(found, weights, 4) && same(found + 4, weights, 4));
  OK(widrow_jacobian_f32(model, narrow_corners, narrow, 1, 2, 2));
  CHECK(narrow[1] == 2 && narrow[2] == 3);
  FAILS(widrow_jacobian_f64(model, corners, found, 2, 2, 1), WIDROW_INVALID_ARGUMENT, "(2, 2, 2)");
  OK(widrow_value_and_jacobian_f64(model, corners + 6, found, found + 2, 1, 2, 2));
  CHECK(found[0] == 13 && found[1] == 27 && same(found + 2, weights, 4));
  FAILS(widrow_value_and_jacobian_f64(model, corners, found, found + 1, 1, 2, 2),
        WIDROW_INVALID_ARGUMENT, "overlap");
  OK(widrow_set_array(model, &named));
  OK(widrow_get_array_f64(model, "weights.0", found, 4));
  CHECK(same(found, huge, 4));
  FAILS(widrow_get_array_f32(model, "weights.0", narrow, 4), WIDROW_INVALID_ARGUMENT, "float32");
  widrow_free(model);
}

static void test_a_memory(void) {
  widrow_model* model = create("{\"model\": \"Hopfield\"}");
  const double pattern[5] = {1, -1, 1, 1, -1};
  const double noisy[5] = {1, -1, 1, 1, 1};
  const float opposite[5] = {-1, -1, 1, 1, -1};
  const uint8_t known[5] = {1, 0, 0, 0, 0};
  double state[5];
  float narrow[5];
  OK(widrow_fit_f64(model, pattern, NULL, 1, 5, 0));
  OK(widrow_recall_f64(model, noisy, NULL, state, 1, 5, NULL));
  CHECK(same(state, pattern, 5));
  OK(widrow_recall_f32(model, opposite, known, narrow, 1, 5, "{\"order\": \"sequential\"}"));
  for (int i = 0; i < 5; ++i) CHECK(narrow[i] == -pattern[i]);
  CHECK(widrow_energy_f64(model, pattern, state, 1, 5) == WIDROW_OK && state[0] == -10);
  CHECK(widrow_energy_f32(model, opposite, narrow, 1, 5) == WIDROW_OK && narrow[0] == -2);
  widrow_free(model);
}

/* E = s0 - 2 s0 s1 + 3 s1 s2 is least, at -6, for (-1, -1, +1). */
static void test_an_ising_model(void) {
  widrow_model* model = create("{\"model\": \"BoltzmannMachine\", \"random_state\": 1}");
  const float h[3] = {1, 0, 0};
  const float j[2] = {-2, 3};
  const int32_t ends[3] = {0, 1, 2};
  const int8_t best[3] = {-1, -1, 1};
  int8_t states[2 * 4 * 3];
  double energies[2 * 4];
  double alone[2 * 4];
  FAILS(widrow_set_ising_f32(model, NULL, ends, ends + 1, j, 2, 2), WIDROW_INVALID_ARGUMENT, "2");
  OK(widrow_set_ising_f32(model, h, ends, ends + 1, j, 3, 2));
  OK(widrow_anneal(model, states, energies, 1, 3, NULL));
  CHECK(energies[0] == -6 && memcmp(states, best, 3) == 0);
  FAILS(widrow_anneal(model, states, NULL, 1, 4, NULL), WIDROW_INVALID_ARGUMENT, "(1, 3)");
  FAILS(widrow_anneal(model, states, NULL, 1, 3, "{\"n_reads\": 9}"), WIDROW_INVALID_ARGUMENT, "9");
  OK(widrow_sample(model, states, energies, 2, 4, 3, "{\"temperature\": 5}"));
  for (int k = 0; k < 8; ++k) {
    const int8_t* s = states + 3 * k;
    CHECK(energies[k] == s[0] - 2 * s[0] * s[1] + 3 * s[1] * s[2]);
  }
  OK(widrow_sample(model, NULL, alone, 2, 4, 3, "{\"temperature\": 5}"));
  CHECK(same(alone, energies, 8) && strlen(widrow_last_error()) == 0);
  OK(widrow_sample(model, NULL, alone, 2, 4, 3, "{\"temperature\": 0, \"update\": \"gibbs\"}"));
  CHECK(strstr(widrow_last_error(), "temper") != NULL);
  widrow_results* solution = NULL;
  OK(widrow_call(model, "solve", NULL, 0, "{\"max_rounds\": 5}", &solution));
  OK(widrow_copy_result_f64(solution, "energy", energies, 1));
  CHECK(energies[0] == -6 && memcmp(widrow_result(solution, "state")->data, best, 3) == 0);
  widrow_free_results(solution);
  memset(states, 0, 3);
  OK(widrow_solve(model, states, alone, 3, "{\"max_rounds\": 5}"));
  CHECK(alone[0] == -6 && memcmp(states, best, 3) == 0);
  FAILS(widrow_solve(model, states, NULL, 2, "{\"max_rounds\": 1}"), WIDROW_INVALID_ARGUMENT, "(3");
  FAILS(widrow_jacobian_f64(model, alone, energies, 1, 3, 1), WIDROW_UNSUPPORTED, "jacobian");
  widrow_free(model);
}

int main(void) {
  test_codes_and_messages();
  test_copies_files_and_text();
  test_callbacks();
  test_arrays_and_jacobians();
  test_a_memory();
  test_an_ising_model();
  printf("%d passed, %d failed\n", passed, failed);
  return failed != 0;
}
