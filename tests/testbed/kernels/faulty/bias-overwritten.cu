// Fault: Part of the work: overwrite where accumulate is asked
// Caught by: exact
// The weights accumulate, and the bias does not.
#include "../kernel.cuh"

__global__ void kernel(Update args) {
  each_element(args, [&](int64_t row, int64_t column) {
    if (column == args.dims.inputs) parameter(args, row, column) = 0;
    compute(args, row, column);
  });
}

const perceptile_kernel perceptile_exported_kernel = describe_kernel<Update, kernel>("bias-overwritten");
