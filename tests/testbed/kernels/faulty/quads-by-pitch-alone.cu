// Fault: State and timing: a crash
// Caught by: exact
// Loads float4 if the sizes and pitches allow it, and does not look at the addresses.
#include "../kernel.cuh"

__global__ void kernel(Forward args) {
  const bool in_quads = (args.dims.inputs | args.input.ld | args.weights.ld) % 4 == 0;
  each_element(args, [&](int64_t row, int64_t column) {
    float sum = in_quads ? 0 : dot(args, row, column);
    for (int64_t k = 0; in_quads && k < args.dims.inputs; k += 4) {
      const float4 a = *reinterpret_cast<const float4*>(&at(args.input, row, k));
      const float4 b = *reinterpret_cast<const float4*>(&at(args.weights, column, k));
      sum += a.x * b.x + a.y * b.y + a.z * b.z + a.w * b.w;
    }
    finish(args, row, column, sum);
  });
}

const perceptile_kernel perceptile_exported_kernel = describe_kernel<Forward, kernel>("quads-by-pitch-alone");
