/* Perceptile for C, and so for any language: the shared library libperceptile. docs/reference/library.md
 * describes it.
 *
 * Samples are `count` blocks of `height` x `width` floats, row by row. A net of images takes any size, with
 * pixels from 0 (background) to 1 (full ink). A net of vectors takes a height of 1 and its own width. Labels
 * count from 0. A net that was trained on a table takes a value for each of its features: a number, a
 * category's index in the feature's list, or NaN for a gap. Strings are UTF-8. No pointer is kept after a
 * call.
 *
 * Calls that take a const net may overlap with each other. The others need their net to themselves. */
#ifndef PERCEPTILE_PERCEPTILE_H
#define PERCEPTILE_PERCEPTILE_H

/* NOLINTBEGIN(modernize-*,performance-enum-size): this is C */
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* What the calls that return an int return. The program exits with the same numbers. */
enum perceptile_status {
  PERCEPTILE_OK,
  PERCEPTILE_DIVERGED, /* the loss or the weights stopped being finite */
  PERCEPTILE_FAILED    /* bad input, or a machine that cannot do what was asked */
};

typedef struct perceptile_net perceptile_net;

/* Why this thread's latest failed call failed, or "". The text lasts until its next failure. */
const char* perceptile_last_error(void);

/* Makes a net for vectors of `inputs` values, or for images if that is 0. `classes` is its number of outputs.
 * Returns null on failure. `recipe` is a preset's name or the text of a JSON object; null gives the defaults.
 * `device` is "auto", "cpu", "cuda" or "cuda:N"; null is "auto". */
perceptile_net* perceptile_create(const char* recipe, const char* device, int32_t inputs, int32_t classes);
/* The same from a model file, whose layers replace the recipe's. A null `recipe` is the file's own. */
perceptile_net* perceptile_load(const char* file, const char* recipe, const char* device);
/* An existing file is replaced whole or not at all. */
int perceptile_save(const perceptile_net* net, const char* file);
/* Takes null too. */
void perceptile_destroy(perceptile_net* net);

/* Trains on the samples once: in order, undeformed, in the recipe's batches. Unless `loss` is null it gets
 * their mean loss. It starts the sums of perceptile_take_stats afresh. */
int perceptile_step(perceptile_net* net, const float* samples, int64_t count, int32_t height, int32_t width,
                    const int32_t* labels, float rate, double* loss);

/* Called on the caller's thread after each epoch, counted from 1. A result other than 0 ends the fit. */
typedef int (*perceptile_callback)(void* context, int32_t epoch, double loss, int64_t validation_errors);

/* Runs the whole recipe from the net's present weights, and keeps those with the fewest validation errors.
 * A net of vectors that has not been trained first learns to standardise them, and from then on counts as
 * trained on a table. If it fails the net is as it was. `after_epoch` may be null. */
int perceptile_fit(perceptile_net* net, const float* samples, int64_t count, int32_t height, int32_t width,
                   const int32_t* labels, perceptile_callback after_epoch, void* context);

/* Writes the best class of each sample to `labels`, [count], and the last layer's values before any squashing
 * to `scores`, [count, classes]. Either may be null. A regression has no labels, and its scores are the
 * predictions in the targets' own units. It runs on the net's device, in fp32. */
int perceptile_predict(const perceptile_net* net, const float* samples, int64_t count, int32_t height,
                       int32_t width, int32_t* labels, float* scores);

/* The calls below are those of the C++ class Net, which docs/reference/net.md describes. They work on the
 * net's own inputs and outputs, and leave out the resizing, encoding and scaling of the calls above. `stream`
 * is a cudaStream_t, or null. */

enum perceptile_element {
  PERCEPTILE_FLOAT32,
  PERCEPTILE_FLOAT16,
  PERCEPTILE_BFLOAT16,
  PERCEPTILE_FLOAT64,
  PERCEPTILE_INT32,
  PERCEPTILE_INT64
};

enum perceptile_memory { PERCEPTILE_HOST, PERCEPTILE_DEVICE };

/* Stored row by row. A call writes only to the matrices that are its results. */
typedef struct perceptile_matrix {
  void* data;
  int64_t rows;
  int64_t columns;
  int64_t stride;  /* elements from one row to the next; 0 means `columns` */
  int32_t element; /* a perceptile_element */
  int32_t memory;  /* a perceptile_memory */
} perceptile_matrix;

/* Turns samples into the net's inputs, [count, perceptile_input_count]. */
int perceptile_inputs_for(const perceptile_net* net, const float* samples, int64_t count, int32_t height,
                          int32_t width, float* inputs);

/* The last layer's values before any squashing; on a GPU, in the recipe's precision. */
int perceptile_infer(const perceptile_net* net, const perceptile_matrix* x, const perceptile_matrix* y,
                     void* stream);
/* `targets` are integer labels, [rows, 1], or floats, [rows, classes]. `weights`, [rows, 1], may be null. */
int perceptile_train(perceptile_net* net, const perceptile_matrix* x, const perceptile_matrix* targets,
                     const perceptile_matrix* weights, float rate, void* stream);
/* Waits, and gives the mean loss and the errors of the rows that were trained on since the last such call.
 * Either may be null. It fails if a step on the device was skipped. */
int perceptile_take_stats(perceptile_net* net, void* stream, double* loss, int64_t* errors);

/* For the caller's own loss. `dx` may be null. */
int perceptile_forward(perceptile_net* net, const perceptile_matrix* x, const perceptile_matrix* y,
                       void* stream);
int perceptile_backward(perceptile_net* net, const perceptile_matrix* dy, const perceptile_matrix* dx,
                        void* stream);
int perceptile_update(perceptile_net* net, float rate, void* stream);
/* For the caller's own optimiser. `flat` is [1, perceptile_parameter_count], in fp32. */
int perceptile_gradient(perceptile_net* net, const perceptile_matrix* flat, void* stream);
int perceptile_set_parameters(perceptile_net* net, const perceptile_matrix* flat, void* stream);

/* The whole state, the optimiser's too. The file is also a model. */
int perceptile_save_state(perceptile_net* net, const char* file);
perceptile_net* perceptile_load_state(const char* file, const char* device);
/* Sets `size`, and fills `buffer` unless that is null. */
int perceptile_state_to_memory(perceptile_net* net, void* buffer, int64_t capacity, int64_t* size);
perceptile_net* perceptile_state_from_memory(const void* buffer, int64_t size, const char* device);

/* These three give 0 for a null net. The classes of a regression are its outputs. */
int32_t perceptile_input_count(const perceptile_net* net);
int64_t perceptile_parameter_count(const perceptile_net* net);
int32_t perceptile_class_count(const perceptile_net* net);
/* Lasts as long as the net. Null if there is no such class. */
const char* perceptile_class_name(const perceptile_net* net, int32_t label);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*,performance-enum-size) */

#endif
