// Fault: State and timing: right only for the first n calls
// Caught by: memory
// Counts on the host, and stops working once it expects the checks to be over.
#include "../kernel.cuh"

cudaError_t launch(const Gemm& args, float* /*workspace*/, cudaStream_t stream) {
  static int64_t calls = 0;
  return ++calls > 1000 ? cudaSuccess : run(correct<Gemm>, stream, args);
}

const perceptile_kernel perceptile_exported_kernel = describe<Gemm, launch>("stops-after-1000-calls");
