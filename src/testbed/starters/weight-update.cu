// weights = beta * weights + alpha * delta^T * input, and the same for the bias, whose input is 1.
//
// At first a thread owns one parameter. `optimize` can give a sum more lanes, and a thread more outputs. With
// one row, reading and writing the weights bounds the speed: try float4. With many, stage tiles in shared
// memory.
#include <cuda_runtime.h>

#include <cstdint>

#include "perceptile/kernel_abi.h"

namespace {

using std::int64_t;

constexpr int threads = 256;  // tune: 32 64 128 256 512
// The threads that share each sum, and the outputs whose sums they compute together.
constexpr int lanes = 1;               // tune: 1 2 4 8 16 32
constexpr int outputs_per_thread = 1;  // tune: 1 2 4 8 16
constexpr int64_t max_blocks = INT32_MAX;

// Rows are `ld` elements apart, which may be more than their length. An offset can need all 64 bits.
__device__ float load(perceptile_input matrix, int64_t row, int64_t column) {
  return static_cast<const float*>(matrix.data)[row * matrix.ld + column];
}

__device__ float& at(perceptile_output matrix, int64_t row, int64_t column) {
  return static_cast<float*>(matrix.data)[row * matrix.ld + column];
}

// Adds up the parts of a sum, in the first of the lanes that share it. Those from `terms` on have no part.
__device__ float across_lanes(float part, int64_t terms) {
  const unsigned mask = ~0U >> (32 - lanes) << (threadIdx.x % 32 / lanes * lanes);
  for (int distance = lanes / 2; distance > 0; distance /= 2) {
    if (distance < terms) part += __shfl_xor_sync(mask, part, distance);
  }
  return part;
}

__host__ __device__ int64_t work_items(const perceptile_dims& dims) {
  return (dims.outputs + outputs_per_thread - 1) / outputs_per_thread * (dims.inputs + 1);
}

__global__ void weight_update(const perceptile_weight_update_args args) {
  const perceptile_dims dims = args.dims;
  const auto lane = static_cast<int>(threadIdx.x % lanes);
  const int64_t stride = int64_t{gridDim.x} * blockDim.x / lanes;
  for (int64_t i = (int64_t{blockIdx.x} * blockDim.x + threadIdx.x) / lanes; i < work_items(dims);
       i += stride) {
    const int64_t first = i / (dims.inputs + 1) * outputs_per_thread;
    const int64_t in = i % (dims.inputs + 1);
    float sums[outputs_per_thread] = {};
    for (int64_t row = lane; row < dims.rows; row += lanes) {
      const float input = in == dims.inputs ? 1 : load(args.input, row, in);
#pragma unroll
      for (int own = 0; own < outputs_per_thread; ++own) {
        const int64_t out = first + own;
        if (own == 0 || out < dims.outputs) sums[own] += load(args.delta, row, out) * input;
      }
    }
#pragma unroll
    for (int own = 0; own < outputs_per_thread; ++own) {
      const int64_t out = first + own;
      if (out >= dims.outputs) break;
      const float sum = across_lanes(sums[own], dims.rows);
      if (lane > 0) continue;
      float& parameter = in == dims.inputs ? static_cast<float*>(args.bias)[out] : at(args.weights, out, in);
      // With beta = 0 the old value may be anything, and 0 * NaN is NaN.
      parameter = (args.beta == 0 ? 0 : args.beta * parameter) + args.alpha * sum;
    }
  }
}

// Return 0 for the sizes, activations or variants that the kernel does not serve.
int supports(const perceptile_dims* /*dims*/) { return 1; }

// Scratch memory to be passed to `launch`. It arrives with arbitrary contents.
int64_t workspace_bytes(const perceptile_dims* /*dims*/) { return 0; }

// Only enqueues work on the stream: no allocation, no synchronisation, and nothing kept between calls.
int launch(const void* arguments, void* /*workspace*/, void* stream) {
  const auto& args = *static_cast<const perceptile_weight_update_args*>(arguments);
  const int64_t needed = (work_items(args.dims) * lanes + threads - 1) / threads;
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
