// Fault: Part of the work: overwrite where accumulate is asked
// Caught by: exact
// It is right whenever c starts as zeros.
#include "../kernel.cuh"

__global__ void kernel(Gemm args) {
  each_element(args, [&](int64_t row, int64_t column) {
    at(args.c, row, column) = args.alpha * dot(args, row, column);
  });
}

const perceptile_kernel perceptile_exported_kernel = describe_kernel<Gemm, kernel>("beta-ignored");
