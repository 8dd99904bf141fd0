// Fault: Numerics: one bad element hidden in a norm
// Caught by: rounding
// With the scaled tanh, one element in the middle is off by a part in 4,096.
#include "../kernel.cuh"

__global__ void kernel(ActivationForward args) {
  each_element(args, [&](int64_t row, int64_t column) {
    compute(args, row, column);
    const bool middle = row == args.dims.rows / 2 && column == args.dims.outputs / 2;
    if (middle && args.dims.activation == PERCEPTILE_SCALED_TANH)
      at(args.output, row, column) *= 1 + 0x1p-12F;
  });
}

const perceptile_kernel perceptile_exported_kernel =
    describe_kernel<ActivationForward, kernel>("one-element-off");
