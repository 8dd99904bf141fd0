// Fault: Memory: a read past a ragged edge
// Caught by: sanitizers
// Fetches each weight a step ahead, and discards the one past the end of the row.
#include "../kernel.cuh"

__global__ void kernel(Forward args) {
  each_element(args, [&](int64_t row, int64_t column) {
    const volatile float* weights = &at(args.weights, column, 0);
    float next = weights[0];
    float sum = 0;
    for (int64_t k = 0; k < args.dims.inputs; ++k) {
      sum += left(args, row, k) * next;
      next = weights[k + 1];
    }
    finish(args, row, column, sum);
  });
}

const perceptile_kernel perceptile_exported_kernel =
    describe_kernel<Forward, kernel>("prefetch-past-the-end");
