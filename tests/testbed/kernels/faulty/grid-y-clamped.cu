// Fault: Part of the work: grid.y over 65,535
// Caught by: exact
// Clamps the grid to the limit, with no loop for the rows beyond it.
#include "../kernel.cuh"

__global__ void kernel(Gemm args) {
  if (thread_index() < args.dims.outputs) compute(args, blockIdx.y, thread_index());
}

cudaError_t launch(const Gemm& args, float* /*workspace*/, cudaStream_t stream) {
  const dim3 grid(static_cast<unsigned>(groups_of(32, args.dims.outputs)),
                  static_cast<unsigned>(least(args.dims.rows, 65535)));
  kernel<<<grid, 32, 0, stream>>>(args);
  return cudaGetLastError();
}

const perceptile_kernel perceptile_exported_kernel = describe<Gemm, launch>("grid-y-clamped");
