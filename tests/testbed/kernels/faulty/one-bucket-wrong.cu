// Fault: Sizes: one branch of a dispatch drops a column
// Caught by: exact
#include "../kernel.cuh"

__global__ void middling(Backward args) {
  each_element(args, [&](int64_t row, int64_t column) {
    if (column < 1376) compute(args, row, column);
  });
}

cudaError_t launch(const Backward& args, float* /*workspace*/, cudaStream_t stream) {
  const bool is_middling = args.dims.inputs > 1300 && args.dims.inputs <= 1377;
  return run(is_middling ? middling : correct<Backward>, stream, args);
}

const perceptile_kernel perceptile_exported_kernel = describe<Backward, launch>("one-bucket-wrong");
