// A warp's fp32 sums, in the layout that both mma.sync and wgmma leave them in.
#pragma once

#include "tile/warp.cuh"

namespace perceptile::tile {

/// 16 rows by `Cols` columns. Of every 8 columns a lane holds two neighbours, in two rows that are 8 apart.
template <int Cols>
struct Strip {
  static_assert(Cols % 8 == 0, "tensor cores produce 8 columns at a time");
  static constexpr int size = Cols / 2;

  float values[size] = {};

  [[nodiscard]] __device__ static int row(int i) { return lane() / 4 + i / 2 % 2 * 8; }
  [[nodiscard]] __device__ static int col(int i) { return i / 4 * 8 + lane() % 4 * 2 + i % 2; }

  /// Replaces each value by `f(value, row, col)`.
  template <typename F>
  __device__ void map(F f) {
#pragma unroll
    for (int i = 0; i < size; ++i) values[i] = f(values[i], row(i), col(i));
  }

  /// Combines each row's values under `op`, then replaces each value by `f(value, its row's result)`.
  template <typename Op, typename F>
  __device__ void map_with_row(Op op, F f) {
    float result[2] = {op(values[0], values[1]), op(values[2], values[3])};
#pragma unroll
    for (int i = 4; i < size; ++i) result[i / 2 % 2] = op(result[i / 2 % 2], values[i]);
    for (float& half : result) half = reduce_lanes(half, 4, op);
#pragma unroll
    for (int i = 0; i < size; ++i) values[i] = f(values[i], result[i / 2 % 2]);
  }

  /// Combines each column's values under `op`, and calls `use(result, col)` from one lane.
  template <typename Op, typename Use>
  __device__ void reduce_columns(Op op, Use use) const {
#pragma unroll
    for (int i = 0; i < size; ++i) {
      if (i % 4 >= 2) continue;
      float result = op(values[i], values[i + 2]);
      for (int distance = 4; distance < 32; distance *= 2) {
        result = op(result, __shfl_xor_sync(whole_warp, result, distance));
      }
      if (lane() < 4) use(result, col(i));
    }
  }
};

}  // namespace perceptile::tile
