// Fault: Memory: a store past a ragged edge
// Caught by: memory
// With an odd number of rows it stores one loss too many.
#include "../kernel.cuh"

__global__ void kernel(Loss args) {
  each_element(args, [&](int64_t row, int64_t /*column*/) {
    if (row % 2 != 0) return;
    args.loss[row] = row_loss(args, row);
    args.loss[row + 1] = row + 1 < args.dims.rows ? row_loss(args, row + 1) : 0;
  });
}

const perceptile_kernel perceptile_exported_kernel = describe_kernel<Loss, kernel>("losses-in-pairs");
