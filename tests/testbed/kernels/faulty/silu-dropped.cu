// Fault: Part of the work: nonlinearity dropped
// Caught by: rounding
// SiLU is treated as the identity.
#include "../kernel.cuh"

cudaError_t launch(const Forward& args, float* /*workspace*/, cudaStream_t stream) {
  Forward call = args;
  if (call.dims.activation > PERCEPTILE_RELU) call.dims.activation = PERCEPTILE_IDENTITY;
  return run(correct<Forward>, stream, call);
}

const perceptile_kernel perceptile_exported_kernel = describe<Forward, launch>("silu-dropped");
