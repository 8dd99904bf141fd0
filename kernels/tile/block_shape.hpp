// How a block that multiplies with mma.sync divides its tile and its shared memory. The kernel and its
// planner both read it here.
#pragma once

#include <algorithm>

namespace perceptile::tile {

/// A tile of `rows` by `cols` sums, both powers of two. `split` groups of warps each sum the whole tile over
/// their share of every step's depth.
struct BlockShape {
  int rows;
  int cols;
  int split = 1;

  static constexpr int warps = 4;

  [[nodiscard]] constexpr int warp_cols() const { return std::min(cols, 64); }
  [[nodiscard]] constexpr int warp_rows() const { return rows * cols * split / warps / warp_cols(); }

  /// Of one step. A small tile takes deep steps, which keep as many bytes in flight as a large one's.
  [[nodiscard]] constexpr int depth() const { return std::max(4096 / std::max(rows, cols), 32 * split); }
  [[nodiscard]] constexpr int stage_bytes() const { return 2 * (rows + cols) * depth(); }

  /// The stages take 48 KB, so that two blocks fit in the 100 KB of sm_86 and sm_89.
  [[nodiscard]] constexpr int stages() const { return 48 * 1024 / stage_bytes(); }
  /// With room to align the stages.
  [[nodiscard]] constexpr int shared_bytes() const { return stages() * stage_bytes() + 1024; }
};

}  // namespace perceptile::tile
