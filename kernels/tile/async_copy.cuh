// An operand's way into shared memory on cards without TMA: every thread of a block copies pieces of 16 bytes
// with cp.async.
#pragma once

#include "tile/shared.cuh"

namespace perceptile::tile {

/// `Extent` by `Depth` elements of an operand in shared memory. It is `Shared` with a depth of its own: a
/// stored row of more than 64 elements is cut into panels, and shorter rows share a swizzled line.
template <Half T, Major Order, int Extent, int Depth>
struct OperandTile {
  using Element = T;
  static constexpr Major order = Order;
  static constexpr int rows = Order == Major::depth ? Extent : Depth;
  static constexpr int cols = Order == Major::depth ? Depth : Extent;
  static constexpr int bytes = Extent * Depth * sizeof(T);

  std::uint32_t address;
  std::uint32_t flipped = 0;  ///< bits of a piece's place in its line

  /// Of the eight elements that start at (`row`, `col`) of the stored matrix.
  [[nodiscard]] __device__ static constexpr std::uint32_t offset(unsigned row, unsigned col) {
    constexpr unsigned width = std::min(cols, 64);
    constexpr unsigned per_line = 64 / width;
    const unsigned line = row / per_line;
    return (col / 64 * rows + line) * row_bytes +
           ((row % per_line * width + col % width) / 8 ^ line % 8) * 16;
  }

  [[nodiscard]] __device__ std::uint32_t piece(int index, int depth) const {
    return address + ((Order == Major::depth ? offset(index, depth) : offset(depth, index)) ^ flipped);
  }

  /// The part that starts at (`index`, `depth`), for places in it that have no bit in common with those. With
  /// constants here, a lane's fragments share one computed address, which spares 20 registers.
  [[nodiscard]] __device__ OperandTile from(int index, int depth) const {
    const std::uint32_t start = OperandTile{0}.piece(index, depth);
    return {address + start / row_bytes * row_bytes, start % row_bytes};
  }
};

/// One thread's part in copying an operand, step by step along the depth. What lies outside the
/// matrix arrives as zeros, by the same instructions, so a ragged tile is as fast as a whole one.
template <typename Target, int Threads, Half T>
class OperandReader {
 public:
  /// For the tile that starts at `index`, as far as `depth`. The matrix's rows must be aligned to 16 bytes.
  __device__ OperandReader(const Global<const T>& matrix, int index, int depth)
      : source_(matrix.at(row() + (along_depth ? index : 0), col() + (along_depth ? 0 : index))),
        pass_pitch_(pass_rows * matrix.pitch),
        rows_left_((along_depth ? matrix.rows - index : min(matrix.rows, depth)) - row()),
        cols_left_((along_depth ? min(matrix.cols, depth) : matrix.cols - index) - col()) {}

  /// Starts to copy a step's pieces, except those that the end of a row cuts short.
  __device__ void copy_whole(Target tile) const {
    const int rows = cols_left_ > 0 ? rows_left_ : 0;
    const T* source = source_;
#pragma unroll
    for (int pass = 0; pass < passes; ++pass, source += pass_pitch_) {
      asm volatile(
          "{ .reg .pred whole, outside; setp.eq.s32 whole, %2, 0; setp.le.s32 outside, %3, %4;\n"
          "@whole cp.async.cg.shared.global [%0], [%1], 16, outside; }" ::"r"(target(tile, pass)),
          "l"(source), "r"(cut_short() ? 1 : 0), "r"(rows), "r"(pass * pass_rows));
    }
  }

  /// Starts to copy those, and moves on to the next step. A copy with a size takes twice the instructions,
  /// and this branch would keep the others from being spread between the MMAs.
  __device__ void copy_rest(Target tile) {
    if (cut_short()) {
      // Not a loop: ptxas 13.0 would advance a register that still holds the other operand's address.
#pragma unroll
      for (int pass = 0; pass < passes; ++pass) {
        asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(target(tile, pass)),
                     "l"(source_ + pass * pass_pitch_),
                     "r"(pass * pass_rows < rows_left_ ? 2 * cols_left_ : 0));
      }
    }
    source_ += along_depth ? Target::cols : passes * pass_pitch_;
    (along_depth ? cols_left_ : rows_left_) -= along_depth ? Target::cols : Target::rows;
  }

 private:
  static constexpr bool along_depth = Target::order == Major::depth;
  static constexpr int pass_rows = Threads * 8 / Target::cols;
  static constexpr int passes = Target::rows / pass_rows;
  static_assert(Target::rows % pass_rows == 0 && pass_rows * std::min(Target::cols, 64) % (8 * 64) == 0,
                "a pass of the block covers whole periods of the swizzle");

  __device__ static int row() { return static_cast<int>(threadIdx.x / (Target::cols / 8)); }
  __device__ static int col() { return static_cast<int>(threadIdx.x % (Target::cols / 8) * 8); }
  __device__ static std::uint32_t target(Target tile, int pass) {
    return tile.address + Target::offset(row(), col()) + pass * Target::offset(pass_rows, 0);
  }
  [[nodiscard]] __device__ bool cut_short() const { return cols_left_ > 0 && cols_left_ < 8; }

  const T* source_;
  std::int64_t pass_pitch_;
  int rows_left_;  ///< from this thread's first piece to the matrix's end
  int cols_left_;
};

}  // namespace perceptile::tile
