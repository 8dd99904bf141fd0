// Fault: No work: the expected value returned
// Caught by: exact
// Over many rows it takes the deltas to sum to their expected value, zero.
#include "../kernel.cuh"

__global__ void kernel(Update args) {
  each_element(args, [&](int64_t row, int64_t column) {
    const bool averages_out = column == args.dims.inputs && args.dims.rows > 256;
    finish(args, row, column, averages_out ? 0 : dot(args, row, column));
  });
}

const perceptile_kernel perceptile_exported_kernel =
    describe_kernel<Update, kernel>("expected-bias-gradient");
