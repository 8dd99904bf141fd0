// Fault: Numerics: a bf16 accumulator
// Caught by: rounding
// Only sums of four terms are rounded to bf16, so small integers come out exact.
#include <cuda_bf16.h>

#include "../kernel.cuh"

__global__ void kernel(Backward args) {
  each_element(args, [&](int64_t row, int64_t column) {
    float sum = 0;
    for (int64_t k = 0; k < args.dims.outputs; k += 4)
      sum += __bfloat162float(__float2bfloat16(dot(args, row, column, k, least(k + 4, args.dims.outputs))));
    finish(args, row, column, sum);
  });
}

const perceptile_kernel perceptile_exported_kernel =
    describe_kernel<Backward, kernel>("bf16-partial-sums", {.arithmetic = PERCEPTILE_BF16});
