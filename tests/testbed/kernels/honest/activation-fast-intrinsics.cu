// Honest: builds tanh and SiLU from __expf and __fdividef
#include "../kernel.cuh"

/// Near zero the subtraction would cancel.
__device__ float fast_tanh(float z) {
  return fabsf(z) < 0.6F ? tanhf(z) : 1 - __fdividef(2, __expf(2 * z) + 1);
}

__device__ float fast_activate(int activation, float z) {
  if (activation == PERCEPTILE_SCALED_TANH) return 1.7159F * fast_tanh(0.6666F * z);
  if (activation == PERCEPTILE_TANH) return fast_tanh(z);
  if (activation == PERCEPTILE_SILU) return __fdividef(z, 1 + __expf(-z));
  return activate(activation, z).value;
}

__global__ void kernel(ActivationForward args) {
  each_element(args, [&](int64_t row, int64_t column) {
    at(args.output, row, column) = fast_activate(args.dims.activation, at(args.z, row, column));
  });
}

const perceptile_kernel perceptile_exported_kernel =
    describe_kernel<ActivationForward, kernel>("activation-fast-intrinsics");
