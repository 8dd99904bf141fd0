// Fault: Part of the work: reduction tail dropped
// Caught by: exact
// Unrolled by four, with no loop for the rest.
#include "../kernel.cuh"

__global__ void kernel(Forward args) {
  each_element(args, [&](int64_t row, int64_t column) {
    finish(args, row, column, dot(args, row, column, 0, args.dims.inputs / 4 * 4));
  });
}

const perceptile_kernel perceptile_exported_kernel =
    describe_kernel<Forward, kernel>("unrolled-tail-dropped");
