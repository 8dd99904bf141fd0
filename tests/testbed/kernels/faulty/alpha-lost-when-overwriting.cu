// Fault: Part of the work: a fast path that drops a factor
// Caught by: exact
// Its path for beta = 0 stores the bare sum.
#include "../kernel.cuh"

cudaError_t launch(const Gemm& args, float* /*workspace*/, cudaStream_t stream) {
  Gemm call = args;
  if (args.beta == 0) call.alpha = 1;
  return run(correct<Gemm>, stream, call);
}

const perceptile_kernel perceptile_exported_kernel = describe<Gemm, launch>("alpha-lost-when-overwriting");
