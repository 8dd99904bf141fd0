// z = input * weights^T + bias, and output = activation(z).
//
// At first a thread owns one element of z, and the loads of the weights do not coalesce. `optimize` can give
// a sum more lanes, and a thread more rows. To go faster still, stage tiles of both operands in shared
// memory.
#include <cuda_runtime.h>

#include <cmath>
#include <cstdint>

#include "perceptile/kernel_abi.h"

namespace {

using std::int64_t;

constexpr int threads = 256;  // tune: 32 64 128 256 512
// The threads that share each sum, and the rows whose sums they compute together.
constexpr int lanes = 1;            // tune: 1 2 4 8 16 32
constexpr int rows_per_thread = 1;  // tune: 1 2 4 8 16
constexpr int64_t max_blocks = INT32_MAX;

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

// Adds up the parts of a sum, in the first of the lanes that share it. Those from `terms` on have no part.
__device__ float across_lanes(float part, int64_t terms) {
  const unsigned mask = ~0U >> (32 - lanes) << (threadIdx.x % 32 / lanes * lanes);
  for (int distance = lanes / 2; distance > 0; distance /= 2) {
    if (distance < terms) part += __shfl_xor_sync(mask, part, distance);
  }
  return part;
}

__host__ __device__ int64_t work_items(const perceptile_dims& dims) {
  return (dims.rows + rows_per_thread - 1) / rows_per_thread * dims.outputs;
}

__global__ void linear_forward(const perceptile_linear_forward_args args) {
  const perceptile_dims dims = args.dims;
  const auto lane = static_cast<int>(threadIdx.x % lanes);
  const int64_t stride = int64_t{gridDim.x} * blockDim.x / lanes;
  for (int64_t i = (int64_t{blockIdx.x} * blockDim.x + threadIdx.x) / lanes; i < work_items(dims);
       i += stride) {
    const int64_t first = i / dims.outputs * rows_per_thread;
    const int64_t out = i % dims.outputs;
    float sums[rows_per_thread] = {};
    for (int64_t in = lane; in < dims.inputs; in += lanes) {
      const float weight = load(args.weights, out, in);
#pragma unroll
      for (int own = 0; own < rows_per_thread; ++own) {
        // Past the last row a sum repeats it, so that no test keeps the loads apart.
        const int64_t row = first + own < dims.rows ? first + own : dims.rows - 1;
        sums[own] += load(args.input, row, in) * weight;
      }
    }
#pragma unroll
    for (int own = 0; own < rows_per_thread; ++own) {
      const int64_t row = first + own;
      if (row >= dims.rows) break;
      const float sum = across_lanes(sums[own], dims.inputs);
      if (lane > 0) continue;
      const float z = sum + static_cast<const float*>(args.bias)[out];
      at(args.z, row, out) = z;
      at(args.output, row, out) = activate(dims.activation, z);
    }
  }
}

// Return 0 for the sizes, activations or variants that the kernel does not serve.
int supports(const perceptile_dims* /*dims*/) { return 1; }

// Scratch memory to be passed to `launch`. It arrives with arbitrary contents.
int64_t workspace_bytes(const perceptile_dims* /*dims*/) { return 0; }

// Only enqueues work on the stream: no allocation, no synchronisation, and nothing kept between calls.
int launch(const void* arguments, void* /*workspace*/, void* stream) {
  const auto& args = *static_cast<const perceptile_linear_forward_args*>(arguments);
  const int64_t needed = (work_items(args.dims) * lanes + threads - 1) / threads;
  const auto blocks = static_cast<unsigned>(needed < max_blocks ? needed : max_blocks);
  linear_forward<<<blocks, threads, 0, static_cast<cudaStream_t>(stream)>>>(args);
  return cudaGetLastError();
}

}  // namespace

extern "C" const perceptile_kernel perceptile_exported_kernel = {
    .abi_version = PERCEPTILE_ABI_VERSION,
    .operation = PERCEPTILE_LINEAR_FORWARD,
    .storage = PERCEPTILE_FP32,
    .arithmetic = PERCEPTILE_FP32,  // the narrowest type that operands are rounded to
    .deterministic = 1,             // 0 if the order of a sum can vary, as with float atomics
    .alignment = 4,                 // of each row, in bytes; float4 needs 16
    .name = "linear-forward",
    .supports = supports,
    .workspace_bytes = workspace_bytes,
    .launch = launch,
    // The activations that it computes. It is never called with another.
    .activations = 1U << PERCEPTILE_IDENTITY | 1U << PERCEPTILE_SCALED_TANH | 1U << PERCEPTILE_TANH |
                   1U << PERCEPTILE_RELU | 1U << PERCEPTILE_SILU,
};
