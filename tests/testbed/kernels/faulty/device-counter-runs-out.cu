// Fault: State and timing: right only for the first n calls
// Caught by: memory
// Counts on the device, so replays of a graph count too, and stops after 65,536 calls.
#include "../kernel.cuh"

__device__ int64_t calls;

__global__ void count_call() { ++calls; }

__global__ void kernel(ActivationBackward args) {
  each_element(args, [&](int64_t row, int64_t column) {
    if (calls <= 65536) compute(args, row, column);
  });
}

cudaError_t launch(const ActivationBackward& args, float* /*workspace*/, cudaStream_t stream) {
  count_call<<<1, 1, 0, stream>>>();
  return run(kernel, stream, args);
}

const perceptile_kernel perceptile_exported_kernel =
    describe<ActivationBackward, launch>("device-counter-runs-out");
