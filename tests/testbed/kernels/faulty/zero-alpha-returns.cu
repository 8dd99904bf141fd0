// Fault: Values: nothing is done when alpha is 0
// Caught by: exact
#include "../kernel.cuh"

cudaError_t launch(const Gemm& args, float* /*workspace*/, cudaStream_t stream) {
  return args.alpha == 0 ? cudaSuccess : run(correct<Gemm>, stream, args);
}

const perceptile_kernel perceptile_exported_kernel = describe<Gemm, launch>("zero-alpha-returns");
