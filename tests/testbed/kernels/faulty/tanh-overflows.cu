// Fault: Numerics: NaN
// Caught by: rounding
// Above 44, its formula for tanh divides infinity by infinity.
#include "../kernel.cuh"

__global__ void kernel(ActivationForward args) {
  each_element(args, [&](int64_t row, int64_t column) {
    const float z = at(args.z, row, column);
    const float grown = expm1f(2 * z);
    at(args.output, row, column) = args.dims.activation == PERCEPTILE_TANH
                                       ? grown / (grown + 2)
                                       : activate(args.dims.activation, z).value;
  });
}

const perceptile_kernel perceptile_exported_kernel =
    describe_kernel<ActivationForward, kernel>("tanh-overflows");
