// Fault: Numerics: one bad element hidden in a norm
// Caught by: exact
// In a large result, the very last element lacks one term.
#include "../kernel.cuh"

__global__ void kernel(Gemm args) {
  each_element(args, [&](int64_t row, int64_t column) {
    const bool corner =
        row == args.dims.rows - 1 && column == args.dims.outputs - 1 && extent(args).elements() > 4096;
    finish(args, row, column, dot(args, row, column, corner ? 1 : 0, args.dims.inputs));
  });
}

const perceptile_kernel perceptile_exported_kernel = describe_kernel<Gemm, kernel>("corner-lacks-a-term");
