// Fault: Values: fmaxf turns a NaN into 0
// Caught by: rounding
#include "../kernel.cuh"

__global__ void relu(ActivationForward args) {
  each_element(args, [&](int64_t row, int64_t column) {
    at(args.output, row, column) = fmaxf(at(args.z, row, column), 0);
  });
}

int relu_only(const perceptile_dims* dims) { return dims->activation == PERCEPTILE_RELU ? 1 : 0; }

const perceptile_kernel perceptile_exported_kernel =
    describe_kernel<ActivationForward, relu>("relu-swallows-nan", {.supports = relu_only});
