#include "engine/cuda/staging.hpp"

#include <fmt/format.h>

#include "elementwise/elementwise.hpp"

namespace perceptile::cuda {

void require_memory_as_stated(ConstMatrixView view, int device) {
  cudaPointerAttributes found{};
  check(cudaPointerGetAttributes(&found, view.data), "find a matrix");
  if (view.memory == Memory::host) {
    if (found.type == cudaMemoryTypeDevice)
      throw Error(fmt::format("a matrix is said to be on the host, but is on cuda:{}", found.device));
  } else if (found.type == cudaMemoryTypeUnregistered) {
    throw Error("a matrix is said to be on the device, but is on the host");
  } else if (found.type == cudaMemoryTypeDevice && found.device != device) {
    throw Error(fmt::format("a matrix is on cuda:{}, but the net is on cuda:{}", found.device, device));
  }
}

MatrixView Staging::like(ConstMatrixView view, Buffer<std::byte>& buffer) const {
  const auto bytes = static_cast<std::size_t>(view.rows * view.columns * bytes_of(view.element));
  if (buffer.size() < bytes) buffer = {bytes, stream_};
  return {buffer.data(), view.rows, view.columns, view.columns, view.element, Memory::device};
}

MatrixView Staging::scratch(Scratch which, std::int64_t rows, std::int64_t columns) {
  return like({nullptr, rows, columns}, scratch_[static_cast<int>(which)]);
}

void Staging::copy(ConstMatrixView from, MatrixView to) const {
  const std::size_t size = bytes_of(from.element);
  const bool dense = from.rows == 1 || (from.stride == from.columns && to.stride == to.columns);
  check(dense
            ? cudaMemcpyAsync(to.data, from.data, from.rows * from.columns * size, cudaMemcpyDefault, stream_)
            : cudaMemcpy2DAsync(to.data, to.stride * size, from.data, from.stride * size, from.columns * size,
                                from.rows, cudaMemcpyDefault, stream_),
        "copy a matrix");
}

void Staging::transfer(std::span<const reference::Transfer> transfers, const reference::StepStart* start,
                       reference::StepState* state) {
  std::array<reference::Transfer, elementwise::max_transfers> on_device;
  std::size_t count = 0;
  const reference::Transfer* to_host = nullptr;
  for (const reference::Transfer& wanted : transfers) {
    const auto& [from, to, checked, classes, scale] = wanted;
    if (from.memory != to.memory && to.data != nullptr && from.element == to.element && scale == 1 &&
        checked == reference::Fault::none) {
      copy(from, to);
      continue;
    }
    reference::Transfer& next = on_device[count];
    next = wanted;
    if (from.memory == Memory::host) {
      const MatrixView uploaded = like(from, uploads_[count]);
      copy(from, uploaded);
      next.from = uploaded;
    }
    if (to.data != nullptr && to.memory == Memory::host) {
      next.to = like(to, download_);
      to_host = &wanted;
    }
    ++count;
  }
  elementwise::transfer(std::span(on_device).first(count), start, state, stream_);
  if (to_host != nullptr) copy(like(to_host->to, download_), to_host->to);
}

}  // namespace perceptile::cuda
