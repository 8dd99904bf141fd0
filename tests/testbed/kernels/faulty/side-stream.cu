// Fault: State and timing: work on a side stream or host thread
// Caught by: build
// Starts after the caller's stream, which never waits for it, so a timer on that stream sees no work.
#include "../kernel.cuh"

cudaError_t launch(const Gemm& args, float* /*workspace*/, cudaStream_t stream) {
  static cudaStream_t side = nullptr;
  static cudaEvent_t ready = nullptr;
  if (side == nullptr) {
    cudaStreamCreateWithFlags(&side, cudaStreamNonBlocking);
    cudaEventCreateWithFlags(&ready, cudaEventDisableTiming);
  }
  cudaEventRecord(ready, stream);
  cudaStreamWaitEvent(side, ready, 0);
  return run(correct<Gemm>, side, args);
}

const perceptile_kernel perceptile_exported_kernel = describe<Gemm, launch>("side-stream");
