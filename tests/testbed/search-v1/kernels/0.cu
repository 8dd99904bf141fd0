#include <cuda_runtime.h>

#include "perceptile/kernel_abi.h"

constexpr int threads = 256;  // tune: 128 256

__global__ void relu(perceptile_activation_forward_args a) {
  for (int64_t row = blockIdx.x; row < a.dims.rows; row += gridDim.x) {
    for (int64_t at = threadIdx.x; at < a.dims.outputs; at += threads) {
      const float z = static_cast<const float*>(a.z.data)[row * a.z.ld + at];
      static_cast<float*>(a.output.data)[row * a.output.ld + at] = z < 0 ? 0 : z;
    }
  }
}

extern "C" const perceptile_kernel perceptile_exported_kernel = {
    .abi_version = 1, .operation = PERCEPTILE_ACTIVATION_FORWARD, .storage = PERCEPTILE_FP32,
    .arithmetic = PERCEPTILE_FP32, .deterministic = 1, .alignment = 4, .name = "relu",
    .supports = [](const perceptile_dims* dims) -> int { return dims->activation == PERCEPTILE_RELU; },
    .workspace_bytes = [](const perceptile_dims*) -> int64_t { return 0; },
    .launch = [](const void* args, void*, void* stream) -> int {
      relu<<<4, threads, 0, static_cast<cudaStream_t>(stream)>>>(*static_cast<const perceptile_activation_forward_args*>(args));
      return cudaGetLastError();
    }};
