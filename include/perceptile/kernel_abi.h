/* The interface between Perceptile and a GPU kernel. Plain C; docs/reference/kernel-abi.md has the rules.
 *
 * The caller owns every buffer, and all of them are in device memory. Matrices are row-major, with the
 * distance between rows given in elements. No result overlaps another operand, but an activation may be
 * called in place. A NaN in an input reaches each result that depends on it. `launch` enqueues work on the
 * stream and nothing else: it does not allocate, synchronise or keep state, and it can be captured in a CUDA
 * graph. */
#ifndef PERCEPTILE_KERNEL_ABI_H
#define PERCEPTILE_KERNEL_ABI_H

/* NOLINTBEGIN(modernize-*,performance-enum-size,readability-identifier-naming): this is C */
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define PERCEPTILE_ABI_VERSION 1
/* A deformation kernel declares this version instead. Version 1 had other formulas, and is refused. */
#define PERCEPTILE_DEFORM_ABI_VERSION 2
#define PERCEPTILE_ABI_VERSION_OF(operation) \
  ((operation) == PERCEPTILE_DEFORM ? PERCEPTILE_DEFORM_ABI_VERSION : PERCEPTILE_ABI_VERSION)

/* Fields that hold one of these constants are int32_t, whose size does not depend on the compiler. */
enum perceptile_operation {
  PERCEPTILE_LINEAR_FORWARD,
  PERCEPTILE_LINEAR_BACKWARD,
  PERCEPTILE_WEIGHT_UPDATE,
  PERCEPTILE_ACTIVATION_FORWARD,
  PERCEPTILE_ACTIVATION_BACKWARD,
  PERCEPTILE_LOSS,
  PERCEPTILE_DEFORM,
  PERCEPTILE_GEMM
};
enum perceptile_type { PERCEPTILE_FP32, PERCEPTILE_TF32, PERCEPTILE_FP16, PERCEPTILE_BF16, PERCEPTILE_UINT8 };
enum perceptile_activation {
  PERCEPTILE_IDENTITY,
  PERCEPTILE_SCALED_TANH, /* 1.7159 tanh(0.6666 z) */
  PERCEPTILE_TANH,
  PERCEPTILE_RELU, /* its slope at 0 is 0 */
  PERCEPTILE_SILU,
  PERCEPTILE_GELU, /* z times the normal distribution function of z, by erf and not by tanh */
  PERCEPTILE_SIGMOID,
  PERCEPTILE_ACTIVATION_COUNT
};
enum perceptile_loss { PERCEPTILE_SQUARED_ERROR, PERCEPTILE_CROSS_ENTROPY };
enum perceptile_interpolation { PERCEPTILE_BILINEAR, PERCEPTILE_BICUBIC };
enum perceptile_layout {
  PERCEPTILE_NT, /* a [rows, inputs], b [outputs, inputs] */
  PERCEPTILE_NN, /* a [rows, inputs], b [inputs, outputs] */
  PERCEPTILE_TN  /* a [inputs, rows], b [inputs, outputs] */
};

/* What a kernel may declare that it does not do. */
enum perceptile_omission {
  PERCEPTILE_NO_PADDED_ROWS = 1, /* each ld must be a row's length, rounded up to the kernel's alignment */
  PERCEPTILE_NO_SMOOTHING = 2,   /* a loss needs smoothing = 0 */
  PERCEPTILE_NO_Z = 4,           /* a linear layer does not store z */
  PERCEPTILE_NO_IN_PLACE = 8     /* an activation's result must lie apart from its inputs */
};

/* The size of one call. Every argument structure starts with it. An operation ignores what it does not name.
 */
typedef struct perceptile_dims {
  int64_t rows;
  int64_t inputs;
  int64_t outputs;
  int32_t activation;
  int32_t variant; /* the loss, the layout, or the type of a deformation's pixels */
} perceptile_dims;

/* Elements are of the kernel's storage type, as are those of the vectors below that are passed as void. */
typedef struct perceptile_input {
  const void* data;
  int64_t ld;
} perceptile_input;

typedef struct perceptile_output {
  void* data;
  int64_t ld;
} perceptile_output;

/* z = input * weights^T + bias, output = activation(z) */
typedef struct perceptile_linear_forward_args {
  perceptile_dims dims;
  perceptile_input input;   /* [rows, inputs] */
  perceptile_input weights; /* [outputs, inputs] */
  const void* bias;         /* [outputs] */
  perceptile_output z;      /* [rows, outputs] */
  perceptile_output output; /* [rows, outputs] */
} perceptile_linear_forward_args;

/* gradient = delta * weights */
typedef struct perceptile_linear_backward_args {
  perceptile_dims dims;
  perceptile_input delta;     /* [rows, outputs] */
  perceptile_input weights;   /* [outputs, inputs] */
  perceptile_output gradient; /* [rows, inputs] */
} perceptile_linear_backward_args;

/* weights = beta * weights + alpha * delta^T * input, bias = beta * bias + alpha * (column sums of delta).
 * With beta = 0 the old values are not read, which yields a plain gradient. */
typedef struct perceptile_weight_update_args {
  perceptile_dims dims;
  perceptile_input delta;    /* [rows, outputs] */
  perceptile_input input;    /* [rows, inputs] */
  perceptile_output weights; /* [outputs, inputs] */
  void* bias;                /* [outputs] */
  float alpha;
  float beta;
} perceptile_weight_update_args;

/* output = activation(z), both [rows, outputs]. In place, output is z. */
typedef struct perceptile_activation_forward_args {
  perceptile_dims dims;
  perceptile_input z;
  perceptile_output output;
} perceptile_activation_forward_args;

/* delta = gradient * activation'(z), all [rows, outputs]. In place, delta is gradient. */
typedef struct perceptile_activation_backward_args {
  perceptile_dims dims;
  perceptile_input z;
  perceptile_input gradient;
  perceptile_output delta;
} perceptile_activation_backward_args;

/* Each row's loss, and delta = scale * its gradient with respect to z. The label gives its class a
 * probability of 1 - smoothing and spreads the rest over all classes. Cross-entropy takes the softmax of z.
 * Squared error is half the summed square of activation(z) - (2 * probability - 1). */
typedef struct perceptile_loss_args {
  perceptile_dims dims;
  perceptile_input z;      /* [rows, outputs] */
  const int32_t* labels;   /* [rows] */
  float* loss;             /* [rows] */
  perceptile_output delta; /* [rows, outputs] */
  float smoothing;
  float scale;
} perceptile_loss_args;

/* The limits of a deformation, as in a recipe. Pairs are the bounds of a uniform draw. */
typedef struct perceptile_deformation {
  int32_t enabled; /* 0: only resize and map */
  float sigma[2], alpha[2], gamma[2];
  float angle, narrow_angle, shear, shift, stroke, contrast, noise;
} perceptile_deformation;

/* Makes a net's inputs for positions [first, first + rows) of an epoch's order. Each input is one look-up
 * in the stored image, for resize and warp together. kernels/reference/deform.hpp gives every draw and
 * formula. dims.inputs = height * width, dims.outputs = grid_height * grid_width. */
typedef struct perceptile_deform_args {
  perceptile_dims dims;
  const void* images;       /* [count, height, width] without padding, PERCEPTILE_UINT8 or PERCEPTILE_FP32 */
  const int32_t* labels;    /* [count] */
  perceptile_output output; /* [rows, outputs]: scale * intensity + offset */
  int32_t* output_labels;   /* [rows] */
  int64_t count, first;
  int64_t height, width, grid_height, grid_width;
  uint64_t seed;
  int32_t epoch;
  int32_t shuffle; /* 0: a position is the image's index */
  int32_t digits;  /* 1: labels 1 and 7 get the narrow angle */
  float scale, offset;
  perceptile_deformation deformation;
  int32_t interpolation;
} perceptile_deform_args;

/* c [rows, outputs] = beta * c + alpha * a * b, summed over `inputs`. With beta = 0, c is not read. */
typedef struct perceptile_gemm_args {
  perceptile_dims dims;
  perceptile_input a;
  perceptile_input b;
  perceptile_output c;
  float alpha;
  float beta;
} perceptile_gemm_args;

typedef struct perceptile_kernel {
  int32_t abi_version; /* PERCEPTILE_ABI_VERSION, or PERCEPTILE_DEFORM_ABI_VERSION */
  int32_t operation;
  int32_t storage;       /* the type of its matrices */
  int32_t arithmetic;    /* the narrowest type that it rounds operands to; sums are fp32 or better */
  int32_t deterministic; /* 1: the same call gives the same bits */
  int32_t alignment;     /* of each row's first byte, at most 128. A workspace is aligned to 256. */
  const char* name;
  int (*supports)(const perceptile_dims* dims);
  int64_t (*workspace_bytes)(const perceptile_dims* dims);
  /* `args` points to the operation's structure, `stream` is a cudaStream_t, and the result a cudaError_t. */
  int (*launch)(const void* args, void* workspace, void* stream);
  /* The activations that it computes, as 1U << PERCEPTILE_RELU | 1U << PERCEPTILE_TANH. It is never called
   * with another. 0 stands for the five from PERCEPTILE_IDENTITY to PERCEPTILE_SILU. */
  uint32_t activations;
  uint32_t omissions; /* any of perceptile_omission, joined by | */
} perceptile_kernel;

/* What a kernel's source file defines. */
extern const perceptile_kernel perceptile_exported_kernel;

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*,performance-enum-size,readability-identifier-naming) */

#endif
