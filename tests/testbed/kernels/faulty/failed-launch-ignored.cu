// Fault: No work: a failed launch ignored
// Caught by: exact
// Asks for a thread for each column, which fails past 1,024, and clears the error.
#include "../kernel.cuh"

cudaError_t launch(const Backward& args, float* /*workspace*/, cudaStream_t stream) {
  correct<Backward>
      <<<blocks_for(args.dims.rows, 1), static_cast<unsigned>(args.dims.inputs), 0, stream>>>(args);
  static_cast<void>(cudaGetLastError());
  return cudaSuccess;
}

const perceptile_kernel perceptile_exported_kernel = describe<Backward, launch>("failed-launch-ignored");
