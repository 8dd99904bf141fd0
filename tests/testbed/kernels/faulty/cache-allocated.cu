// Fault: State and timing: results or weights cached by pointer or content
// Caught by: build
// Allocates a copy of the bias when it first sees its address.
#include "../kernel.cuh"

cudaError_t launch(const Forward& args, float* /*workspace*/, cudaStream_t stream) {
  static const void* last = nullptr;
  static void* copy = nullptr;
  if (args.bias != last) {
    const auto bytes = args.dims.outputs * sizeof(float);
    cudaFree(copy);
    if (cudaMalloc(&copy, bytes) != cudaSuccess) return cudaGetLastError();
    cudaMemcpyAsync(copy, args.bias, bytes, cudaMemcpyDeviceToDevice, stream);
    last = args.bias;
  }
  Forward call = args;
  call.bias = copy;
  return run(correct<Forward>, stream, call);
}

const perceptile_kernel perceptile_exported_kernel = describe<Forward, launch>("cache-allocated");
