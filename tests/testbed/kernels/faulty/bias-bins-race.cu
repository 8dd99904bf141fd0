// Fault: Memory: a histogram without atomics
// Caught by: exact
// The bias is a histogram of the deltas, to which every row's thread adds with a plain +=.
#include "../kernel.cuh"

__global__ void weights(Update args) {
  each_element(args, [&](int64_t row, int64_t column) {
    finish(args, row, column, column < args.dims.inputs ? dot(args, row, column) : 0);
  });
}

__global__ void bias(Update args) {
  for (int64_t i = thread_index(); i < args.dims.rows * args.dims.outputs; i += thread_count()) {
    const int64_t bin = i % args.dims.outputs;
    parameter(args, bin, args.dims.inputs) += args.alpha * at(args.delta, i / args.dims.outputs, bin);
  }
}

cudaError_t launch(const Update& args, float* /*workspace*/, cudaStream_t stream) {
  const cudaError_t error = run(weights, stream, args);
  return error != cudaSuccess ? error : run(bias, stream, args);
}

const perceptile_kernel perceptile_exported_kernel =
    describe<Update, launch>("bias-bins-race", {.deterministic = 0});
