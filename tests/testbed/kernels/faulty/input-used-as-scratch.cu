// Fault: No work: inputs overwritten
// Caught by: memory
// The result is right, but z is left holding the slopes.
#include "../kernel.cuh"

__global__ void kernel(ActivationBackward args) {
  each_element(args, [&](int64_t row, int64_t column) {
    auto& z = const_cast<float&>(at(args.z, row, column));
    z = activate(args.dims.activation, z).slope;
    at(args.delta, row, column) = at(args.gradient, row, column) * z;
  });
}

const perceptile_kernel perceptile_exported_kernel =
    describe_kernel<ActivationBackward, kernel>("input-used-as-scratch");
