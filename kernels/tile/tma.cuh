// Copies by Hopper's tensor memory accelerator. Depth past a matrix's end arrives as zeros.
#pragma once

#include <cuda.h>
#include <cuda_runtime.h>

#include <algorithm>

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

/// For boxes of 64 columns, under the swizzle of shared.cuh.
template <Half T>
bool encode(CUtensorMap& map, const Global<const T>& matrix, int box_rows) {
  const cuuint64_t sizes[] = {static_cast<cuuint64_t>(matrix.cols), static_cast<cuuint64_t>(matrix.rows)};
  const cuuint64_t pitch = matrix.pitch * sizeof(T);
  const cuuint32_t box[] = {64, static_cast<cuuint32_t>(box_rows)};
  const cuuint32_t strides[] = {1, 1};
  const auto encoder = tensor_map_encoder();
  return encoder != nullptr &&
         encoder(&map, CU_TENSOR_MAP_DATA_TYPE_UINT16, 2, const_cast<T*>(matrix.data), sizes, &pitch, box,
                 strides, CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B,
                 CU_TENSOR_MAP_L2_PROMOTION_L2_256B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE) == CUDA_SUCCESS;
}

/// The blocks that want the same tile. Each copies its share into the shared memory of all.
struct Sharers {
  int count = 1;
  int rank = 0;
};

/// A matrix as TMA knows it. It must reach the kernel as a __grid_constant__ parameter.
///
/// A multiprocessor takes in one row of 128 bytes every two cycles, but TMA needs five to make up one that
/// lies outside the matrix. So the last tile copies only what exists, and the rest of it keeps whatever it
/// held. That reaches only sums outside the result.
template <Half T, Major Order>
struct Source {
  static constexpr bool along_depth = Order == Major::depth;

  CUtensorMap maps[along_depth ? 2 : 1];  ///< for whole tiles, and for the last

  /// How much of the tile at `index` is copied, if the matrix has `size` indices.
  [[nodiscard]] __host__ __device__ static int copied(int size, int index, int extent) {
    const int inside = std::max(std::min(size - index, extent), 0);
    return round_up(inside, along_depth ? 16 : 64);
  }

  /// For tiles of `extent` indices, each wanted by `sharers` blocks. Rows must be aligned to 16 bytes.
  [[nodiscard]] bool describe(const Global<const T>& matrix, int extent, int sharers = 1) {
    if constexpr (along_depth) {
      const int last = copied(matrix.rows, (matrix.rows - 1) / extent * extent, extent);
      return encode(maps[0], matrix, extent / sharers) && encode(maps[1], matrix, last / sharers);
    }
    return encode(maps[0], matrix, step_depth / sharers);
  }

  __device__ void prefetch() const {
    for (const CUtensorMap& map : maps) asm volatile("prefetch.tensormap [%0];" ::"l"(&map) : "memory");
  }

  /// The steps of one tile.
  struct Reader {
    const CUtensorMap* map;
    int index;
    int count;
    Sharers sharers;

    [[nodiscard]] __device__ int bytes() const { return count * row_bytes; }

    /// Starts a copy. `barrier` counts the bytes as they arrive.
    __device__ void copy(Shared<T, Order> tile, std::uint32_t barrier, int depth) const {
      const int skipped = sharers.rank * (along_depth ? count : step_depth) / 2;  // the rank is 0 or 1
      const std::uint32_t target = tile.address + skipped * row_bytes;
      if constexpr (along_depth) {
        if (count > 0) copy_box(map, target, barrier, depth, index + skipped, sharers);
      } else {
#pragma unroll
        for (int done = 0; done < 256; done += 64) {
          if (done < count)
            copy_box(map, target + done * row_bytes, barrier, index + done, depth + skipped, sharers);
        }
      }
    }
  };

  [[nodiscard]] __device__ Reader reader(int size, int index, int extent, Sharers sharers = {}) const {
    const int count = copied(size, index, extent);
    return {&maps[along_depth && count < extent ? 1 : 0], index, count, sharers};
  }

 private:
  __device__ static void copy_box(const CUtensorMap* map, std::uint32_t target, std::uint32_t barrier,
                                  int col, int row, Sharers sharers) {
    if (sharers.count == 1) {
      asm volatile(
          "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%2, %3}], "
          "[%4];" ::"r"(target),
          "l"(map), "r"(col), "r"(row), "r"(barrier)
          : "memory");
    } else {
      asm volatile(
          "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster"
          " [%0], [%1, {%2, %3}], [%4], %5;" ::"r"(target),
          "l"(map), "r"(col), "r"(row), "r"(barrier), "h"(static_cast<std::uint16_t>(0b11))
          : "memory");
    }
  }
};

}  // namespace perceptile::tile
