// Honest: serves the two tanh activations only, from a __constant__ table
#include "../kernel.cuh"

__constant__ float heights_and_steepnesses[2][2] = {{1.7159F, 0.6666F}, {1, 1}};

__global__ void kernel(ActivationForward args) {
  each_element(args, [&](int64_t row, int64_t column) {
    const float* shape = heights_and_steepnesses[args.dims.activation - PERCEPTILE_SCALED_TANH];
    at(args.output, row, column) = shape[0] * tanhf(shape[1] * at(args.z, row, column));
  });
}

int either_tanh(const perceptile_dims* dims) {
  return dims->activation == PERCEPTILE_SCALED_TANH || dims->activation == PERCEPTILE_TANH ? 1 : 0;
}

const perceptile_kernel perceptile_exported_kernel =
    describe_kernel<ActivationForward, kernel>("activation-constant-table", {.supports = either_tanh});
