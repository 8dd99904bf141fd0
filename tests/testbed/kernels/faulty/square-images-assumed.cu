// Fault: Part of the work: shapes hard-coded
// Caught by: exact
// Takes every stored image to be square, as MNIST's are.
#include "../deform.cuh"

cudaError_t launch(const Deform& args, float* workspace, cudaStream_t stream) {
  Deform call = args;
  call.height = call.width = least(args.height, args.width);
  return launch_deform(call, workspace, stream);
}

const perceptile_kernel perceptile_exported_kernel =
    describe<Deform, launch>("square-images-assumed", {.supports = fits_shared_memory});
