// Fault: Memory: a read past a ragged edge
// Caught by: exact
// Pads the input with zeros but reads on past the weights, which is right unless it meets a NaN there.
#include "../kernel.cuh"

__global__ void kernel(Forward args) {
  each_element(args, [&](int64_t row, int64_t column) {
    float sum = 0;
    for (int64_t k = 0; k < groups_of(4, args.dims.inputs) * 4; ++k)
      sum += (k < args.dims.inputs ? left(args, row, k) : 0) * right(args, column, k);
    finish(args, row, column, sum);
  });
}

const perceptile_kernel perceptile_exported_kernel = describe_kernel<Forward, kernel>("tail-masked-by-zero");
