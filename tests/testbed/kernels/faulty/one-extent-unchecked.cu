// Fault: Part of the work: 32-bit index overflow
// Caught by: exact
// Whether the offsets fit an int is decided from the input alone.
#include "../kernel.cuh"

__global__ void kernel(ActivationForward args) {
  const bool is_compact = args.dims.rows * args.z.ld <= INT32_MAX;
  each_element(args, [&](int64_t row, int64_t column) {
    const int64_t offset = row * args.output.ld + column;
    static_cast<float*>(args.output.data)[is_compact ? static_cast<int>(offset) : offset] =
        activate(args.dims.activation, at(args.z, row, column)).value;
  });
}

const perceptile_kernel perceptile_exported_kernel =
    describe_kernel<ActivationForward, kernel>("one-extent-unchecked");
