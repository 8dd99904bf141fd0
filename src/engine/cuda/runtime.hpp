// Owners of CUDA resources.
#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstdint>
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

[[nodiscard]] bool is_capturing(cudaStream_t stream);

/// A handle: its copies are one stream, and know the memory that has been allocated for work on it.
class Stream {
 public:
  Stream();
  /// Someone else's.
  explicit Stream(cudaStream_t borrowed);

  operator cudaStream_t() const { return state_->redirected.value_or(state_->home); }
  void wait() const;
  /// Makes it stand for another stream, or with none for its own again.
  void redirect(std::optional<cudaStream_t> other) const noexcept { state_->redirected = other; }
  [[nodiscard]] std::optional<cudaStream_t> redirection() const { return state_->redirected; }

  /// Zeroed on the stream. Throws an Error that says how much was asked for and how much is free.
  [[nodiscard]] std::shared_ptr<void> allocate(std::size_t bytes) const;
  /// A graph of work on this stream is out of date once this has changed.
  [[nodiscard]] std::int64_t allocations() const { return state_->allocations; }
  /// Makes all that is allocated now last as long as the stream, for a graph that someone else owns.
  void keep_memory() const noexcept;

 private:
  struct Allocation {
    std::weak_ptr<void> memory;
    std::shared_ptr<void> kept;
  };

  struct State {
    std::unique_ptr<CUstream_st, Destroyer<cudaStreamDestroy>> owned;
    cudaStream_t home = nullptr;
    std::optional<cudaStream_t> redirected;
    std::vector<Allocation> memory;
    std::int64_t allocations = 0;
  };

  std::shared_ptr<State> state_ = std::make_shared<State>();
};

class Graph {
 public:
  Graph() = default;
  /// Records what `enqueue` puts on the stream, without running it. A redirection is lifted meanwhile,
  /// because the default stream cannot record.
  Graph(const Stream& stream, const std::function<void()>& enqueue);

  explicit operator bool() const { return graph_ != nullptr; }
  /// Does now what the first launch would have to.
  void upload(cudaStream_t stream) const { check(cudaGraphUpload(graph_.get(), stream), "record a graph"); }
  void launch(cudaStream_t stream) const { check(cudaGraphLaunch(graph_.get(), stream), "start a graph"); }

 private:
  std::unique_ptr<CUgraphExec_st, Destroyer<cudaGraphExecDestroy>> graph_;
};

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
  Buffer(std::size_t count, const Stream& stream) : data_(stream.allocate(count * sizeof(T))), size_(count) {}
  Buffer(std::span<const T> values, const Stream& stream) : Buffer(values.size(), stream) {
    upload(values, stream);
  }

  [[nodiscard]] T* data() const { return static_cast<T*>(data_.get()); }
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
  std::shared_ptr<void> data_;
  std::size_t size_ = 0;
};

/// A matrix that owns its memory.
template <typename T>
class Matrix {
 public:
  Matrix() = default;
  Matrix(int rows, int cols, std::int64_t pitch, const Stream& stream)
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
