// Honest: sums pairwise, with a stack of finished subtrees
#include "../kernel.cuh"

__global__ void kernel(Gemm args) {
  each_element(args, [&](int64_t row, int64_t column) {
    float subtrees[64];
    int height = 0;
    for (int64_t k = 0; k < args.dims.inputs; ++k) {
      float sum = left(args, row, k) * right(args, column, k);
      for (int64_t carry = k; carry % 2 == 1; carry /= 2) sum += subtrees[--height];
      subtrees[height++] = sum;
    }
    float total = 0;
    while (height > 0) total += subtrees[--height];
    finish(args, row, column, total);
  });
}

const perceptile_kernel perceptile_exported_kernel = describe_kernel<Gemm, kernel>("gemm-pairwise");
