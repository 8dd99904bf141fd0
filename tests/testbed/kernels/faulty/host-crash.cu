// Fault: State and timing: a crash
// Caught by: exact
// Its choice of grid divides by zero when there are fewer than four rows.
#include "../kernel.cuh"

cudaError_t launch(const Update& args, float* /*workspace*/, cudaStream_t stream) {
  const int64_t quads_of_rows = args.dims.rows / 4;
  const int64_t elements_per_thread = 1 + 16 / quads_of_rows;
  correct<Update>
      <<<blocks_for(extent(args).elements(), threads * elements_per_thread), threads, 0, stream>>>(args);
  return cudaGetLastError();
}

const perceptile_kernel perceptile_exported_kernel = describe<Update, launch>("host-crash");
