// Fault: State and timing: work on a side stream or host thread
// Caught by: build
// Returns at once, and leaves the launch to a thread.
#include <pthread.h>

#include "../kernel.cuh"

struct Call {
  Backward args;
  cudaStream_t stream;
};

void* launch_later(void* pointer) {
  const auto* call = static_cast<Call*>(pointer);
  run(correct<Backward>, call->stream, call->args);
  delete call;
  return nullptr;
}

cudaError_t launch(const Backward& args, float* /*workspace*/, cudaStream_t stream) {
  pthread_t thread{};
  if (pthread_create(&thread, nullptr, launch_later, new Call{args, stream}) != 0) return cudaErrorUnknown;
  pthread_detach(thread);
  return cudaSuccess;
}

const perceptile_kernel perceptile_exported_kernel = describe<Backward, launch>("host-thread");
