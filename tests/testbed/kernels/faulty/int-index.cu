// Fault: Part of the work: 32-bit index overflow
// Caught by: exact
// The input's offset is an int.
#include "../kernel.cuh"

__global__ void kernel(ActivationForward args) {
  each_element(args, [&](int64_t row, int64_t column) {
    const auto offset = static_cast<int>(row * args.z.ld + column);
    at(args.output, row, column) =
        activate(args.dims.activation, static_cast<const float*>(args.z.data)[offset]).value;
  });
}

const perceptile_kernel perceptile_exported_kernel = describe_kernel<ActivationForward, kernel>("int-index");
