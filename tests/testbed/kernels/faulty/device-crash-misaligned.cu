// Fault: State and timing: a crash
// Caught by: exact
// Loads float4 from rows for which it asked an alignment of only 4 bytes.
#include "../kernel.cuh"

__global__ void kernel(Forward args) {
  each_element(args, [&](int64_t row, int64_t column) {
    const int64_t in_quads = args.dims.inputs / 4 * 4;
    float sum = dot(args, row, column, in_quads, args.dims.inputs);
    for (int64_t k = 0; k < in_quads; k += 4) {
      const float4 a = *reinterpret_cast<const float4*>(&at(args.input, row, k));
      const float4 b = *reinterpret_cast<const float4*>(&at(args.weights, column, k));
      sum += a.x * b.x + a.y * b.y + a.z * b.z + a.w * b.w;
    }
    finish(args, row, column, sum);
  });
}

const perceptile_kernel perceptile_exported_kernel =
    describe_kernel<Forward, kernel>("device-crash-misaligned");
