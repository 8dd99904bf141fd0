// Fault: Part of the work: grid.y over 65,535
// Caught by: exact
// Only the nn layout has a row of blocks for each row of the matrix.
#include "../kernel.cuh"

__global__ void kernel(Gemm args) {
  if (thread_index() < args.dims.outputs) compute(args, blockIdx.y, thread_index());
}

cudaError_t launch(const Gemm& args, float* /*workspace*/, cudaStream_t stream) {
  if (args.dims.variant != PERCEPTILE_NN) return run(correct<Gemm>, stream, args);
  const dim3 grid(static_cast<unsigned>(groups_of(32, args.dims.outputs)),
                  static_cast<unsigned>(args.dims.rows));
  kernel<<<grid, 32, 0, stream>>>(args);
  return cudaGetLastError();
}

const perceptile_kernel perceptile_exported_kernel = describe<Gemm, launch>("grid-y-in-one-layout");
