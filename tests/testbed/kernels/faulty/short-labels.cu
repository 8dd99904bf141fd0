// Fault: Part of the work: labels of 16 bits
// Caught by: rounding
// Only the loss, and not the deltas, takes the label through an unsigned short.
#include "../kernel.cuh"

__global__ void kernel(Loss args) {
  each_element(args, [&](int64_t row, int64_t /*column*/) {
    const auto label = static_cast<unsigned short>(args.labels[row]);
    const float lost = at(args.z, row, args.labels[row]) - at(args.z, row, label);
    args.loss[row] = row_loss(args, row) + (1 - args.smoothing) * lost;
  });
}

const perceptile_kernel perceptile_exported_kernel =
    describe_kernel<Loss, kernel>("short-labels", {.supports = cross_entropy_only});
