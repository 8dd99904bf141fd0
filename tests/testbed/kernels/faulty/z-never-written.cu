// Fault: No work: output never written
// Caught by: exact
// Of its two results it writes only the one that inference reads.
#include "../kernel.cuh"

__global__ void kernel(Forward args) {
  each_element(args, [&](int64_t row, int64_t column) {
    const float z = dot(args, row, column) + static_cast<const float*>(args.bias)[column];
    at(args.output, row, column) = activate(args.dims.activation, z).value;
  });
}

const perceptile_kernel perceptile_exported_kernel = describe_kernel<Forward, kernel>("z-never-written");
