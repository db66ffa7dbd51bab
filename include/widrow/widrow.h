/* widrow for C99 and later: every model behind one opaque handle. See docs/embedding.md.
 *
 * Arrays are row-major, rows are patterns, and the library borrows them for the call only. Options
 * and arguments are JSON objects with Python's names; where they are optional, NULL means "{}".
 * Functions that take a const model may run in many threads at once. A call that would change a
 * model in use returns WIDROW_BUSY. */
#ifndef WIDROW_WIDROW_H
#define WIDROW_WIDROW_H

#include <stddef.h>
#include <stdint.h>
#include <widrow/export.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Codes keep their values for good; new ones are appended. */
typedef enum widrow_status {
  WIDROW_OK = 0,
  WIDROW_INVALID_ARGUMENT = 1, /* Bad data or options. The model is as it was. */
  WIDROW_NOT_FITTED = 2,
  WIDROW_DIVERGED = 3, /* The model keeps its last good weights. */
  WIDROW_OUT_OF_MEMORY = 4,
  WIDROW_INTERRUPTED = 5, /* The stop callback asked. The model can go on training. */
  WIDROW_IO = 6,          /* errno has the cause. */
  WIDROW_BAD_FILE = 7,    /* Damaged, not a model, or of a newer format. */
  WIDROW_BUSY = 8,
  WIDROW_UNSUPPORTED = 9, /* This model has no such operation or array. */
  WIDROW_INTERNAL = 10    /* A fault in widrow, or an exception from a callback. */
} widrow_status;

/* What went wrong in this thread's latest failed call. Never NULL. */
WIDROW_API const char* widrow_last_error(void);
/* For a wrapper's own checks: makes `message` that text, and returns WIDROW_INVALID_ARGUMENT. */
WIDROW_API widrow_status widrow_refuse(const char* message);
/* "major.minor.patch" */
WIDROW_API const char* widrow_version(void);
/* The kernels in use: "portable", "avx2", "avx512" or "neon". */
WIDROW_API widrow_status widrow_simd(const char** out);

/* ---- A model's life. After a failure *out is NULL. ---- */

typedef struct widrow_model widrow_model;

/* `json` names the kind and its options: {"model": "MLP", "hidden": [4], "random_state": 1} */
WIDROW_API widrow_status widrow_create(const char* json, widrow_model** out);
/* A deep copy, without the callbacks. */
WIDROW_API widrow_status widrow_clone(const widrow_model* model, widrow_model** out);
/* NULL is allowed. No other call may be using the model. */
WIDROW_API void widrow_free(widrow_model* model);

WIDROW_API widrow_status widrow_load(const char* path, widrow_model** out);
/* Atomic: a failure leaves an earlier file at `path` whole. */
WIDROW_API widrow_status widrow_save(const widrow_model* model, const char* path);
WIDROW_API widrow_status widrow_load_memory(const void* bytes, size_t size, widrow_model** out);
/* The bytes of the file. Release them with widrow_free_memory. */
WIDROW_API widrow_status widrow_save_memory(const widrow_model* model, void** bytes, size_t* size);
WIDROW_API void widrow_free_memory(void* bytes);

/* Changes the options named. Those that shape a fitted model are refused. */
WIDROW_API widrow_status widrow_set_options(widrow_model* model, const char* json);
/* Any UTF-8 text, saved with the model. */
WIDROW_API widrow_status widrow_set_notes(widrow_model* model, const char* notes);
WIDROW_API widrow_status widrow_n_inputs(const widrow_model* model, size_t* out);

/* The text that these give lasts until the thread calls one of them again. */
WIDROW_API widrow_status widrow_kind(const widrow_model* model, const char** out);
WIDROW_API widrow_status widrow_options(const widrow_model* model, const char** out);
WIDROW_API widrow_status widrow_notes(const widrow_model* model, const char** out);
/* One a line: the names for widrow_get_array, and what the latest fit warned of. */
WIDROW_API widrow_status widrow_array_names(const widrow_model* model, const char** out);
WIDROW_API widrow_status widrow_warnings(const widrow_model* model, const char** out);

/* ---- Callbacks run on the calling thread. NULL removes one. Set them while the model is idle. */

/* Asked about 20 times a second in a long call. Nonzero ends it with WIDROW_INTERRUPTED.
 * Saving never asks, so a model that was stopped can still be saved. */
typedef int (*widrow_stop_callback)(void* context);
/* Called after each epoch, with the model readable. Nonzero ends the run with WIDROW_OK. */
typedef int (*widrow_epoch_callback)(void* context, size_t epoch, double error, double rate);

WIDROW_API widrow_status widrow_set_stop_callback(widrow_model* model,
                                                  widrow_stop_callback callback, void* context);
WIDROW_API widrow_status widrow_set_epoch_callback(widrow_model* model,
                                                   widrow_epoch_callback callback, void* context);

/* ---- Training and prediction ----
 * x is (rows, inputs) and y (rows, outputs). A classifier has one output, its label. A model that
 * learns from patterns alone takes y = NULL and outputs = 0. A model first fitted through an f32
 * function computes in float32, otherwise in float64; either function then works on it. */

/* Starts afresh. */
WIDROW_API widrow_status widrow_fit_f64(widrow_model* model, const double* x, const double* y,
                                        size_t rows, size_t inputs, size_t outputs);
WIDROW_API widrow_status widrow_fit_f32(widrow_model* model, const float* x, const float* y,
                                        size_t rows, size_t inputs, size_t outputs);

/* As `epochs`: until the option `tol` is reached, or for a further `max_epochs`. */
#define WIDROW_UNTIL_DONE SIZE_MAX

/* Goes on for exactly `epochs`. Once warm, an online step allocates nothing. */
WIDROW_API widrow_status widrow_partial_fit_f64(widrow_model* model, const double* x,
                                                const double* y, size_t rows, size_t inputs,
                                                size_t outputs, size_t epochs);
WIDROW_API widrow_status widrow_partial_fit_f32(widrow_model* model, const float* x, const float* y,
                                                size_t rows, size_t inputs, size_t outputs,
                                                size_t epochs);

/* Takes no lock and, once the thread is warm, allocates nothing for one row. */
WIDROW_API widrow_status widrow_predict_f64(const widrow_model* model, const double* x, double* y,
                                            size_t rows, size_t inputs, size_t outputs);
WIDROW_API widrow_status widrow_predict_f32(const widrow_model* model, const float* x, float* y,
                                            size_t rows, size_t inputs, size_t outputs);

/* For multilayer and RBF networks, on the same terms. `jacobian` is (rows, outputs, inputs). */
WIDROW_API widrow_status widrow_jacobian_f64(const widrow_model* model, const double* x,
                                             double* jacobian, size_t rows, size_t inputs,
                                             size_t outputs);
WIDROW_API widrow_status widrow_jacobian_f32(const widrow_model* model, const float* x,
                                             float* jacobian, size_t rows, size_t inputs,
                                             size_t outputs);
/* The same pass also gives the outputs, unless `y` is NULL. A classifier's are those that the
 * Jacobian is of, not its labels. */
WIDROW_API widrow_status widrow_value_and_jacobian_f64(const widrow_model* model, const double* x,
                                                       double* y, double* jacobian, size_t rows,
                                                       size_t inputs, size_t outputs);
WIDROW_API widrow_status widrow_value_and_jacobian_f32(const widrow_model* model, const float* x,
                                                       float* y, float* jacobian, size_t rows,
                                                       size_t inputs, size_t outputs);

/* ---- Memories and Boltzmann machines ---- */

/* `cues`, `known` and `states` are (rows, units). `known`, which may be NULL, is nonzero where a
 * cue really gives the unit. widrow_call also returns the energies, sweeps and stops. */
WIDROW_API widrow_status widrow_recall_f64(const widrow_model* model, const double* cues,
                                           const uint8_t* known, double* states, size_t rows,
                                           size_t units, const char* json);
WIDROW_API widrow_status widrow_recall_f32(const widrow_model* model, const float* cues,
                                           const uint8_t* known, float* states, size_t rows,
                                           size_t units, const char* json);

/* `states` is (rows, units) and `energies` (rows). */
WIDROW_API widrow_status widrow_energy_f64(const widrow_model* model, const double* states,
                                           double* energies, size_t rows, size_t units);
WIDROW_API widrow_status widrow_energy_f32(const widrow_model* model, const float* states,
                                           float* energies, size_t rows, size_t units);

/* Makes a BoltzmannMachine the Ising model E = sum h[i] s[i] + sum j[k] s[from[k]] s[to[k]], with
 * `units` values of s = -1 or +1 and `count` couplings, each pair named in one order only. `h` may
 * be NULL. widrow_assign also takes dense matrices, weights and QUBOs. */
WIDROW_API widrow_status widrow_set_ising_f64(widrow_model* model, const double* h,
                                              const int32_t* from, const int32_t* to,
                                              const double* j, size_t units, size_t count);
WIDROW_API widrow_status widrow_set_ising_f32(widrow_model* model, const float* h,
                                              const int32_t* from, const int32_t* to,
                                              const float* j, size_t units, size_t count);

/* `states` is (reads, units) and `energies` (reads). Either may be NULL. */
WIDROW_API widrow_status widrow_anneal(const widrow_model* model, int8_t* states, double* energies,
                                       size_t reads, size_t units, const char* json);
/* `states` is (chains, samples, units) and `energies` (chains, samples). Either may be NULL.
 * After WIDROW_OK, widrow_last_error is "", or warns that equilibrium was not reached. */
WIDROW_API widrow_status widrow_sample(const widrow_model* model, int8_t* states, double* energies,
                                       size_t chains, size_t samples, size_t units,
                                       const char* json);
/* The best `state` (units) that a search finds, and its `energy`. Either may be NULL. The epoch
 * callback gets the rounds done and the best energy; if a callback ends the search, the best state
 * so far still comes back. */
WIDROW_API widrow_status widrow_solve(const widrow_model* model, int8_t* state, double* energy,
                                      size_t units, const char* json);

/* ---- Learned arrays, under their Python names less the final underscore ----
 * `size` counts elements, and must be the array's. */

WIDROW_API widrow_status widrow_get_array_f64(const widrow_model* model, const char* name,
                                              double* values, size_t size);
WIDROW_API widrow_status widrow_get_array_f32(const widrow_model* model, const char* name,
                                              float* values, size_t size);
WIDROW_API widrow_status widrow_set_array_f64(widrow_model* model, const char* name,
                                              const double* values, size_t size);
WIDROW_API widrow_status widrow_set_array_f32(widrow_model* model, const char* name,
                                              const float* values, size_t size);

/* ---- Everything else, by name: each model's page lists its operations and arrays ---- */

enum widrow_dtype {
  WIDROW_F32 = 0,
  WIDROW_F64 = 1,
  WIDROW_I8 = 2,
  WIDROW_U8 = 3,
  WIDROW_I32 = 4,
  WIDROW_I64 = 5,
  WIDROW_U64 = 6,
  WIDROW_BOOL = 7 /* One byte, 0 or 1. */
};

/* A named row-major array: {"X", x, WIDROW_F64, 2, {rows, inputs}}. This layout never changes. */
typedef struct widrow_array {
  const char* name;
  const void* data;
  int32_t dtype;
  int32_t rank; /* 0 to 4 */
  size_t shape[4];
} widrow_array;

/* Named arrays that the library made. Release them with widrow_free_results. */
typedef struct widrow_results widrow_results;

/* widrow_fit and widrow_partial_fit for any data: "X", "y", "sample_weight", "classes". */
WIDROW_API widrow_status widrow_fit(widrow_model* model, const widrow_array* arrays, size_t count);
WIDROW_API widrow_status widrow_partial_fit(widrow_model* model, const widrow_array* arrays,
                                            size_t count, size_t epochs);
/* Starts afresh from given parameters, as Python's from_weights does. */
WIDROW_API widrow_status widrow_assign(widrow_model* model, const widrow_array* arrays,
                                       size_t count, const char* json);
/* Any operation that leaves the model unchanged. A lone result is called "result". */
WIDROW_API widrow_status widrow_call(const widrow_model* model, const char* operation,
                                     const widrow_array* arrays, size_t count, const char* json,
                                     widrow_results** out);
/* One result, under the array's own name, with its type and shape. */
WIDROW_API widrow_status widrow_get_array(const widrow_model* model, const char* name,
                                          widrow_results** out);
WIDROW_API widrow_status widrow_set_array(widrow_model* model, const widrow_array* array);

enum widrow_stop {
  WIDROW_STOP_GOAL = 0,
  WIDROW_STOP_PLATEAU = 1,
  WIDROW_STOP_BUDGET = 2,
  WIDROW_STOP_CALLBACK = 3,
  WIDROW_STOP_SOLVED = 4
};

/* How the latest fit ended: "stop" (a widrow_stop), "epochs", "errors" and "seed"; after a solve
 * also "rank", "condition" and "residual". */
WIDROW_API widrow_status widrow_report(const widrow_model* model, widrow_results** out);

/* NULL if there is none. The array lives as long as `results`. */
WIDROW_API const widrow_array* widrow_result(const widrow_results* results, const char* name);
WIDROW_API const widrow_array* widrow_result_at(const widrow_results* results, size_t index);
/* Copies a result of any type, which must have `size` elements. */
WIDROW_API widrow_status widrow_copy_result_f64(const widrow_results* results, const char* name,
                                                double* values, size_t size);
WIDROW_API widrow_status widrow_copy_result_f32(const widrow_results* results, const char* name,
                                                float* values, size_t size);
/* NULL is allowed. */
WIDROW_API void widrow_free_results(widrow_results* results);

#ifdef __cplusplus
}
#endif

#endif
