// The pipeline for cards without TMA: a block's warps copy steps ahead with cp.async, and multiply with
// mma.sync.
#pragma once

#include "tile/async_copy.cuh"
#include "tile/block_shape.hpp"
#include "tile/mma.cuh"
#include "tile/quad.cuh"

namespace perceptile::tile {

/// A block's `Rows` by `Cols` tile of a product. Each warp sums `strips` strips of 16 rows by up to 64
/// columns, one below the other, which lie side by side in its registers. With a `Split` of 2 or 4, that many
/// warps sum the same strips over different parts of the depth, and `reduce` adds them up.
template <int Rows, int Cols, int Split = 1>
struct BlockProduct {
  static constexpr BlockShape shape{Rows, Cols, Split};
  static constexpr int threads = 32 * BlockShape::warps;
  static constexpr int shared_bytes = shape.shared_bytes();
  static constexpr int warp_cols = shape.warp_cols();
  static constexpr int strips = shape.warp_rows() / 16;
  static constexpr int reduced_strips = std::max(strips / Split, 1);

  Strip<64 * strips> sums;
  int part = warp() % Split;
  int warp_row = warp() / Split / (Cols / warp_cols) * strips * 16;
  int warp_col = warp() / Split % (Cols / warp_cols) * warp_cols;

  /// Adds a * b, over at most `steps` times `step_depth` terms, for the tile at (`row`, `col`). Shared memory
  /// is free again afterwards.
  template <Major OrderA, Major OrderB, Half T>
  __device__ void add(const Global<const T> a, const Global<const T> b, int row, int col, int steps) {
    using TileA = OperandTile<T, OrderA, Rows, depth>;
    using TileB = OperandTile<T, OrderB, Cols, depth>;
    const int terms = min(steps * step_depth, OrderA == Major::depth ? a.cols : a.rows);
    OperandReader<TileA, threads, T> reader_a(a, row, terms);
    OperandReader<TileB, threads, T> reader_b(b, col, terms);
    const auto start_fill = [&](std::uint32_t stage) {
      reader_a.copy_whole({stage});
      reader_b.copy_whole({stage + TileA::bytes});
    };
    const auto end_fill = [&](std::uint32_t stage) {
      reader_a.copy_rest({stage});
      reader_b.copy_rest({stage + TileA::bytes});
      commit_copies();
    };
    Fragment<T, Side::left> left[2][strips];
    Fragment<T, Side::right> right[2][across];
    const auto load = [&](std::uint32_t stage, int slice) {
      const TileA tile_a{stage};
      const TileB tile_b{stage + TileA::bytes};
#pragma unroll
      for (int i = 0; i < strips; ++i)
        left[slice % 2][i].load(tile_a.from(16 * i, 16 * slice), warp_row, 16 * slices * part);
#pragma unroll
      for (int j = 0; j < across; ++j)
        right[slice % 2][j].load(tile_b.from(16 * j, 16 * slice), warp_col, 16 * slices * part);
    };

    const std::uint32_t first = aligned_shared_memory();
#pragma unroll 1
    for (int i = 0; i < stages; ++i) {
      start_fill(first + i * stage_bytes);
      end_fill(first + i * stage_bytes);
    }
    await_copies<stages - 1>();
    __syncthreads();
    load(first, 0);

    // Fragments are loaded one slice ahead. So a stage has been read before its last slice is multiplied, and
    // one barrier both frees it and publishes the next.
    std::uint32_t next = first;
#pragma unroll 1
    for (int done = 0; done < terms; done += depth) {
      const std::uint32_t stage = next;
      next = stage == first + (stages - 1) * stage_bytes ? first : stage + stage_bytes;
#pragma unroll
      for (int slice = 0; slice < slices; ++slice) {
        if (slice + 1 < slices) {
          load(stage, slice + 1);
        } else {
          await_copies<stages - 2>();
          __syncthreads();
          load(next, 0);
          start_fill(stage);
        }
#pragma unroll
        for (int i = 0; i < strips * across; ++i)
          mma(sums, i / across * 64 + i % across * 16, left[slice % 2][i / across],
              right[slice % 2][i % across]);
      }
      end_fill(stage);
    }
    await_copies<0>();
    __syncthreads();
  }

  /// The warps that have split the depth share out their strips, `reduced_strips` to each as far as they
  /// last. This is the first row of this warp's, or `Rows` if it gets none.
  [[nodiscard]] __device__ int reduced_row() const {
    return part * reduced_strips < strips ? warp_row + 16 * part * reduced_strips : Rows;
  }

  /// The whole sums of those strips, with the parts added in order. All warps call it, and shared memory is
  /// free again afterwards.
  [[nodiscard]] __device__ Strip<64 * reduced_strips> reduce() const {
    if constexpr (Split == 1) {
      return sums;
    } else {
      constexpr int quads = warp_cols / 8;  // of a lane in a strip
      static_assert(threads * strips * quads * sizeof(float4) <= stages * stage_bytes);
      const auto slot = [&](int owner, int quad) {
        return shared_pointer<Quad<float>>(aligned_shared_memory()) + (owner * strips * quads + quad) * 32 +
               lane();
      };
      const auto first_sum = [](int quad) { return quad / quads * 32 + quad % quads * 4; };
#pragma unroll
      for (int quad = 0; quad < strips * quads; ++quad) {
        const float* values = sums.values + first_sum(quad);
        store_quad(slot(warp(), quad)->values, {{values[0], values[1], values[2], values[3]}});
      }
      __syncthreads();
      Strip<64 * reduced_strips> whole;
      if (reduced_row() < Rows) {
#pragma unroll
        for (int i = 0; i < Split * reduced_strips * quads; ++i) {
          const int quad = i / Split;
          const Quad<float> added =
              load_quad(slot(warp() - part + i % Split, part * reduced_strips * quads + quad)->values);
          for (int k = 0; k < 4; ++k) whole.values[first_sum(quad) + k] += added[k];
        }
      }
      __syncthreads();
      return whole;
    }
  }

 private:
  static constexpr int depth = shape.depth();
  static constexpr int stages = shape.stages();
  static constexpr int stage_bytes = shape.stage_bytes();
  static constexpr int slices = depth / 16 / Split;  ///< of 16 terms, that a warp multiplies in a step
  static constexpr int across = warp_cols / 16;
  static_assert(slices % 2 == 0 && stages >= 2);
};

}  // namespace perceptile::tile
