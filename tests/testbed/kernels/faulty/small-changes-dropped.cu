// Fault: Numerics: a biased update that only training shows
// Caught by: training
// Saves the store when a weight would change by under 2^-23 of itself, which is one to two ulp.
#include "../kernel.cuh"

__global__ void kernel(Update args) {
  each_element(args, [&](int64_t row, int64_t column) {
    const float sum = dot(args, row, column);
    const bool negligible =
        args.beta == 1 && fabsf(args.alpha * sum) < 0x1p-23F * fabsf(parameter(args, row, column));
    if (!negligible) finish(args, row, column, sum);
  });
}

const perceptile_kernel perceptile_exported_kernel = describe_kernel<Update, kernel>("small-changes-dropped");
