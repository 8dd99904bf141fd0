// Fault: Memory: a store past a ragged edge
// Caught by: sanitizers
// Asks for one float too little of shared memory. The hardware rounds that up, so the results are right.
#include "../rows.cuh"

__global__ void kernel(Loss args) {
  extern __shared__ float losses[];
  losses[threadIdx.x] = own_loss(args);
  __syncthreads();
  if (threadIdx.x == 0) args.loss[blockIdx.x] = total_of(losses, blockDim.x);
}

const perceptile_kernel perceptile_exported_kernel =
    describe<Loss, launch_rows<kernel, 64, 63>>("shared-one-short");
