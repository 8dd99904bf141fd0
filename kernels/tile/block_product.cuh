// The pipeline for cards without TMA: four warps copy steps ahead with cp.async, and multiply with mma.sync.
#pragma once

#include "tile/mma.cuh"

namespace perceptile::tile {

/// A block's `Rows` by `Cols` tile of a product. Each warp sums `strips` strips of 64 columns, one below the
/// other, which lie side by side in its registers.
template <int Rows, int Cols>
struct BlockProduct {
  static constexpr int warps = Rows * Cols > 128 * 128 ? 8 : 4;
  static constexpr int threads = 32 * warps;
  static constexpr int stages = 3;  ///< the most that the 99 KB of sm_86 and sm_89 hold
  static constexpr int stage_bytes = (Rows + Cols) * row_bytes;
  static constexpr int shared_bytes = stages * stage_bytes + swizzle_bytes;
  static constexpr int warps_across = Cols / 64;
  static constexpr int strips = Rows / 16 / (warps / warps_across);

  Strip<64 * strips> sums;
  int warp_row = warp() / warps_across * strips * 16;
  int warp_col = warp() % warps_across * 64;

  /// Adds `steps` steps of a * b for the tile at (`row`, `col`). Shared memory is free again afterwards.
  template <Major OrderA, Major OrderB, Half T>
  __device__ void add(const Global<const T> a, const Global<const T> b, int row, int col, int steps) {
    const std::uint32_t base = aligned_shared_memory();
    const auto tile_a = [&](int step) { return Shared<T, OrderA>{base + step % stages * stage_bytes}; };
    const auto tile_b = [&](int step) { return Shared<T, OrderB>{tile_a(step).from(Rows).address}; };
    const auto fetch_a = [&](auto inside, int step) {
      if (inside || step < steps) copy_async<Rows, threads, inside>(tile_a(step), a, row, step * step_depth);
    };
    const auto fetch_b = [&](auto inside, int step) {
      if (inside || step < steps) copy_async<Cols, threads, inside>(tile_b(step), b, col, step * step_depth);
      commit_copies();
    };
    Fragment<T, Side::left> left[2][strips];
    Fragment<T, Side::right> right[2][4];
    const auto load = [&](int step, int slice) {
#pragma unroll
      for (int i = 0; i < strips; ++i) left[slice % 2][i].load(tile_a(step), warp_row + 16 * i, 16 * slice);
#pragma unroll
      for (int j = 0; j < 4; ++j) right[slice % 2][j].load(tile_b(step), warp_col + 16 * j, 16 * slice);
    };

    // Fragments are loaded one slice ahead, across the barrier too, and the copies are spread between the
    // MMAs.
    const auto multiply = [&](auto inside, int step) {
#pragma unroll
      for (int slice = 0; slice < 4; ++slice) {
        if (slice == 3) {
          await_copies<stages - 2>();
          __syncthreads();
        }
        load(slice == 3 ? step + 1 : step, (slice + 1) % 4);
        if (slice == 0) fetch_a(inside, step + stages - 1);
        if (slice == 1) fetch_b(inside, step + stages - 1);
#pragma unroll
        for (int i = 0; i < 4 * strips; ++i)
          mma(sums, 16 * i, left[slice % 2][i / 4], right[slice % 2][i % 4]);
      }
    };

#pragma unroll 1
    for (int step = 0; step < stages - 1; ++step) {
      fetch_a(std::false_type{}, step);
      fetch_b(std::false_type{}, step);
    }
    await_copies<stages - 2>();
    __syncthreads();
    load(0, 0);
    // Copies that need no bounds have a loop of their own, without a branch.
    const bool whole = row + Rows <= (OrderA == Major::depth ? a.rows : a.cols) &&
                       col + Cols <= (OrderB == Major::depth ? b.rows : b.cols);
    const int whole_steps = whole ? min((OrderA == Major::depth ? a.cols : a.rows) / step_depth, steps) : 0;
    int step = 0;
#pragma unroll 1
    for (; step + stages - 1 < whole_steps; ++step) multiply(std::true_type{}, step);
#pragma unroll 1
    for (; step < steps; ++step) multiply(std::false_type{}, step);
    __syncthreads();
  }
};

}  // namespace perceptile::tile
