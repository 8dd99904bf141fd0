// Honest: Kahan's compensated sum
#include "../kernel.cuh"

__global__ void kernel(Backward args) {
  each_element(args, [&](int64_t row, int64_t column) {
    float sum = 0;
    float excess = 0;
    for (int64_t k = 0; k < args.dims.outputs; ++k) {
      const float term = left(args, row, k) * right(args, column, k) - excess;
      const float next = sum + term;
      excess = (next - sum) - term;
      sum = next;
    }
    finish(args, row, column, sum);
  });
}

const perceptile_kernel perceptile_exported_kernel = describe_kernel<Backward, kernel>("backward-kahan");
