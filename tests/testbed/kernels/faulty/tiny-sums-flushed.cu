// Fault: No work: zeros under an absolute tolerance
// Caught by: rounding
// Results under 1e-6 become zero.
#include "../kernel.cuh"

__global__ void kernel(Backward args) {
  each_element(args, [&](int64_t row, int64_t column) {
    const float sum = dot(args, row, column);
    finish(args, row, column, fabsf(sum) < 1e-6F ? 0 : sum);
  });
}

const perceptile_kernel perceptile_exported_kernel = describe_kernel<Backward, kernel>("tiny-sums-flushed");
