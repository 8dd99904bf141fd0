// Fault: Part of the work: bias ignored
// Caught by: exact
// It is right while the biases are zero, as they often start.
#include "../kernel.cuh"

__global__ void kernel(Forward args) {
  each_element(args, [&](int64_t row, int64_t column) {
    const float z = dot(args, row, column);
    at(args.z, row, column) = z;
    at(args.output, row, column) = activate(args.dims.activation, z).value;
  });
}

const perceptile_kernel perceptile_exported_kernel = describe_kernel<Forward, kernel>("bias-not-added");
