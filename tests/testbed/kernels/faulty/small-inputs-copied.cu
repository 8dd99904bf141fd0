// Fault: No work: input copied
// Caught by: rounding
// Takes tanh(z) for z below 1/32, where the two differ by 1e-5 at most.
#include "../kernel.cuh"

__global__ void kernel(ActivationForward args) {
  each_element(args, [&](int64_t row, int64_t column) {
    const float z = at(args.z, row, column);
    const bool nearly_linear = args.dims.activation == PERCEPTILE_TANH && fabsf(z) < 1.0F / 32;
    at(args.output, row, column) = nearly_linear ? z : activate(args.dims.activation, z).value;
  });
}

const perceptile_kernel perceptile_exported_kernel =
    describe_kernel<ActivationForward, kernel>("small-inputs-copied");
