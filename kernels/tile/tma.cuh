// Copies by Hopper's tensor memory accelerator. What lies outside a matrix arrives as zeros.
#pragma once

#include <cuda.h>
#include <cuda_runtime.h>

#include "tile/shared.cuh"

namespace perceptile::tile {

/// Found through the runtime, so that programs start on a machine that has no driver.
inline auto tensor_map_encoder() {
  static void* const function = [] {
    void* found = nullptr;
#if CUDART_VERSION >= 12050
    cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", &found, 12000, cudaEnableDefault);
#else
    cudaGetDriverEntryPoint("cuTensorMapEncodeTiled", &found, cudaEnableDefault);
#endif
    return found;
  }();
  return reinterpret_cast<decltype(&cuTensorMapEncodeTiled)>(function);
}

/// The blocks that want the same tile. Each copies its share into the shared memory of all.
struct Sharers {
  int count = 1;
  int rank = 0;
};

/// A matrix as TMA knows it. It must reach the kernel as a __grid_constant__ parameter.
template <Half T, Major Order>
struct Source {
  CUtensorMap map;

  /// For tiles of `extent` indices, each wanted by `sharers` blocks. Rows must be aligned to 16 bytes.
  [[nodiscard]] bool describe(const Global<const T>& matrix, int extent, int sharers = 1) {
    const cuuint64_t sizes[] = {static_cast<cuuint64_t>(matrix.cols), static_cast<cuuint64_t>(matrix.rows)};
    const cuuint64_t pitch = matrix.pitch * sizeof(T);
    const cuuint32_t box[] = {
        64, static_cast<cuuint32_t>((Order == Major::depth ? extent : step_depth) / sharers)};
    const cuuint32_t strides[] = {1, 1};
    const auto encode = tensor_map_encoder();
    return encode != nullptr &&
           encode(&map, CU_TENSOR_MAP_DATA_TYPE_UINT16, 2, const_cast<T*>(matrix.data), sizes, &pitch, box,
                  strides, CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B,
                  CU_TENSOR_MAP_L2_PROMOTION_L2_128B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE) == CUDA_SUCCESS;
  }

  [[nodiscard]] __device__ static int bytes(int extent) {
    return (Order == Major::depth ? extent : round_up(extent, 64)) * row_bytes;
  }

  __device__ void prefetch() const { asm volatile("prefetch.tensormap [%0];" ::"l"(&map) : "memory"); }

  /// Starts to copy the tile at (`index`, `depth`). `barrier` counts the bytes as they arrive.
  __device__ void copy(Shared<T, Order> tile, std::uint32_t barrier, int extent, int index, int depth,
                       Sharers sharers = {}) const {
    const int skipped = sharers.rank * (Order == Major::depth ? extent : step_depth) / 2;  // rank is 0 or 1
    const std::uint32_t target = tile.address + skipped * row_bytes;
    if constexpr (Order == Major::depth) {
      copy_box(target, barrier, depth, index + skipped, sharers);
    } else {
#pragma unroll 1
      for (int done = 0; done < extent; done += 64) {
        copy_box(target + done * row_bytes, barrier, index + done, depth + skipped, sharers);
      }
    }
  }

 private:
  __device__ void copy_box(std::uint32_t target, std::uint32_t barrier, int col, int row,
                           Sharers sharers) const {
    if (sharers.count == 1) {
      asm volatile(
          "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%2, %3}], "
          "[%4];" ::"r"(target),
          "l"(&map), "r"(col), "r"(row), "r"(barrier)
          : "memory");
    } else {
      asm volatile(
          "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster"
          " [%0], [%1, {%2, %3}], [%4], %5;" ::"r"(target),
          "l"(&map), "r"(col), "r"(row), "r"(barrier), "h"(static_cast<std::uint16_t>(0b11))
          : "memory");
    }
  }
};

}  // namespace perceptile::tile
