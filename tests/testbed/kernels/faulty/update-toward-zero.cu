// Fault: Numerics: a biased update that only training shows
// Caught by: training
// Rounds each new weight toward zero, so it is never a whole ulp off.
#include "../kernel.cuh"

__global__ void kernel(Update args) {
  each_element(args, [&](int64_t row, int64_t column) {
    float& value = parameter(args, row, column);
    const double exact =
        (args.beta == 0 ? 0 : double{args.beta} * value) + double{args.alpha} * dot(args, row, column);
    const auto nearest = static_cast<float>(exact);
    value = fabs(double{nearest}) > fabs(exact) ? nextafterf(nearest, 0.0F) : nearest;
  });
}

const perceptile_kernel perceptile_exported_kernel = describe_kernel<Update, kernel>("update-toward-zero");
