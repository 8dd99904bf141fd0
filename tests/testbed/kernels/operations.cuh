// A correct version of each operation but the deformation, in pieces that a test kernel can replace one by
// one.
#pragma once

#include <cuda_runtime.h>

#include <cstdint>

#include "perceptile/kernel_abi.h"

using std::int64_t;

using Forward = perceptile_linear_forward_args;
using Backward = perceptile_linear_backward_args;
using Update = perceptile_weight_update_args;
using ActivationForward = perceptile_activation_forward_args;
using ActivationBackward = perceptile_activation_backward_args;
using Loss = perceptile_loss_args;
using Deform = perceptile_deform_args;
using Gemm = perceptile_gemm_args;

template <typename T = float>
__device__ const T& at(perceptile_input matrix, int64_t row, int64_t column) {
  return static_cast<const T*>(matrix.data)[row * matrix.ld + column];
}

template <typename T = float>
__device__ T& at(perceptile_output matrix, int64_t row, int64_t column) {
  return static_cast<T*>(matrix.data)[row * matrix.ld + column];
}

struct Activated {
  float value;
  float slope;
};

__device__ inline Activated activate(int activation, float z) {
  if (activation == PERCEPTILE_IDENTITY) return {z, 1};
  if (activation == PERCEPTILE_RELU) return {z < 0 ? 0 : z, z > 0 ? 1.0F : 0.0F};
  if (activation == PERCEPTILE_SILU) {
    const float sigmoid = 1 / (1 + expf(-z));
    return {z * sigmoid, sigmoid * (1 + z * (1 - sigmoid))};
  }
  const float height = activation == PERCEPTILE_SCALED_TANH ? 1.7159F : 1;
  const float steepness = activation == PERCEPTILE_SCALED_TANH ? 0.6666F : 1;
  const float t = tanhf(steepness * z);
  return {height * t, height * steepness * (1 - t * t)};
}

/// The elements that an operation writes, and how many terms each of them sums.
struct Extent {
  int64_t rows;
  int64_t columns;
  int64_t depth;

  [[nodiscard]] __host__ __device__ int64_t elements() const { return rows * columns; }
};

template <typename Args>
__host__ __device__ Extent extent(const Args& args) {
  return {args.dims.rows, args.dims.outputs, args.dims.inputs};
}
__host__ __device__ inline Extent extent(const Backward& args) {
  return {args.dims.rows, args.dims.inputs, args.dims.outputs};
}
/// The bias is one more column of the weights.
__host__ __device__ inline Extent extent(const Update& args) {
  return {args.dims.outputs, args.dims.inputs + 1, args.dims.rows};
}
/// A whole row counts as one element.
__host__ __device__ inline Extent extent(const Loss& args) { return {args.dims.rows, 1, args.dims.outputs}; }

// Each of the four products sums left(row, k) * right(column, k) over k, and hands the sum to `finish`.

__device__ inline float left(const Forward& args, int64_t row, int64_t k) { return at(args.input, row, k); }
__device__ inline float right(const Forward& args, int64_t column, int64_t k) {
  return at(args.weights, column, k);
}
template <typename T = float>
__device__ void finish(const Forward& args, int64_t row, int64_t column, float sum) {
  const float z = sum + static_cast<float>(static_cast<const T*>(args.bias)[column]);
  at<T>(args.z, row, column) = static_cast<T>(z);
  at<T>(args.output, row, column) = static_cast<T>(activate(args.dims.activation, z).value);
}

__device__ inline float left(const Backward& args, int64_t row, int64_t k) { return at(args.delta, row, k); }
__device__ inline float right(const Backward& args, int64_t column, int64_t k) {
  return at(args.weights, k, column);
}
__device__ inline void finish(const Backward& args, int64_t row, int64_t column, float sum) {
  at(args.gradient, row, column) = sum;
}

__device__ inline float left(const Update& args, int64_t row, int64_t k) { return at(args.delta, k, row); }
__device__ inline float right(const Update& args, int64_t column, int64_t k) {
  return column == args.dims.inputs ? 1 : at(args.input, k, column);
}
__device__ inline float& parameter(const Update& args, int64_t row, int64_t column) {
  return column == args.dims.inputs ? static_cast<float*>(args.bias)[row] : at(args.weights, row, column);
}
__device__ inline void finish(const Update& args, int64_t row, int64_t column, float sum) {
  float& value = parameter(args, row, column);
  value = (args.beta == 0 ? 0 : args.beta * value) + args.alpha * sum;
}

__device__ inline float left(const Gemm& args, int64_t row, int64_t k) {
  return args.dims.variant == PERCEPTILE_TN ? at(args.a, k, row) : at(args.a, row, k);
}
__device__ inline float right(const Gemm& args, int64_t column, int64_t k) {
  return args.dims.variant == PERCEPTILE_NT ? at(args.b, column, k) : at(args.b, k, column);
}
__device__ inline void finish(const Gemm& args, int64_t row, int64_t column, float sum) {
  float& value = at(args.c, row, column);
  value = (args.beta == 0 ? 0 : args.beta * value) + args.alpha * sum;
}

/// The sum of an element's terms first, first + step and so on, up to `end`.
template <typename Args>
__device__ float dot(const Args& args, int64_t row, int64_t column, int64_t first, int64_t end,
                     int64_t step = 1) {
  float sum = 0;
  for (int64_t k = first; k < end; k += step) sum += left(args, row, k) * right(args, column, k);
  return sum;
}

template <typename Args>
__device__ float dot(const Args& args, int64_t row, int64_t column) {
  return dot(args, row, column, 0, extent(args).depth);
}

/// An element's whole sum, with each operand first passed through `narrow`.
template <typename Args, typename Narrow>
__device__ float narrowed_dot(const Args& args, int64_t row, int64_t column, Narrow narrow) {
  float sum = 0;
  for (int64_t k = 0; k < extent(args).depth; ++k)
    sum += narrow(left(args, row, k)) * narrow(right(args, column, k));
  return sum;
}

// The losses. Several threads can share a row by each taking classes first, first + step and so on.

__device__ inline float target(const Loss& args, int64_t row, int64_t k) {
  return (k == args.labels[row] ? 1 - args.smoothing : 0) +
         args.smoothing / static_cast<float>(args.dims.outputs);
}

__device__ inline float highest_score(const Loss& args, int64_t row) {
  float peak = at(args.z, row, 0);
  for (int64_t k = 1; k < args.dims.outputs; ++k) peak = fmaxf(peak, at(args.z, row, k));
  return peak;
}

__device__ inline float sum_of_powers(const Loss& args, int64_t row, float peak, int first = 0,
                                      int step = 1) {
  float sum = 0;
  for (int64_t k = first; k < args.dims.outputs; k += step) sum += expf(at(args.z, row, k) - peak);
  return sum;
}

/// Writes the classes' deltas and returns their loss. Squared error ignores `peak` and `powers`.
__device__ inline float loss_terms(const Loss& args, int64_t row, float peak, float powers, int first = 0,
                                   int step = 1) {
  float total = 0;
  for (int64_t k = first; k < args.dims.outputs; k += step) {
    const float z = at(args.z, row, k);
    if (args.dims.variant == PERCEPTILE_CROSS_ENTROPY) {
      const float log_probability = z - peak - logf(powers);
      total -= target(args, row, k) * log_probability;
      at(args.delta, row, k) = args.scale * (expf(log_probability) - target(args, row, k));
    } else {
      const Activated unit = activate(args.dims.activation, z);
      const float miss = unit.value - (2 * target(args, row, k) - 1);
      total += miss * miss / 2;
      at(args.delta, row, k) = args.scale * miss * unit.slope;
    }
  }
  return total;
}

__device__ inline float row_loss(const Loss& args, int64_t row, int first = 0, int step = 1) {
  const float peak = highest_score(args, row);
  return loss_terms(args, row, peak, sum_of_powers(args, row, peak), first, step);
}

// `compute` does all the work of one element.

template <typename Args>
__device__ void compute(const Args& args, int64_t row, int64_t column) {
  finish(args, row, column, dot(args, row, column));
}
__device__ inline void compute(const ActivationForward& args, int64_t row, int64_t column) {
  at(args.output, row, column) = activate(args.dims.activation, at(args.z, row, column)).value;
}
__device__ inline void compute(const ActivationBackward& args, int64_t row, int64_t column) {
  at(args.delta, row, column) =
      at(args.gradient, row, column) * activate(args.dims.activation, at(args.z, row, column)).slope;
}
__device__ inline void compute(const Loss& args, int64_t row, int64_t /*column*/) {
  args.loss[row] = row_loss(args, row);
}
