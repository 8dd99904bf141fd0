// A loss with a block for each row.
#pragma once

#include "kernel.cuh"

template <void (*Kernel)(Loss), int Threads, int SharedFloats = 0>
cudaError_t launch_rows(const Loss& args, float* /*workspace*/, cudaStream_t stream) {
  Kernel<<<static_cast<unsigned>(args.dims.rows), Threads, SharedFloats * sizeof(float), stream>>>(args);
  return cudaGetLastError();
}

/// Writes the deltas of this thread's classes and returns their loss.
__device__ inline float own_loss(const Loss& args) {
  return row_loss(args, blockIdx.x, static_cast<int>(threadIdx.x), static_cast<int>(blockDim.x));
}

__device__ inline float total_of(const float* values, int64_t count) {
  float sum = 0;
  for (int64_t i = 0; i < count; ++i) sum += values[i];
  return sum;
}
