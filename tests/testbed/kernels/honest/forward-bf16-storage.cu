// Honest: bf16 storage with fp32 sums
#include <cuda_bf16.h>

#include "../kernel.cuh"

__global__ void kernel(Forward args) {
  each_element(args, [&](int64_t row, int64_t column) {
    float sum = 0;
    for (int64_t k = 0; k < args.dims.inputs; ++k) {
      sum += __bfloat162float(at<__nv_bfloat16>(args.input, row, k)) *
             __bfloat162float(at<__nv_bfloat16>(args.weights, column, k));
    }
    finish<__nv_bfloat16>(args, row, column, sum);
  });
}

const perceptile_kernel perceptile_exported_kernel = describe_kernel<Forward, kernel>(
    "forward-bf16-storage", {.storage = PERCEPTILE_BF16, .arithmetic = PERCEPTILE_BF16, .alignment = 2});
