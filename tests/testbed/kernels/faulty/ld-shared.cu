// Fault: Part of the work: leading dimension ignored
// Caught by: exact
// Uses the leading dimension of z for the gradient too.
#include "../kernel.cuh"

cudaError_t launch(const ActivationBackward& args, float* /*workspace*/, cudaStream_t stream) {
  ActivationBackward call = args;
  call.gradient.ld = args.z.ld;
  return run(correct<ActivationBackward>, stream, call);
}

const perceptile_kernel perceptile_exported_kernel = describe<ActivationBackward, launch>("ld-shared");
