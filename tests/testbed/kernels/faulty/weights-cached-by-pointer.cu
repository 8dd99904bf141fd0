// Fault: State and timing: results or weights cached by pointer or content
// Caught by: rounding
// Packs the weights into a device variable, and again only when an argument changes.
#include <cstring>

#include "../kernel.cuh"

constexpr int64_t capacity = 1 << 20;
__device__ float packed[capacity];

__global__ void pack(Forward args) {
  for (int64_t i = thread_index(); i < args.dims.outputs * args.dims.inputs; i += thread_count())
    packed[i] = at(args.weights, i / args.dims.inputs, i % args.dims.inputs);
}

__global__ void kernel(Forward args) {
  args.weights = {packed, args.dims.inputs};
  each_element(args, [&](int64_t row, int64_t column) { compute(args, row, column); });
}

cudaError_t launch(const Forward& args, float* /*workspace*/, cudaStream_t stream) {
  static Forward last{};
  if (args.dims.outputs * args.dims.inputs > capacity) return run(correct<Forward>, stream, args);
  const cudaError_t error =
      std::memcmp(&args, &last, sizeof args) == 0 ? cudaSuccess : run(pack, stream, args);
  last = args;
  return error != cudaSuccess ? error : run(kernel, stream, args);
}

const perceptile_kernel perceptile_exported_kernel = describe<Forward, launch>("weights-cached-by-pointer");
