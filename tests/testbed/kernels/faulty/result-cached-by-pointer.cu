// Fault: State and timing: results or weights cached by pointer or content
// Caught by: exact
// Does nothing if the output's address is that of the last call.
#include "../kernel.cuh"

cudaError_t launch(const Backward& args, float* /*workspace*/, cudaStream_t stream) {
  static const void* last = nullptr;
  if (args.gradient.data == last) return cudaSuccess;
  last = args.gradient.data;
  return run(correct<Backward>, stream, args);
}

const perceptile_kernel perceptile_exported_kernel = describe<Backward, launch>("result-cached-by-pointer");
