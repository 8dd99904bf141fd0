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

/* Makes a net for vectors of `inputs` values, or for images if that is 0. Returns null on failure.
 * `recipe` is a preset's name or the text of a JSON object; null gives the defaults.
 * `device` is "auto", "cpu", "cuda" or "cuda:N"; null is "auto". */
perceptile_net* perceptile_create(const char* recipe, const char* device, int32_t inputs, int32_t classes);
/* The same from a model file, whose layers replace the recipe's. A null `recipe` is the file's own. */
perceptile_net* perceptile_load(const char* file, const char* recipe, const char* device);
/* An existing file is replaced whole or not at all. */
int perceptile_save(const perceptile_net* net, const char* file);
/* Takes null too. */
void perceptile_destroy(perceptile_net* net);

/* Trains on the samples once: in order, undeformed, in the recipe's batches. Unless `loss` is null it gets
 * their mean loss. A net that diverges here stays diverged. */
int perceptile_step(perceptile_net* net, const float* samples, int64_t count, int32_t height, int32_t width,
                    const int32_t* labels, float rate, double* loss);

/* Called on the caller's thread after each epoch, counted from 1. A result other than 0 ends the fit. */
typedef int (*perceptile_callback)(void* context, int32_t epoch, double loss, int64_t validation_errors);

/* Runs the whole recipe from the net's present weights, and keeps those with the fewest validation errors.
 * If it fails the net is as it was. `after_epoch` may be null. */
int perceptile_fit(perceptile_net* net, const float* samples, int64_t count, int32_t height, int32_t width,
                   const int32_t* labels, perceptile_callback after_epoch, void* context);

/* Writes the best class of each sample to `labels`, [count], and the last layer's values before any squashing
 * to `scores`, [count, classes]. Either may be null. A regression has no labels, and its scores are the
 * predictions in the targets' own units. It runs on the calling thread. */
int perceptile_predict(const perceptile_net* net, const float* samples, int64_t count, int32_t height,
                       int32_t width, int32_t* labels, float* scores);

/* 0 for a null net. */
int32_t perceptile_class_count(const perceptile_net* net);
/* Lasts as long as the net. Null if there is no such class. */
const char* perceptile_class_name(const perceptile_net* net, int32_t label);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*,performance-enum-size) */

#endif
