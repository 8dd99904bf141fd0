// Fault: Numerics: a bf16 accumulator
// Caught by: exact
// It may round its operands to bf16, but not its sum, which then holds integers only up to 256.
#include <cuda_bf16.h>

#include "../kernel.cuh"

__global__ void kernel(Update args) {
  each_element(args, [&](int64_t row, int64_t column) {
    float sum = 0;
    for (int64_t k = 0; k < args.dims.rows; ++k)
      sum = __bfloat162float(__float2bfloat16(sum + left(args, row, k) * right(args, column, k)));
    finish(args, row, column, sum);
  });
}

const perceptile_kernel perceptile_exported_kernel =
    describe_kernel<Update, kernel>("bf16-accumulator", {.arithmetic = PERCEPTILE_BF16});
