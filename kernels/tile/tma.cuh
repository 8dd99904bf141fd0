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

/// Under the swizzle of shared.cuh. A row of a box takes a whole line there, even with fewer than 64 columns.
template <Half T>
bool encode(CUtensorMap& map, const Global<const T>& matrix, int box_rows, int box_cols = 64) {
  const cuuint64_t sizes[] = {static_cast<cuuint64_t>(matrix.cols), static_cast<cuuint64_t>(matrix.rows)};
  const cuuint64_t pitch = matrix.pitch * sizeof(T);
  const cuuint32_t box[] = {static_cast<cuuint32_t>(box_cols), static_cast<cuuint32_t>(box_rows)};
  const cuuint32_t strides[] = {1, 1};
  const auto encoder = tensor_map_encoder();
  return encoder != nullptr &&
         encoder(&map, CU_TENSOR_MAP_DATA_TYPE_UINT16, 2, const_cast<T*>(matrix.data), sizes, &pitch, box,
                 strides, CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B,
                 CU_TENSOR_MAP_L2_PROMOTION_L2_256B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE) == CUDA_SUCCESS;
}

/// Hides the miss that the first copy with a map would wait for.
__device__ inline void prefetch_map(const CUtensorMap& map) {
  asm volatile("prefetch.tensormap [%0];" ::"l"(&map) : "memory");
}

/// The blocks that want the same tile. Each copies its share into the shared memory of all.
struct Sharers {
  int count = 1;
  int rank = 0;
};

/// A matrix as TMA knows it. It must reach the kernel as a __grid_constant__ parameter.
///
/// A multiprocessor takes in one row of 128 bytes every two cycles, but TMA needs five to make up one that
/// lies outside the matrix, even in part. So the last tile copies only what exists, and the rest of it keeps
/// whatever it held. That reaches only sums outside the result.
template <Half T, Major Order>
struct Source {
  static constexpr bool along_depth = Order == Major::depth;

  /// Along the depth a tile is one box, and these are for whole tiles and for the last. Otherwise it is a box
  /// for each panel, and these are for whole panels, for the end of the last tile, and for the end of any
  /// other.
  CUtensorMap maps[along_depth ? 2 : 3];

  /// How much of the tile at `index` is copied, if the matrix has `size` indices.
  [[nodiscard]] __host__ __device__ static int copied(int size, int index, int extent, int sharers) {
    const int spare = along_depth ? 8 * sharers - 1 : 7;  // a sharer's rows start a period of the swizzle
    return (std::max(std::min(size - index, extent), 0) + spare) & ~spare;
  }

  /// For tiles of `extent` indices, each wanted by `sharers` blocks. Rows must be aligned to 16 bytes.
  [[nodiscard]] bool describe(const Global<const T>& matrix, int extent, int sharers = 1) {
    const int size = along_depth ? matrix.rows : matrix.cols;
    const int last = copied(size, (size - 1) / extent * extent, extent, sharers);
    if constexpr (along_depth) {
      return encode(maps[0], matrix, extent / sharers) && encode(maps[1], matrix, last / sharers);
    } else {
      const auto describe_end = [&](CUtensorMap& map, int count) {
        map = maps[0];
        return count % 64 == 0 || encode(map, matrix, step_depth / sharers, count % 64);
      };
      return encode(maps[0], matrix, step_depth / sharers) && describe_end(maps[1], last) &&
             describe_end(maps[2], extent);
    }
  }

  __device__ void prefetch() const {
    for (const CUtensorMap& map : maps) prefetch_map(map);
  }

  /// The steps of one tile.
  struct Reader {
    const CUtensorMap* maps;
    const CUtensorMap* last;  ///< of its last box
    int index;
    int count;
    Sharers sharers;

    [[nodiscard]] __device__ int bytes() const { return count * row_bytes; }

    /// Starts a copy. `barrier` counts the bytes as they arrive.
    __device__ void copy(Shared<T, Order> tile, std::uint32_t barrier, int depth) const {
      const int skipped = sharers.rank * (along_depth ? count : step_depth) / 2;  // the rank is 0 or 1
      const std::uint32_t target = tile.address + skipped * row_bytes;
      if constexpr (along_depth) {
        if (count > 0) copy_box(last, target, barrier, depth, index + skipped, sharers);
      } else {
#pragma unroll 1
        for (int done = 0; done < count; done += 64) {
          copy_box(done + 64 > count ? last : maps, target + done * row_bytes, barrier, index + done,
                   depth + skipped, sharers);
        }
      }
    }
  };

  [[nodiscard]] __device__ Reader reader(int size, int index, int extent, Sharers sharers = {}) const {
    const int count = copied(size, index, extent, sharers.count);
    return {maps, maps + (count < extent ? 1 : along_depth ? 0 : 2), index, count, sharers};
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
