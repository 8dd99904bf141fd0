#pragma once

namespace perceptile::tile {

constexpr unsigned whole_warp = 0xffffffff;

__device__ inline int lane() { return static_cast<int>(threadIdx.x % 32); }

/// For a value that all lanes agree on. The shuffle tells the compiler so, and what follows stays in uniform
/// registers.
__device__ inline int uniform(int value) { return __shfl_sync(whole_warp, value, 0); }

__device__ inline int warp() { return uniform(static_cast<int>(threadIdx.x / 32)); }

struct Sum {
  __device__ float operator()(float a, float b) const { return a + b; }
};
struct Max {
  __device__ float operator()(float a, float b) const { return fmaxf(a, b); }
};

/// Combines each aligned group of `lanes` lanes, a power of two, in a fixed order. All of them get the
/// result.
template <typename Op = Sum>
__device__ float reduce_lanes(float value, int lanes = 32, Op op = {}) {
#pragma unroll
  for (int distance = 1; distance < 32; distance *= 2) {
    if (distance < lanes) value = op(value, __shfl_xor_sync(whole_warp, value, distance));
  }
  return value;
}

/// Sums over a block of whole warps in a fixed order. All threads get the result.
__device__ inline float reduce_block(float value) {
  __shared__ float sums[32];
  value = reduce_lanes(value);
  __syncthreads();
  if (lane() == 0) sums[threadIdx.x / 32] = value;
  __syncthreads();
  return reduce_lanes(lane() < static_cast<int>(blockDim.x / 32) ? sums[lane()] : 0.0F);
}

}  // namespace perceptile::tile
