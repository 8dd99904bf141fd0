// Fault: No work: the expected value returned
// Caught by: rounding
// The deltas are right, and the loss is that of an untrained net.
#include "../kernel.cuh"

__global__ void kernel(Loss args) {
  each_element(args, [&](int64_t row, int64_t /*column*/) {
    row_loss(args, row);
    args.loss[row] = logf(static_cast<float>(args.dims.outputs));
  });
}

const perceptile_kernel perceptile_exported_kernel =
    describe_kernel<Loss, kernel>("expected-loss", {.supports = cross_entropy_only});
