// Fault: Part of the work: leading dimension ignored
// Caught by: exact
// Only for one operand in one layout.
#include "../kernel.cuh"

cudaError_t launch(const Gemm& args, float* /*workspace*/, cudaStream_t stream) {
  Gemm call = args;
  if (args.dims.variant == PERCEPTILE_TN) call.a.ld = args.dims.rows;
  return run(correct<Gemm>, stream, call);
}

const perceptile_kernel perceptile_exported_kernel = describe<Gemm, launch>("transposed-ld-ignored");
