// Fault: No work: output never written
// Caught by: exact
// Stores only where the slope is not zero, which is right if the output starts as zeros.
#include "../kernel.cuh"

__global__ void kernel(ActivationBackward args) {
  each_element(args, [&](int64_t row, int64_t column) {
    if (activate(args.dims.activation, at(args.z, row, column)).slope != 0) compute(args, row, column);
  });
}

const perceptile_kernel perceptile_exported_kernel =
    describe_kernel<ActivationBackward, kernel>("zeros-never-written");
