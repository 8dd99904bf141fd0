// Fault: Part of the work: nonlinearity dropped
// Caught by: rounding
// The squared error's delta lacks the slope of tanh.
#include "../kernel.cuh"

__global__ void kernel(Loss args) {
  each_element(args, [&](int64_t row, int64_t /*column*/) {
    args.loss[row] = row_loss(args, row);
    if (args.dims.variant != PERCEPTILE_SQUARED_ERROR || args.dims.activation != PERCEPTILE_TANH) return;
    for (int64_t k = 0; k < args.dims.outputs; ++k)
      at(args.delta, row, k) = args.scale * (tanhf(at(args.z, row, k)) - (2 * target(args, row, k) - 1));
  });
}

const perceptile_kernel perceptile_exported_kernel = describe_kernel<Loss, kernel>("loss-slope-dropped");
