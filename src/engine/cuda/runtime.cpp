#include "engine/cuda/runtime.hpp"

#include <string>

#include "engine/cuda/driver.hpp"

namespace perceptile::cuda {

DeviceScope::DeviceScope(int device) {
  check(cudaGetDevice(&previous_), "start");
  // Every thread starts on GPU 0, and since CUDA 12 going back to a device opens a context on it.
  if (previous_ != device && !has_context(previous_)) previous_ = device;
  check(cudaSetDevice(device), "start");
}

DeviceScope::~DeviceScope() { static_cast<void>(cudaSetDevice(previous_)); }

int current_device() noexcept {
  int device = 0;
  return cudaGetDevice(&device) == cudaSuccess ? device : 0;
}

bool is_capturing(cudaStream_t stream) {
  cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
  check(cudaStreamIsCapturing(stream, &status), "use the stream");
  return status != cudaStreamCaptureStatusNone;
}

Stream::Stream() {
  check(cudaStreamCreateWithFlags(&state_->home, cudaStreamNonBlocking), "create a stream");
  state_->owned.reset(state_->home);
}

Stream::Stream(cudaStream_t borrowed) { state_->home = borrowed; }

void Stream::wait() const {
  if (state_->redirected && is_capturing(*this))
    throw Error("this call waits, so a CUDA graph cannot capture it");
  check(cudaStreamSynchronize(*this), "run its kernels");
}

void Stream::keep_memory() const noexcept {
  for (Allocation& allocation : state_->memory) allocation.kept = allocation.memory.lock();
}

Graph::Graph(const Stream& stream, const std::function<void()>& enqueue) {
  const auto restore = [theirs = stream.redirection()](const Stream* lifted) { lifted->redirect(theirs); };
  const std::unique_ptr<const Stream, decltype(restore)> lifted(&stream, restore);
  stream.redirect(std::nullopt);
  check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal), "record a graph");
  cudaGraph_t recorded = nullptr;
  try {
    enqueue();
  } catch (...) {
    if (cudaStreamEndCapture(stream, &recorded) == cudaSuccess) static_cast<void>(cudaGraphDestroy(recorded));
    throw;
  }
  check(cudaStreamEndCapture(stream, &recorded), "record a graph");
  const std::unique_ptr<CUgraph_st, Destroyer<cudaGraphDestroy>> owner(recorded);
  cudaGraphExec_t graph = nullptr;
  check(cudaGraphInstantiate(&graph, recorded), "record a graph");
  graph_.reset(graph);
}

std::shared_ptr<void> Stream::allocate(std::size_t bytes) const {
  if (bytes == 0) return nullptr;
  if (state_->redirected && is_capturing(*this))
    throw Error("the first call of a size allocates, so make it once before a CUDA graph captures it");
  void* raw = nullptr;
  const cudaError_t status = cudaMalloc(&raw, bytes);
  if (status == cudaErrorMemoryAllocation) {
    static_cast<void>(cudaGetLastError());
    std::size_t free = 0;
    std::size_t total = 0;
    check(cudaMemGetInfo(&free, &total), "describe its memory");
    const auto megabytes = [](std::size_t count) {
      return std::to_string(ceil_div<std::size_t>(count, 1'000'000)) + " MB";
    };
    throw Error("the net and its data do not fit in the GPU's memory: " + megabytes(bytes) +
                " more are needed, and " + megabytes(free) + " of " + megabytes(total) + " are free");
  }
  check(status, "allocate memory");
  std::shared_ptr<void> owner(raw, Destroyer<cudaFree>{});
  check(cudaMemsetAsync(raw, 0, bytes, *this), "clear memory");
  std::erase_if(state_->memory, [](const Allocation& allocation) { return allocation.memory.expired(); });
  state_->memory.push_back({owner, nullptr});
  ++state_->allocations;
  return owner;
}

}  // namespace perceptile::cuda
