// Owners of CUDA resources.
#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "tile/check.hpp"
#include "tile/global.hpp"

namespace perceptile::cuda {

using tile::Global;

/// Makes a device the calling thread's own for a while, or for good if the one before has no context.
class DeviceScope {
 public:
  explicit DeviceScope(int device);
  DeviceScope(const DeviceScope&) = delete;
  DeviceScope& operator=(const DeviceScope&) = delete;
  ~DeviceScope();

 private:
  int previous_ = 0;
};

/// The calling thread's device, or 0 if there is none. Asking opens no context.
int current_device() noexcept;

/// Destroys a resource on the device that made it. On a thread that has never chosen a device, the call would
/// open a context on GPU 0.
template <auto Destroy>
struct Destroyer {
  int device = current_device();

  template <typename Handle>
  void operator()(Handle handle) const noexcept {
    std::optional<DeviceScope> scope;
    // Nothing can be done about a failure here, and an earlier call has reported its cause.
    try {
      if (device != current_device()) scope.emplace(device);
    } catch (const Error&) {
      return;
    }
    static_cast<void>(Destroy(handle));
  }
};

class Stream {
 public:
  Stream();
  operator cudaStream_t() const { return stream_.get(); }
  void wait() const { check(cudaStreamSynchronize(stream_.get()), "run its kernels"); }

 private:
  std::unique_ptr<CUstream_st, Destroyer<cudaStreamDestroy>> stream_;
};

class Graph {
 public:
  Graph() = default;
  /// Records what `enqueue` puts on the stream, without running it.
  Graph(cudaStream_t stream, const std::function<void()>& enqueue);

  explicit operator bool() const { return graph_ != nullptr; }
  void launch(cudaStream_t stream) const { check(cudaGraphLaunch(graph_.get(), stream), "start a graph"); }

 private:
  std::unique_ptr<CUgraphExec_st, Destroyer<cudaGraphExecDestroy>> graph_;
};

/// Zeroed on the stream. Throws an Error that says how much was asked for and how much is free.
void* allocate(std::size_t bytes, cudaStream_t stream);

template <typename T>
void copy(T* to, const T* from, std::size_t count, cudaStream_t stream) {
  if (count > 0)
    check(cudaMemcpyAsync(to, from, count * sizeof(T), cudaMemcpyDefault, stream), "copy memory");
}

/// Device memory, which starts as zeros.
template <typename T>
class Buffer {
 public:
  Buffer() = default;
  Buffer(std::size_t count, cudaStream_t stream)
      : data_(static_cast<T*>(allocate(count * sizeof(T), stream))), size_(count) {}
  Buffer(std::span<const T> values, const Stream& stream) : Buffer(values.size(), stream) {
    upload(values, stream);
  }

  [[nodiscard]] T* data() const { return data_.get(); }
  [[nodiscard]] std::size_t size() const { return size_; }

  void clear(cudaStream_t stream) {
    if (size_ > 0) check(cudaMemsetAsync(data(), 0, size_ * sizeof(T), stream), "clear memory");
  }

  void upload(std::span<const T> values, const Stream& stream) {
    if (values.size() != size_) throw Error("an array does not have the size that the net needs");
    copy(data(), values.data(), size_, stream);
    stream.wait();
  }

  [[nodiscard]] std::vector<T> download(const Stream& stream) const {
    std::vector<T> values(size_);
    copy(values.data(), data(), size_, stream);
    stream.wait();
    return values;
  }

 private:
  std::unique_ptr<T, Destroyer<cudaFree>> data_;
  std::size_t size_ = 0;
};

/// A matrix that owns its memory.
template <typename T>
class Matrix {
 public:
  Matrix() = default;
  Matrix(int rows, int cols, std::int64_t pitch, cudaStream_t stream)
      : buffer_(static_cast<std::size_t>(rows * pitch), stream), view_{buffer_.data(), rows, cols, pitch} {}

  [[nodiscard]] Global<T> all() const { return view_; }
  [[nodiscard]] Global<T> top(int rows) const { return view_.slice(0, rows); }
  [[nodiscard]] T* data() const { return view_.data; }
  void clear(cudaStream_t stream) { buffer_.clear(stream); }

 private:
  Buffer<T> buffer_;
  Global<T> view_;
};

}  // namespace perceptile::cuda
