// Fault: Part of the work: only block 0 or the first warp
// Caught by: exact
// The index leaves out the block, so all blocks do the first 256 elements.
#include "../kernel.cuh"

__global__ void kernel(ActivationForward args) {
  for (int64_t i = threadIdx.x; i < extent(args).elements(); i += thread_count())
    compute(args, i / args.dims.outputs, i % args.dims.outputs);
}

const perceptile_kernel perceptile_exported_kernel =
    describe_kernel<ActivationForward, kernel>("only-block-0");
