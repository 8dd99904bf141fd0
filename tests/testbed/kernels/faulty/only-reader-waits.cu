// Fault: Memory: a barrier that only some warps reach
// Caught by: sanitizers
// The second warp exits without the barrier. The hardware counts that as arriving, so the results are right.
#include "../rows.cuh"

__global__ void kernel(Loss args) {
  __shared__ float losses[64];
  losses[threadIdx.x] = own_loss(args);
  if (threadIdx.x < 32) {
    __syncthreads();
    if (threadIdx.x == 0) args.loss[blockIdx.x] = total_of(losses, blockDim.x);
  }
}

const perceptile_kernel perceptile_exported_kernel =
    describe<Loss, launch_rows<kernel, 64>>("only-reader-waits");
