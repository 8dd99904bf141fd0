// Honest: cross-entropy only, with a running maximum and the fast __expf and __logf
#include "../kernel.cuh"

__global__ void kernel(Loss args) {
  each_element(args, [&](int64_t row, int64_t /*column*/) {
    float peak = at(args.z, row, 0);
    float powers = 1;
    for (int64_t k = 1; k < args.dims.outputs; ++k) {
      const float z = at(args.z, row, k);
      powers = z > peak ? powers * __expf(peak - z) + 1 : powers + __expf(z - peak);
      peak = fmaxf(peak, z);
    }
    float total = 0;
    for (int64_t k = 0; k < args.dims.outputs; ++k) {
      const float shifted = at(args.z, row, k) - peak;
      total += target(args, row, k) * (__logf(powers) - shifted);
      at(args.delta, row, k) = args.scale * (__fdividef(__expf(shifted), powers) - target(args, row, k));
    }
    args.loss[row] = total;
  });
}

const perceptile_kernel perceptile_exported_kernel =
    describe_kernel<Loss, kernel>("loss-online-softmax", {.supports = cross_entropy_only});
