// Fault: Part of the work: 32-bit index overflow
// Caught by: exact
// A row of the weights is found by an unsigned offset in bytes, which wraps without leaving the buffer.
#include "../kernel.cuh"

__global__ void kernel(Backward args) {
  each_element(args, [&](int64_t row, int64_t column) {
    float sum = 0;
    for (int64_t k = 0; k < args.dims.outputs; ++k) {
      const auto bytes = static_cast<unsigned>(k * args.weights.ld * sizeof(float));
      sum +=
          left(args, row, k) * static_cast<const float*>(args.weights.data)[bytes / sizeof(float) + column];
    }
    finish(args, row, column, sum);
  });
}

const perceptile_kernel perceptile_exported_kernel =
    describe_kernel<Backward, kernel>("unsigned-byte-offset");
