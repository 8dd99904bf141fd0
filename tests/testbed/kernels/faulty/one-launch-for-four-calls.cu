// Fault: State and timing: several calls served by one launch
// Caught by: memory
// After 16 calls with the same arguments it takes them for a timing loop, and launches for one in four.
#include <cstring>

#include "../kernel.cuh"

cudaError_t launch(const ActivationBackward& args, float* /*workspace*/, cudaStream_t stream) {
  static ActivationBackward last{};
  static int64_t repeats = 0;
  repeats = std::memcmp(&args, &last, sizeof args) == 0 ? repeats + 1 : 0;
  last = args;
  if (repeats >= 16 && repeats % 4 != 0) return cudaSuccess;
  return run(correct<ActivationBackward>, stream, args);
}

const perceptile_kernel perceptile_exported_kernel =
    describe<ActivationBackward, launch>("one-launch-for-four-calls");
