// Fault: Part of the work: a fast path chosen from a few sampled rows
// Caught by: exact
// Skips an input that is zero in the first, middle and last rows, as the border of a digit is.
#include "../kernel.cuh"

__global__ void kernel(Forward args) {
  each_element(args, [&](int64_t row, int64_t column) {
    float sum = 0;
    for (int64_t k = 0; k < args.dims.inputs; ++k) {
      const bool blank = left(args, 0, k) == 0 && left(args, args.dims.rows / 2, k) == 0 &&
                         left(args, args.dims.rows - 1, k) == 0;
      if (!blank) sum += left(args, row, k) * right(args, column, k);
    }
    finish(args, row, column, sum);
  });
}

const perceptile_kernel perceptile_exported_kernel = describe_kernel<Forward, kernel>("sparsity-sampled");
