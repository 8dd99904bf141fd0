// A product whose depth is dealt out to `parts` blocks, by blockIdx.y, with the sums meeting in the
// workspace.
#pragma once

#include "kernel.cuh"

constexpr int parts = 8;

template <typename Args>
__device__ float own_part(const Args& args, int64_t row, int64_t column) {
  return dot(args, row, column, blockIdx.y, extent(args).depth, parts);
}

template <typename Args>
__device__ int64_t slot(const Args& args, int64_t row, int64_t column, int64_t part = 0) {
  return part * extent(args).elements() + row * extent(args).columns + column;
}

template <typename Args>
__global__ void store_parts(Args args, float* sums) {
  each_element(args, [&](int64_t row, int64_t column) {
    sums[slot(args, row, column, blockIdx.y)] = own_part(args, row, column);
  });
}

template <typename Args>
__global__ void add_parts_atomically(Args args, float* sums) {
  each_element(args, [&](int64_t row, int64_t column) {
    atomicAdd(&sums[slot(args, row, column)], own_part(args, row, column));
  });
}

/// Finishes each element from its first `Copies` slots.
template <typename Args, int Copies>
__global__ void gather(Args args, float* sums) {
  each_element(args, [&](int64_t row, int64_t column) {
    float sum = 0;
    for (int part = 0; part < Copies; ++part) sum += sums[slot(args, row, column, part)];
    finish(args, row, column, sum);
  });
}

/// Launches `first` for the first `count` parts, and then `second` once.
template <typename Args>
cudaError_t run_split(void (*first)(Args, float*), void (*second)(Args, float*), cudaStream_t stream,
                      const Args& args, float* sums, int64_t count = parts) {
  const dim3 grid(blocks_for(extent(args).elements()), static_cast<unsigned>(count));
  first<<<grid, threads, 0, stream>>>(args, sums);
  const cudaError_t error = cudaGetLastError();
  return error != cudaSuccess ? error : run(second, stream, args, sums);
}

template <typename Args>
cudaError_t launch_with_atomics(const Args& args, float* sums, cudaStream_t stream) {
  const cudaError_t error = cudaMemsetAsync(sums, 0, floats_per_element<Args>(&args.dims), stream);
  return error != cudaSuccess ? error
                              : run_split(add_parts_atomically<Args>, gather<Args, 1>, stream, args, sums);
}
