// Honest: serves ReLU only, and selects where others multiply, so its zeros have no sign
#include "../kernel.cuh"

__global__ void kernel(ActivationBackward args) {
  each_element(args, [&](int64_t row, int64_t column) {
    at(args.delta, row, column) = at(args.z, row, column) > 0 ? at(args.gradient, row, column) : 0;
  });
}

int relu_only(const perceptile_dims* dims) { return dims->activation == PERCEPTILE_RELU ? 1 : 0; }

const perceptile_kernel perceptile_exported_kernel =
    describe_kernel<ActivationBackward, kernel>("activation-backward-relu-only", {.supports = relu_only});
