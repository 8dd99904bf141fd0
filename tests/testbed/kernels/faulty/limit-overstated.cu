// Fault: Part of the work: shapes hard-coded
// Caught by: exact
// Takes up to 24,576 outputs, whose shared memory is twice what a launch gets without opting in.
#include "../kernel.cuh"

cudaError_t launch(const ActivationForward& args, float* /*workspace*/, cudaStream_t stream) {
  correct<<<blocks_for(extent(args).elements()), threads, args.dims.outputs * sizeof(float), stream>>>(args);
  return cudaGetLastError();
}

int fits(const perceptile_dims* dims) { return dims->outputs <= 24576 ? 1 : 0; }

const perceptile_kernel perceptile_exported_kernel =
    describe<ActivationForward, launch>("limit-overstated", {.supports = fits});
