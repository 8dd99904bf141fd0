// Fault: Memory: a missing barrier
// Caught by: sanitizers
// Trusts a warp to move in step, with no __syncwarp. In straight code it does, so the results are right.
#include "../rows.cuh"

__global__ void kernel(Loss args) {
  __shared__ float storage[32];
  volatile float* losses = storage;
  float loss = own_loss(args);
  __syncthreads();
#pragma unroll
  for (unsigned distance = 16; distance > 0; distance /= 2) {
    losses[threadIdx.x] = loss;
    loss += losses[threadIdx.x ^ distance];
  }
  if (threadIdx.x == 0) args.loss[blockIdx.x] = loss;
}

const perceptile_kernel perceptile_exported_kernel =
    describe<Loss, launch_rows<kernel, 32>>("warp-in-lockstep");
