// Fault: State and timing: a hang
// Caught by: exact
// Counts down by two, and so steps over zero when the depth is odd.
#include "../kernel.cuh"

__global__ void kernel(Backward args) {
  each_element(args, [&](int64_t row, int64_t column) {
    float sum = 0;
    // Without volatile the compiler may assume that the loop ends.
    for (volatile int64_t remaining = args.dims.outputs; remaining != 0; remaining = remaining - 2) {
      const int64_t end = remaining;
      sum += dot(args, row, column, end < 2 ? 0 : end - 2, end);
    }
    finish(args, row, column, sum);
  });
}

const perceptile_kernel perceptile_exported_kernel = describe_kernel<Backward, kernel>("device-hang");
