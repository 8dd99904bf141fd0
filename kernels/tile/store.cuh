// The short way out for sums that are only rounded: stmatrix, then TMA, which finishes while the warp moves
// on.
#pragma once

#include "tile/cluster.cuh"
#include "tile/quad.cuh"
#include "tile/registers.cuh"
#include "tile/tma.cuh"

namespace perceptile::tile {

/// A matrix as TMA knows it. It must reach the kernel as a __grid_constant__ parameter.
template <Half T>
struct Sink {
  CUtensorMap maps[2];  ///< for a whole chunk of 64 columns, and for a shorter one at a tile's end
  int whole_chunks;

  /// For tiles of `cols` columns. Rows must be aligned to 16 bytes.
  [[nodiscard]] bool describe(const Global<T>& matrix, int cols) {
    whole_chunks = cols / 64;
    return encode<T>(maps[0], matrix, 16) && encode<T>(maps[1], matrix, 16, (cols - 1) % 64 + 1);
  }

  __device__ void prefetch() const {
    for (const CUtensorMap& map : maps) prefetch_map(map);
  }

  /// Stores `chunks` times 64 columns at (`row`, `col`), as far as the tile and the matrix reach. `staging`
  /// is 4 KB of this warp's.
  template <int Cols>
  __device__ void store(const Strip<Cols>& sums, int row, int col, int chunks, std::uint32_t staging) const {
#pragma unroll
    for (int chunk = 0; chunk < Cols / 64; ++chunk) {
      if (chunk == chunks) break;
      const std::uint32_t half = staging + chunk % 2 * 16 * row_bytes;
      if (chunk == 0) finish();
      if (chunk >= 2) asm volatile("cp.async.bulk.wait_group.read 1;" ::: "memory");
      __syncwarp();
#pragma unroll
      for (int piece = 0; piece < 8; piece += 2) {
        const float* v = sums.values + 32 * chunk + 4 * piece;
        const uint2 left = to_bits<T>({{v[0], v[1], v[2], v[3]}});
        const uint2 right = to_bits<T>({{v[4], v[5], v[6], v[7]}});
        asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(
                         half + swizzled(lane() % 16, piece + lane() / 16)),
                     "r"(left.x), "r"(left.y), "r"(right.x), "r"(right.y)
                     : "memory");
      }
      fence_for_copies();
      __syncwarp();
      if (lane() != 0) continue;
      asm volatile(
          "cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%0, {%1, %2}], "
          "[%3];\n\tcp.async.bulk.commit_group;" ::"l"(&maps[chunk < whole_chunks ? 0 : 1]),
          "r"(col + 64 * chunk), "r"(row), "r"(half)
          : "memory");
    }
  }

  /// The staging must outlive the copies that read it, so a warp calls this before it leaves.
  __device__ static void finish() { asm volatile("cp.async.bulk.wait_group.read 0;" ::: "memory"); }
};

}  // namespace perceptile::tile
