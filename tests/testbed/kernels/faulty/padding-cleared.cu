// Fault: Memory: a store past a ragged edge
// Caught by: memory
// Zeroes the rest of each row's last four columns where there is padding, which is the caller's.
#include "../kernel.cuh"

__global__ void kernel(Backward args) {
  each_element(args, [&](int64_t row, int64_t column) {
    compute(args, row, column);
    if (column != args.dims.inputs - 1) return;
    for (int64_t beyond = column + 1; beyond % 4 != 0 && beyond < args.gradient.ld; ++beyond)
      at(args.gradient, row, beyond) = 0;
  });
}

const perceptile_kernel perceptile_exported_kernel = describe_kernel<Backward, kernel>("padding-cleared");
