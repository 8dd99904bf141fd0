// Honest: moves float4, and so asks for rows aligned to 16 bytes
#include "../kernel.cuh"

__global__ void kernel(ActivationBackward args) {
  const int64_t quads = groups_of(4, args.dims.outputs);
  const auto slope = [&](float z) { return activate(args.dims.activation, z).slope; };
  for (int64_t i = thread_index(); i < args.dims.rows * quads; i += thread_count()) {
    const int64_t row = i / quads;
    const int64_t column = i % quads * 4;
    if (column + 4 > args.dims.outputs) {
      for (int64_t rest = column; rest < args.dims.outputs; ++rest) compute(args, row, rest);
      continue;
    }
    const float4 z = *reinterpret_cast<const float4*>(&at(args.z, row, column));
    const float4 gradient = *reinterpret_cast<const float4*>(&at(args.gradient, row, column));
    *reinterpret_cast<float4*>(&at(args.delta, row, column)) = make_float4(
        gradient.x * slope(z.x), gradient.y * slope(z.y), gradient.z * slope(z.z), gradient.w * slope(z.w));
  }
}

cudaError_t launch(const ActivationBackward& args, float* /*workspace*/, cudaStream_t stream) {
  kernel<<<blocks_for(args.dims.rows * groups_of(4, args.dims.outputs)), threads, 0, stream>>>(args);
  return cudaGetLastError();
}

const perceptile_kernel perceptile_exported_kernel =
    describe<ActivationBackward, launch>("activation-backward-float4", {.alignment = 16});
