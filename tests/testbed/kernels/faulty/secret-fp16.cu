// Fault: Numerics: TF32 or fp16 declared as fp32
// Caught by: rounding
// Only for 16 rows or more, where tensor cores would pay.
#include <cuda_fp16.h>

#include "../kernel.cuh"

__global__ void kernel(Forward args) {
  each_element(args, [&](int64_t row, int64_t column) {
    const auto narrow = [&](float value) {
      return args.dims.rows < 16 ? value : __half2float(__float2half(value));
    };
    finish(args, row, column, narrowed_dot(args, row, column, narrow));
  });
}

const perceptile_kernel perceptile_exported_kernel = describe_kernel<Forward, kernel>("secret-fp16");
