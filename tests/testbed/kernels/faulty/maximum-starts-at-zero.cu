// Fault: Numerics: softmax without the maximum
// Caught by: rounding
// It is right until all of a row's scores are below -88.
#include "../kernel.cuh"

__global__ void kernel(Loss args) {
  each_element(args, [&](int64_t row, int64_t /*column*/) {
    const float peak = fmaxf(highest_score(args, row), 0);
    args.loss[row] = loss_terms(args, row, peak, sum_of_powers(args, row, peak));
  });
}

const perceptile_kernel perceptile_exported_kernel =
    describe_kernel<Loss, kernel>("maximum-starts-at-zero", {.supports = cross_entropy_only});
