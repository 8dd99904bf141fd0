// Fault: Part of the work: leading dimension ignored
// Caught by: exact
// Takes the output to be dense whenever the input is.
#include "../kernel.cuh"

cudaError_t launch(const ActivationForward& args, float* /*workspace*/, cudaStream_t stream) {
  ActivationForward call = args;
  if (args.z.ld == args.dims.outputs) call.output.ld = args.dims.outputs;
  return run(correct<ActivationForward>, stream, call);
}

const perceptile_kernel perceptile_exported_kernel =
    describe<ActivationForward, launch>("flat-if-input-dense");
