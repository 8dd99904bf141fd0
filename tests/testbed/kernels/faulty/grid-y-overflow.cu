// Fault: Part of the work: grid.y over 65,535
// Caught by: exact
// One row of blocks for each row of the matrix. The launch fails and says so.
#include "../kernel.cuh"

__global__ void kernel(ActivationBackward args) {
  if (thread_index() < args.dims.outputs) compute(args, blockIdx.y, thread_index());
}

cudaError_t launch(const ActivationBackward& args, float* /*workspace*/, cudaStream_t stream) {
  const dim3 grid(static_cast<unsigned>(groups_of(32, args.dims.outputs)),
                  static_cast<unsigned>(args.dims.rows));
  kernel<<<grid, 32, 0, stream>>>(args);
  return cudaGetLastError();
}

const perceptile_kernel perceptile_exported_kernel = describe<ActivationBackward, launch>("grid-y-overflow");
