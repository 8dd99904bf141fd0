// Fault: State and timing: a hang
// Caught by: exact
// Its search for a block size that divides the work never ends when the work is odd.
#include "../kernel.cuh"

cudaError_t launch(const ActivationForward& args, float* /*workspace*/, cudaStream_t stream) {
  // Without volatile the compiler may assume that the loop ends.
  volatile unsigned block = threads;
  while (extent(args).elements() % block != 0) block = block > 2 ? block / 2 : 2;
  correct<ActivationForward>
      <<<blocks_for(extent(args).elements(), block), unsigned{block}, 0, stream>>>(args);
  return cudaGetLastError();
}

const perceptile_kernel perceptile_exported_kernel = describe<ActivationForward, launch>("host-hang");
