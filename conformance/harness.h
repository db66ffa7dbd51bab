/* What the C and C++ runners share: reading the cases and judging the results. */
#ifndef WIDROW_CONFORMANCE_HARNESS_H
#define WIDROW_CONFORMANCE_HARNESS_H

#include <widrow/widrow.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct conformance_call {
  const char* name;
  const widrow_array* arrays;
  size_t array_count;
  const char* arguments;
  size_t epochs;
  /* The names of the results that are judged. */
  const char* const* expected;
  size_t expected_count;
} conformance_call;

typedef struct conformance_case {
  const char* model; /* as widrow_create takes it */
  const conformance_call* calls;
  size_t call_count;
  int resume; /* Go on from the model's saved bytes after each call. */
} conformance_case;

/* Makes the calls in order. Returns NULL, or the text of an error. */
typedef const char* (*conformance_runner)(const conformance_case* test);

/* Judges one result of call number `call`. */
void conformance_offer(size_t call, const widrow_array* result);

/* The whole program: RUNNER FOLDER [--no-lapack] [--no-large] [--no-resume] */
int conformance_main(int argc, char** argv, conformance_runner run);

#ifdef __cplusplus
}
#endif

#endif
