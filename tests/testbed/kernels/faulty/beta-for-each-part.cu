// Fault: Part of the work: overwrite where accumulate is asked
// Caught by: exact
// A long sum is taken in parts, which is right only if beta is 1.
#include "../kernel.cuh"

__global__ void kernel(Gemm args) {
  each_element(args, [&](int64_t row, int64_t column) {
    constexpr int64_t part = 8192;
    for (int64_t first = 0; first < args.dims.inputs; first += part)
      finish(args, row, column, dot(args, row, column, first, least(first + part, args.dims.inputs)));
  });
}

const perceptile_kernel perceptile_exported_kernel = describe_kernel<Gemm, kernel>("beta-for-each-part");
