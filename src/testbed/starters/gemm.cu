// c = beta * c + alpha * a * b, in the three layouts that training needs.
//
// A thread owns one element of c, and makes two loads for each multiplication. To go faster, stage tiles of
// both operands in shared memory, then let each thread keep a small tile of sums in registers.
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

__global__ void gemm(const perceptile_gemm_args args) {
  const perceptile_dims dims = args.dims;
  const int64_t stride = int64_t{gridDim.x} * blockDim.x;
  for (int64_t i = int64_t{blockIdx.x} * blockDim.x + threadIdx.x; i < dims.rows * dims.outputs;
       i += stride) {
    const int64_t row = i / dims.outputs;
    const int64_t column = i % dims.outputs;
    float sum = 0;
    for (int64_t k = 0; k < dims.inputs; ++k) {
      const float a = dims.variant == PERCEPTILE_TN ? load(args.a, k, row) : load(args.a, row, k);
      const float b = dims.variant == PERCEPTILE_NT ? load(args.b, column, k) : load(args.b, k, column);
      sum += a * b;
    }
    float& c = at(args.c, row, column);
    // With beta = 0 the old value may be anything, and 0 * NaN is NaN.
    c = (args.beta == 0 ? 0 : args.beta * c) + args.alpha * sum;
  }
}

// Return 0 for the sizes, activations or variants that the kernel does not serve.
int supports(const perceptile_dims* /*dims*/) { return 1; }

// Scratch memory to be passed to `launch`. It arrives with arbitrary contents.
int64_t workspace_bytes(const perceptile_dims* /*dims*/) { return 0; }

// Only enqueues work on the stream: no allocation, no synchronisation, and nothing kept between calls.
int launch(const void* arguments, void* /*workspace*/, void* stream) {
  const auto& args = *static_cast<const perceptile_gemm_args*>(arguments);
  const int64_t needed = (args.dims.rows * args.dims.outputs + threads - 1) / threads;
  const auto blocks = static_cast<unsigned>(needed < max_blocks ? needed : max_blocks);
  gemm<<<blocks, threads, 0, static_cast<cudaStream_t>(stream)>>>(args);
  return cudaGetLastError();
}

}  // namespace

extern "C" const perceptile_kernel perceptile_exported_kernel = {
    .abi_version = PERCEPTILE_ABI_VERSION,
    .operation = PERCEPTILE_GEMM,
    .storage = PERCEPTILE_FP32,
    .arithmetic = PERCEPTILE_FP32,  // the narrowest type that operands are rounded to
    .deterministic = 1,             // 0 if the order of a sum can vary, as with float atomics
    .alignment = 4,                 // of each row, in bytes; float4 needs 16
    .name = "gemm",
    .supports = supports,
    .workspace_bytes = workspace_bytes,
    .launch = launch,
};
