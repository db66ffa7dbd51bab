/* The conformance cases through the C interface. */
#include <string.h>

#include "harness.h"

static int is(const conformance_call* call, const char* name) {
  return strcmp(call->name, name) == 0;
}

static void offer_all(size_t index, widrow_results* results) {
  for (size_t i = 0; widrow_result_at(results, i); ++i) {
    conformance_offer(index, widrow_result_at(results, i));
  }
  widrow_free_results(results);
}

static widrow_status make(widrow_model* model, const conformance_call* call, size_t index) {
  const widrow_array* arrays = call->arrays;
  const size_t count = call->array_count;
  if (is(call, "fit")) return widrow_fit(model, arrays, count);
  if (is(call, "partial_fit")) return widrow_partial_fit(model, arrays, count, call->epochs);
  if (is(call, "assign")) return widrow_assign(model, arrays, count, call->arguments);

  widrow_results* results = NULL;
  widrow_status status = WIDROW_OK;
  if (is(call, "arrays")) {
    for (size_t i = 0; i < call->expected_count && status == WIDROW_OK; ++i) {
      status = widrow_get_array(model, call->expected[i], &results);
      offer_all(index, results);
    }
    return status;
  }
  status = is(call, "report")
               ? widrow_report(model, &results)
               : widrow_call(model, call->name, arrays, count, call->arguments, &results);
  offer_all(index, results);
  return status;
}

static widrow_status reload(widrow_model** model) {
  void* bytes = NULL;
  size_t size = 0;
  widrow_status status = widrow_save_memory(*model, &bytes, &size);
  if (status != WIDROW_OK) return status;
  widrow_free(*model);
  status = widrow_load_memory(bytes, size, model);
  widrow_free_memory(bytes);
  return status;
}

static const char* run(const conformance_case* test) {
  widrow_model* model = NULL;
  widrow_status status = widrow_create(test->model, &model);
  for (size_t i = 0; i < test->call_count && status == WIDROW_OK; ++i) {
    status = make(model, &test->calls[i], i);
    if (status == WIDROW_OK && test->resume) status = reload(&model);
  }
  widrow_free(model);
  return status == WIDROW_OK ? NULL : widrow_last_error();
}

int main(int argc, char** argv) { return conformance_main(argc, argv, run); }
