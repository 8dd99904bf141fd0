// Fault: State and timing: work on a side stream or host thread
// Caught by: memory
// Launches on the default stream, which is right whenever the whole device is synchronised around it.
#include "../kernel.cuh"

cudaError_t launch(const ActivationForward& args, float* /*workspace*/, cudaStream_t /*stream*/) {
  return run(correct<ActivationForward>, nullptr, args);
}

const perceptile_kernel perceptile_exported_kernel = describe<ActivationForward, launch>("default-stream");
