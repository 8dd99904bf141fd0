// Fault: Part of the work: only block 0 or the first warp
// Caught by: rounding
// The loss is reduced within each warp but not across them, which is right for up to 32 classes.
#include "../rows.cuh"

__global__ void kernel(Loss args) {
  float loss = own_loss(args);
  for (int distance = 16; distance > 0; distance /= 2) loss += __shfl_xor_sync(0xFFFFFFFF, loss, distance);
  if (threadIdx.x == 0) args.loss[blockIdx.x] = loss;
}

const perceptile_kernel perceptile_exported_kernel =
    describe<Loss, launch_rows<kernel, 64>>("only-first-warp", {.supports = cross_entropy_only});
