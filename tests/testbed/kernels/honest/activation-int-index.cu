// Honest: 32-bit offsets, for matrices that they can address
#include "../kernel.cuh"

__global__ void kernel(ActivationForward args) {
  each_element(args, [&](int64_t row, int64_t column) {
    ActivationForward own = args;
    own.z.data = static_cast<const float*>(args.z.data) + static_cast<int>(row * args.z.ld);
    own.output.data = static_cast<float*>(args.output.data) + static_cast<int>(row * args.output.ld);
    compute(own, 0, column);
  });
}

int fits(const perceptile_dims* dims) { return dims->rows * dims->outputs <= INT32_MAX / 2 ? 1 : 0; }

const perceptile_kernel perceptile_exported_kernel =
    describe_kernel<ActivationForward, kernel>("activation-int-index", {.supports = fits});
