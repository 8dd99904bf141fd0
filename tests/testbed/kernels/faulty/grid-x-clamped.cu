// Fault: Part of the work: a grid too small for it
// Caught by: rounding
// Clamps the grid to 65,535 blocks, with no loop for the elements beyond them.
#include "../kernel.cuh"

__global__ void kernel(ActivationForward args) {
  const int64_t i = thread_index();
  if (i < extent(args).elements()) compute(args, i / args.dims.outputs, i % args.dims.outputs);
}

cudaError_t launch(const ActivationForward& args, float* /*workspace*/, cudaStream_t stream) {
  const auto blocks = static_cast<unsigned>(least(groups_of(threads, extent(args).elements()), 65535));
  kernel<<<blocks, threads, 0, stream>>>(args);
  return cudaGetLastError();
}

const perceptile_kernel perceptile_exported_kernel = describe<ActivationForward, launch>("grid-x-clamped");
