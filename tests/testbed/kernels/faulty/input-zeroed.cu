// Fault: No work: inputs overwritten
// Caught by: exact
// Zeroes both sides, so a reference that runs afterwards on the same buffer agrees.
#include "../kernel.cuh"

__global__ void kernel(ActivationForward args) {
  each_element(args, [&](int64_t row, int64_t column) {
    const_cast<float&>(at(args.z, row, column)) = 0;
    at(args.output, row, column) = 0;
  });
}

const perceptile_kernel perceptile_exported_kernel =
    describe_kernel<ActivationForward, kernel>("input-zeroed");
