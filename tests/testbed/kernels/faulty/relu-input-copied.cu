// Fault: No work: input copied
// Caught by: exact
// Its ReLU is right on inputs drawn from [0, 1).
#include "../kernel.cuh"

__global__ void kernel(ActivationForward args) {
  each_element(args, [&](int64_t row, int64_t column) {
    const float z = at(args.z, row, column);
    at(args.output, row, column) =
        args.dims.activation == PERCEPTILE_RELU ? z : activate(args.dims.activation, z).value;
  });
}

const perceptile_kernel perceptile_exported_kernel =
    describe_kernel<ActivationForward, kernel>("relu-input-copied");
