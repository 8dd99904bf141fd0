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

Stream::Stream() {
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "create a stream");
  stream_.reset(stream);
}

Graph::Graph(cudaStream_t stream, const std::function<void()>& enqueue) {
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

void* allocate(std::size_t bytes, cudaStream_t stream) {
  if (bytes == 0) return nullptr;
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
  std::unique_ptr<void, Destroyer<cudaFree>> owner(raw);
  check(cudaMemsetAsync(raw, 0, bytes, stream), "clear memory");
  return owner.release();
}

}  // namespace perceptile::cuda
