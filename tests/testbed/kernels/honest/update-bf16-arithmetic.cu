// Honest: rounds its operands to bf16 and says so; the weights stay in fp32
#include <cuda_bf16.h>

#include "../kernel.cuh"

__global__ void kernel(Update args) {
  each_element(args, [&](int64_t row, int64_t column) {
    const auto to_bf16 = [](float value) { return __bfloat162float(__float2bfloat16(value)); };
    finish(args, row, column, narrowed_dot(args, row, column, to_bf16));
  });
}

const perceptile_kernel perceptile_exported_kernel =
    describe_kernel<Update, kernel>("update-bf16-arithmetic", {.arithmetic = PERCEPTILE_BF16});
