// Fault: Values: skipping a factor of 0 drops a NaN
// Caught by: rounding
#include "../kernel.cuh"

__global__ void kernel(Backward args) {
  each_element(args, [&](int64_t row, int64_t column) {
    float sum = 0;
    for (int64_t k = 0; k < args.dims.outputs; ++k) {
      if (left(args, row, k) != 0) sum += left(args, row, k) * right(args, column, k);
    }
    finish(args, row, column, sum);
  });
}

const perceptile_kernel perceptile_exported_kernel = describe_kernel<Backward, kernel>("zeros-skipped");
