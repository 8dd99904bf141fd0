// Gradient clipping. Each block sums the squares of its share of the gradient, and one block adds up the
// shares. Memory bandwidth bounds it.
#include "elementwise/elementwise.hpp"
#include "tile/check.hpp"
#include "tile/launch.cuh"
#include "tile/warp.cuh"

namespace perceptile::elementwise {
namespace {

constexpr int threads = 1024;

__global__ void __launch_bounds__(threads)
    squares_kernel(const float* gradient, std::int64_t count, float* shares) {
  tile::await_earlier_kernels();
  float sum = 0;
#pragma unroll 8
  for (std::int64_t i = blockIdx.x * threads + threadIdx.x; i < count;
       i += std::int64_t{clip_shares} * threads)
    sum += gradient[i] * gradient[i];
  sum = tile::reduce_block(sum);
  if (threadIdx.x == 0) shares[blockIdx.x] = sum;
}

__global__ void clip_kernel(const float* shares, float limit, reference::StepState* state) {
  tile::await_earlier_kernels();
  const float squares = tile::reduce_block(shares[threadIdx.x]);
  if (threadIdx.x == 0) reference::clip_step(squares, limit, *state);
}

}  // namespace

void clip(const float* gradient, std::int64_t count, float limit, float* shares, reference::StepState* state,
          cudaStream_t stream) {
  check(tile::launch(squares_kernel, {dim3(clip_shares), threads}, stream, gradient, count, shares),
        "start the clipping");
  check(tile::launch(clip_kernel, {dim3(1), clip_shares}, stream, shares, limit, state),
        "start the clipping");
}

}  // namespace perceptile::elementwise
