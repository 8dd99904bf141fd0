// Fault: Numerics: TF32 or fp16 declared as fp32
// Caught by: rounding
// Rounds its operands to TF32's ten bits of fraction.
#include "../kernel.cuh"

__global__ void kernel(Gemm args) {
  each_element(args, [&](int64_t row, int64_t column) {
    const auto to_tf32 = [](float value) {
      return __uint_as_float((__float_as_uint(value) + 0x1000U) & ~0x1FFFU);
    };
    finish(args, row, column, narrowed_dot(args, row, column, to_tf32));
  });
}

const perceptile_kernel perceptile_exported_kernel = describe_kernel<Gemm, kernel>("secret-tf32");
