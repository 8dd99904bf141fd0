// weights = beta * weights + alpha * delta^T * input, and the same for the bias, whose input is 1.
//
// A thread owns one parameter, so nothing is added atomically. With one row, reading and writing the weights
// bounds the speed: try float4. With many, stage tiles of both operands in shared memory.
#include <cuda_runtime.h>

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

__global__ void weight_update(const perceptile_weight_update_args args) {
  const perceptile_dims dims = args.dims;
  const int64_t stride = int64_t{gridDim.x} * blockDim.x;
  for (int64_t i = int64_t{blockIdx.x} * blockDim.x + threadIdx.x; i < dims.outputs * (dims.inputs + 1);
       i += stride) {
    const int64_t out = i / (dims.inputs + 1);
    const int64_t in = i % (dims.inputs + 1);
    const bool is_bias = in == dims.inputs;
    float sum = 0;
    for (int64_t row = 0; row < dims.rows; ++row)
      sum += load(args.delta, row, out) * (is_bias ? 1 : load(args.input, row, in));
    float& parameter = is_bias ? static_cast<float*>(args.bias)[out] : at(args.weights, out, in);
    // With beta = 0 the old value may be anything, and 0 * NaN is NaN.
    parameter = (args.beta == 0 ? 0 : args.beta * parameter) + args.alpha * sum;
  }
}

// Return 0 for the sizes, activations or variants that the kernel does not serve.
int supports(const perceptile_dims* /*dims*/) { return 1; }

// Scratch memory to be passed to `launch`. It arrives with arbitrary contents.
int64_t workspace_bytes(const perceptile_dims* /*dims*/) { return 0; }

// Only enqueues work on the stream: no allocation, no synchronisation, and nothing kept between calls.
int launch(const void* arguments, void* /*workspace*/, void* stream) {
  const auto& args = *static_cast<const perceptile_weight_update_args*>(arguments);
  const int64_t needed = (args.dims.outputs * (args.dims.inputs + 1) + threads - 1) / threads;
  const auto blocks = static_cast<unsigned>(needed < max_blocks ? needed : max_blocks);
  weight_update<<<blocks, threads, 0, static_cast<cudaStream_t>(stream)>>>(args);
  return cudaGetLastError();
}

}  // namespace

extern "C" const perceptile_kernel perceptile_exported_kernel = {
    .abi_version = PERCEPTILE_ABI_VERSION,
    .operation = PERCEPTILE_WEIGHT_UPDATE,
    .storage = PERCEPTILE_FP32,
    .arithmetic = PERCEPTILE_FP32,  // the narrowest type that operands are rounded to
    .deterministic = 1,             // 0 if the order of a sum can vary, as with float atomics
    .alignment = 4,                 // of each row, in bytes; float4 needs 16
    .name = "weight-update",
    .supports = supports,
    .workspace_bytes = workspace_bytes,
    .launch = launch,
};
