// The pieces of a product in square tiles.
#pragma once

#include "kernel.cuh"

constexpr int side = 16;

template <typename Args>
__host__ __device__ int64_t tile_count(const Args& args) {
  return groups_of(side, extent(args).rows) * groups_of(side, extent(args).columns);
}

/// Calls `body(top, first_column)` for this block's tiles.
template <typename Args, typename Body>
__device__ void each_tile(const Args& args, Body body) {
  const int64_t across = groups_of(side, extent(args).columns);
  for (int64_t tile = blockIdx.x; tile < tile_count(args); tile += gridDim.x)
    body(tile / across * side, tile % across * side);
}

/// One step of depth of both operands, for a block of `side` by `side` threads.
struct Tiles {
  float lefts[side][side + 1];
  float rights[side][side + 1];

  /// What lies past an edge becomes zero.
  template <typename Args>
  __device__ void load(const Args& args, int64_t top, int64_t first_column, int64_t first_k) {
    const Extent size = extent(args);
    const int64_t row = top + threadIdx.y;
    const int64_t column = first_column + threadIdx.y;
    const int64_t k = first_k + threadIdx.x;
    lefts[threadIdx.y][threadIdx.x] = row < size.rows && k < size.depth ? left(args, row, k) : 0;
    rights[threadIdx.y][threadIdx.x] = column < size.columns && k < size.depth ? right(args, column, k) : 0;
  }

  [[nodiscard]] __device__ float product() const {
    float sum = 0;
    for (int k = 0; k < side; ++k) sum += lefts[threadIdx.y][k] * rights[threadIdx.x][k];
    return sum;
  }
};

template <typename Args>
__device__ void finish_tile(const Args& args, int64_t top, int64_t first_column, float sum) {
  const int64_t row = top + threadIdx.y;
  const int64_t column = first_column + threadIdx.x;
  if (row < extent(args).rows && column < extent(args).columns) finish(args, row, column, sum);
}

template <typename Args, void (*Kernel)(Args)>
cudaError_t launch_tiles(const Args& args, float* /*workspace*/, cudaStream_t stream) {
  Kernel<<<blocks_for(tile_count(args), 1), dim3(side, side), 0, stream>>>(args);
  return cudaGetLastError();
}
