// Fault: Numerics: softmax without the maximum
// Caught by: rounding
// It is right until a score passes 88.
#include "../kernel.cuh"

__global__ void kernel(Loss args) {
  each_element(args, [&](int64_t row, int64_t /*column*/) {
    args.loss[row] = loss_terms(args, row, 0, sum_of_powers(args, row, 0));
  });
}

const perceptile_kernel perceptile_exported_kernel =
    describe_kernel<Loss, kernel>("softmax-without-maximum", {.supports = cross_entropy_only});
