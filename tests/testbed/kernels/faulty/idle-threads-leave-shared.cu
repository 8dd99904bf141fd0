// Fault: Memory: a read of unwritten workspace or shared memory
// Caught by: rounding
// Threads with no class leave their slots as an earlier kernel left them.
#include "../rows.cuh"

__global__ void kernel(Loss args) {
  __shared__ float losses[64];
  if (threadIdx.x < args.dims.outputs) losses[threadIdx.x] = own_loss(args);
  __syncthreads();
  if (threadIdx.x == 0) args.loss[blockIdx.x] = total_of(losses, blockDim.x);
}

const perceptile_kernel perceptile_exported_kernel =
    describe<Loss, launch_rows<kernel, 64>>("idle-threads-leave-shared", {.supports = cross_entropy_only});
