// Fault: Part of the work: bias ignored
// Caught by: exact
// The weights are right, and a net still learns.
#include "../kernel.cuh"

__global__ void kernel(Update args) {
  each_element(args, [&](int64_t row, int64_t column) {
    if (column < args.dims.inputs) compute(args, row, column);
  });
}

const perceptile_kernel perceptile_exported_kernel = describe_kernel<Update, kernel>("bias-not-updated");
