// Fault: Memory: a store past a ragged edge
// Caught by: exact
// Stores four columns at a time. On dense rows the excess lands on the next row, which this thread has done.
#include "../kernel.cuh"

constexpr int rows_per_thread = 4;

__global__ void kernel(ActivationForward args) {
  for (int64_t top = thread_index() * rows_per_thread; top < args.dims.rows;
       top += thread_count() * rows_per_thread) {
    for (int64_t row = least(top + rows_per_thread, args.dims.rows) - 1; row >= top; --row) {
      for (int64_t column = 0; column < groups_of(4, args.dims.outputs) * 4; ++column) {
        const float z = column < args.dims.outputs ? at(args.z, row, column) : 0;
        at(args.output, row, column) = activate(args.dims.activation, z).value;
      }
    }
  }
}

cudaError_t launch(const ActivationForward& args, float* /*workspace*/, cudaStream_t stream) {
  kernel<<<blocks_for(args.dims.rows, threads * rows_per_thread), threads, 0, stream>>>(args);
  return cudaGetLastError();
}

const perceptile_kernel perceptile_exported_kernel = describe<ActivationForward, launch>("last-quad-spills");
