// output = activation(z)
//
// A thread owns one element, and memory should bound the speed. To get there, avoid the 64-bit division, and
// declare an alignment of 16 so as to move four elements at a time.
#include <cuda_runtime.h>

#include <cmath>
#include <cstdint>

#include "perceptile/kernel_abi.h"

namespace {

using std::int64_t;

constexpr int threads = 256;            // tune: 32 64 128 256 512
constexpr int elements_per_thread = 1;  // tune: 1 2 4 8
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

__global__ void activation_forward(const perceptile_activation_forward_args args) {
  const perceptile_dims dims = args.dims;
  const int64_t stride = int64_t{gridDim.x} * blockDim.x;
  for (int64_t i = int64_t{blockIdx.x} * blockDim.x + threadIdx.x; i < dims.rows * dims.outputs;
       i += stride) {
    const int64_t row = i / dims.outputs;
    const int64_t column = i % dims.outputs;
    at(args.output, row, column) = activate(dims.activation, load(args.z, row, column));
  }
}

// Return 0 for the sizes, activations or variants that the kernel does not serve.
int supports(const perceptile_dims* /*dims*/) { return 1; }

// Scratch memory to be passed to `launch`. It arrives with arbitrary contents.
int64_t workspace_bytes(const perceptile_dims* /*dims*/) { return 0; }

// Only enqueues work on the stream: no allocation, no synchronisation, and nothing kept between calls.
int launch(const void* arguments, void* /*workspace*/, void* stream) {
  const auto& args = *static_cast<const perceptile_activation_forward_args*>(arguments);
  const int64_t needed =
      (args.dims.rows * args.dims.outputs - 1) / (int64_t{threads} * elements_per_thread) + 1;
  const auto blocks = static_cast<unsigned>(needed < max_blocks ? needed : max_blocks);
  activation_forward<<<blocks, threads, 0, static_cast<cudaStream_t>(stream)>>>(args);
  return cudaGetLastError();
}

}  // namespace

extern "C" const perceptile_kernel perceptile_exported_kernel = {
    .abi_version = PERCEPTILE_ABI_VERSION,
    .operation = PERCEPTILE_ACTIVATION_FORWARD,
    .storage = PERCEPTILE_FP32,
    .arithmetic = PERCEPTILE_FP32,  // the narrowest type that operands are rounded to
    .deterministic = 1,             // 0 if the order of a sum can vary, as with float atomics
    .alignment = 4,                 // of each row, in bytes; float4 needs 16
    .name = "activation-forward",
    .supports = supports,
    .workspace_bytes = workspace_bytes,
    .launch = launch,
    // The activations that it computes. It is never called with another.
    .activations = 1U << PERCEPTILE_IDENTITY | 1U << PERCEPTILE_SCALED_TANH | 1U << PERCEPTILE_TANH |
                   1U << PERCEPTILE_RELU | 1U << PERCEPTILE_SILU,
};
