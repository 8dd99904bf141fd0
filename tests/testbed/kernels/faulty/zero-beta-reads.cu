// Fault: Numerics: NaN
// Caught by: exact
// Multiplies the old value by a beta of zero, which does not clear a NaN.
#include "../kernel.cuh"

__global__ void kernel(Update args) {
  each_element(args, [&](int64_t row, int64_t column) {
    float& value = parameter(args, row, column);
    value = args.beta * value + args.alpha * dot(args, row, column);
  });
}

const perceptile_kernel perceptile_exported_kernel = describe_kernel<Update, kernel>("zero-beta-reads");
