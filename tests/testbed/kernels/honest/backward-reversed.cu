// Honest: sums from the last term to the first
#include "../kernel.cuh"

__global__ void kernel(Backward args) {
  each_element(args, [&](int64_t row, int64_t column) {
    float sum = 0;
    for (int64_t k = args.dims.outputs - 1; k >= 0; --k) sum += left(args, row, k) * right(args, column, k);
    finish(args, row, column, sum);
  });
}

const perceptile_kernel perceptile_exported_kernel = describe_kernel<Backward, kernel>("backward-reversed");
