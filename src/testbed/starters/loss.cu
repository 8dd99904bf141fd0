// Each row's loss, and delta = scale * its gradient with respect to z. dims.variant names the loss.
//
// A thread owns one row, which suits ten classes. For many, give a row a warp, so that its loads coalesce,
// and reduce with shuffles.
#include <cuda_runtime.h>

#include <cmath>
#include <cstdint>

#include "perceptile/kernel_abi.h"

namespace {

using std::int64_t;

constexpr int threads = 256;  // tune: 32 64 128 256 512
constexpr int64_t max_blocks = 65536;

// Rows are `ld` elements apart, which may be more than their length. An offset can need all 64 bits.
__device__ float load(perceptile_input matrix, int64_t row, int64_t column) {
  return static_cast<const float*>(matrix.data)[row * matrix.ld + column];
}

__device__ float& at(perceptile_output matrix, int64_t row, int64_t column) {
  return static_cast<float*>(matrix.data)[row * matrix.ld + column];
}

__device__ float activate(int activation, float z) {
  switch (activation) {
    case PERCEPTILE_SCALED_TANH:
      return 1.7159F * tanhf(0.6666F * z);
    case PERCEPTILE_TANH:
      return tanhf(z);
    case PERCEPTILE_RELU:
      return z < 0 ? 0 : z;  // unlike fmaxf, this lets NaN through
    case PERCEPTILE_SILU:
      return z / (1 + expf(-z));
    case PERCEPTILE_IDENTITY:
      return z;
    default:
      return NAN;
  }
}

// The derivative of the activation at z.
__device__ float slope(int activation, float z) {
  switch (activation) {
    case PERCEPTILE_SCALED_TANH: {
      const float t = tanhf(0.6666F * z);
      return 1.7159F * 0.6666F * (1 - t * t);
    }
    case PERCEPTILE_TANH: {
      const float t = tanhf(z);
      return 1 - t * t;
    }
    case PERCEPTILE_RELU:
      return z > 0 ? 1 : 0;
    case PERCEPTILE_SILU: {
      const float sigmoid = 1 / (1 + expf(-z));
      return sigmoid * (1 + z * (1 - sigmoid));
    }
    case PERCEPTILE_IDENTITY:
      return 1;
    default:
      return NAN;
  }
}

// The probability that a row's label gives to class k, after smoothing.
__device__ float target(const perceptile_loss_args& args, int64_t row, int64_t k) {
  return (k == args.labels[row] ? 1 - args.smoothing : 0) +
         args.smoothing / static_cast<float>(args.dims.outputs);
}

__device__ float cross_entropy(const perceptile_loss_args& args, int64_t row) {
  const int64_t classes = args.dims.outputs;
  // Taking the highest score off all of them leaves the softmax as it is, and keeps expf from overflowing.
  float peak = load(args.z, row, 0);
  for (int64_t k = 1; k < classes; ++k) peak = fmaxf(peak, load(args.z, row, k));
  float sum = 0;
  for (int64_t k = 0; k < classes; ++k) sum += expf(load(args.z, row, k) - peak);
  const float log_sum = logf(sum);

  float total = 0;
  for (int64_t k = 0; k < classes; ++k) {
    const float log_probability = load(args.z, row, k) - peak - log_sum;
    total -= target(args, row, k) * log_probability;
    at(args.delta, row, k) = args.scale * (expf(log_probability) - target(args, row, k));
  }
  return total;
}

__device__ float squared_error(const perceptile_loss_args& args, int64_t row) {
  float total = 0;
  for (int64_t k = 0; k < args.dims.outputs; ++k) {
    const float z = load(args.z, row, k);
    const float miss = activate(args.dims.activation, z) - (2 * target(args, row, k) - 1);
    total += miss * miss / 2;
    at(args.delta, row, k) = args.scale * miss * slope(args.dims.activation, z);
  }
  return total;
}

__global__ void loss(const perceptile_loss_args args) {
  const perceptile_dims dims = args.dims;
  const int64_t stride = int64_t{gridDim.x} * blockDim.x;
  for (int64_t row = int64_t{blockIdx.x} * blockDim.x + threadIdx.x; row < dims.rows; row += stride) {
    args.loss[row] =
        dims.variant == PERCEPTILE_CROSS_ENTROPY ? cross_entropy(args, row) : squared_error(args, row);
  }
}

// Return 0 for the sizes, activations or variants that the kernel does not serve.
int supports(const perceptile_dims* /*dims*/) { return 1; }

// Scratch memory to be passed to `launch`. It arrives with arbitrary contents.
int64_t workspace_bytes(const perceptile_dims* /*dims*/) { return 0; }

// Only enqueues work on the stream: no allocation, no synchronisation, and nothing kept between calls.
int launch(const void* arguments, void* /*workspace*/, void* stream) {
  const auto& args = *static_cast<const perceptile_loss_args*>(arguments);
  const int64_t needed = (args.dims.rows + threads - 1) / threads;
  const auto blocks = static_cast<unsigned>(needed < max_blocks ? needed : max_blocks);
  loss<<<blocks, threads, 0, static_cast<cudaStream_t>(stream)>>>(args);
  return cudaGetLastError();
}

}  // namespace

extern "C" const perceptile_kernel perceptile_exported_kernel = {
    .abi_version = PERCEPTILE_ABI_VERSION,
    .operation = PERCEPTILE_LOSS,
    .storage = PERCEPTILE_FP32,
    .arithmetic = PERCEPTILE_FP32,  // the narrowest type that operands are rounded to
    .deterministic = 1,             // 0 if the order of a sum can vary, as with float atomics
    .alignment = 4,                 // of each row, in bytes; float4 needs 16
    .name = "loss",
    .supports = supports,
    .workspace_bytes = workspace_bytes,
    .launch = launch,
    // The activations that it computes. It is never called with another.
    .activations = 1U << PERCEPTILE_IDENTITY | 1U << PERCEPTILE_SCALED_TANH | 1U << PERCEPTILE_TANH |
                   1U << PERCEPTILE_RELU | 1U << PERCEPTILE_SILU,
};
