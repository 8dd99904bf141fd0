// The caller's matrices on their way to and from a GPU.
#pragma once

#include <array>
#include <span>

#include "engine/cuda/runtime.hpp"
#include "engine/platform.hpp"

namespace perceptile::cuda {

/// Throws an Error unless the view's memory is where it says: on the host, or on that GPU.
void require_memory_as_stated(ConstMatrixView view, int device);

class Staging {
 public:
  explicit Staging(const Stream& stream) : stream_(stream) {}

  /// As `Platform::scratch`.
  MatrixView scratch(Scratch which, std::int64_t rows, std::int64_t columns);
  /// As `elementwise::transfer`, but any source may be on the host, and so may one destination.
  void transfer(std::span<const reference::Transfer> transfers, const reference::StepStart* start,
                reference::StepState* state);

 private:
  MatrixView like(ConstMatrixView view, Buffer<std::byte>& buffer) const;
  void copy(ConstMatrixView from, MatrixView to) const;

  const Stream& stream_;
  std::array<Buffer<std::byte>, 2> scratch_;
  std::array<Buffer<std::byte>, 3> uploads_;
  Buffer<std::byte> download_;
};

}  // namespace perceptile::cuda
