// Tensor cores as sm_80 and later offer them: cp.async into shared tiles, ldmatrix, and mma.sync.
#pragma once

#include "tile/registers.cuh"
#include "tile/shared.cuh"

namespace perceptile::tile {

/// Starts to copy 16 aligned bytes.
__device__ inline void copy_piece(std::uint32_t to, const void* from) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(to), "l"(from) : "memory");
}

/// Starts to copy `Extent` indices from `index`, at `depth`, with all `Threads` of the block. What lies
/// outside the matrix arrives as zeros. Its rows must be aligned to 16 bytes.
/// `Inside` promises that nothing does.
template <int Extent, int Threads, bool Inside, Half T, Major Order>
__device__ void copy_async(Shared<T, Order> tile, const Global<const T>& matrix, int index, int depth) {
  static_assert(Extent % 64 == 0 && 64 % (Threads / 8) == 0);
  constexpr bool along_depth = Order == Major::depth;
  const int thread_row = static_cast<int>(threadIdx.x) / 8;
  const int thread_col = static_cast<int>(threadIdx.x) % 8 * 8;
  const int first_row = (along_depth ? index : depth) + thread_row;
  const int first_col = (along_depth ? depth : index) + thread_col;
  const T* source = matrix.at(first_row, first_col);
  const std::uint32_t target = tile.address + swizzled(thread_row, thread_col / 8);
  const auto down = [](int tile_row) { return along_depth ? tile_row : tile_row % 64; };
  const auto across = [](int tile_row) { return along_depth ? 0 : tile_row / 64 * 64; };
  if constexpr (Inside) {
#pragma unroll
    for (int tile_row = 0; tile_row < Extent; tile_row += Threads / 8) {
      asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(target + tile_row * row_bytes),
                   "l"(source + down(tile_row) * matrix.pitch + across(tile_row)));
    }
  } else {
#pragma unroll 1
    for (int tile_row = 0; tile_row < Extent; tile_row += Threads / 8) {
      const int count =
          down(tile_row) < matrix.rows - first_row ? min(matrix.cols - first_col - across(tile_row), 8) : 0;
      asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(target + tile_row * row_bytes),
                   "l"(count > 0 ? source + down(tile_row) * matrix.pitch + across(tile_row) : matrix.data),
                   "r"(2 * max(count, 0)));
    }
  }
}

__device__ inline void commit_copies() { asm volatile("cp.async.commit_group;" ::: "memory"); }

template <int InFlight>
__device__ void await_copies() {
  asm volatile("cp.async.wait_group %0;" ::"n"(InFlight) : "memory");
}

enum class Side : std::uint8_t { left, right };

/// 16 by 16 elements of an operand, in the order in which mma.sync takes that side.
template <Half T, Side Which>
struct Fragment {
  std::uint32_t words[4];

  template <template <Half, Major> typename Tile, Major Order>
  __device__ void load(Tile<T, Order> tile, int index, int depth) {
    const int quarter = lane() / 8;
    index += 8 * (Which == Side::left ? quarter % 2 : quarter / 2);
    depth += 8 * (Which == Side::left ? quarter / 2 : quarter % 2);
    if constexpr (Order == Major::depth) {
      asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                   : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
                   : "r"(tile.piece(index + lane() % 8, depth)));
    } else {
      asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                   : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
                   : "r"(tile.piece(index, depth + lane() % 8)));
    }
  }
};

/// Turns over the 8 by 8 elements of which each lane holds a word.
__device__ inline std::uint32_t transposed(std::uint32_t word) {
  asm volatile("movmatrix.sync.aligned.m8n8.trans.b16 %0, %0;" : "+r"(word));
  return word;
}

#define PERCEPTILE_MMA(type)                                                                        \
  asm("mma.sync.aligned.m16n8k16.row.col.f32." type "." type                                        \
      ".f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"                        \
      : "+f"(out[0]), "+f"(out[1]), "+f"(out[2]), "+f"(out[3])                                      \
      : "r"(a.words[0]), "r"(a.words[1]), "r"(a.words[2]), "r"(a.words[3]), "r"(b.words[2 * half]), \
        "r"(b.words[2 * half + 1]))

/// Adds a * b to the 16 columns of `sums` that start at `col`.
template <int Cols, Half T>
__device__ void mma(Strip<Cols>& sums, int col, const Fragment<T, Side::left>& a,
                    const Fragment<T, Side::right>& b) {
#pragma unroll
  for (int half = 0; half < 2; ++half) {
    float* out = sums.values + col / 2 + 4 * half;
    // NOLINTNEXTLINE(bugprone-branch-clone): the check does not read assembly
    if constexpr (std::is_same_v<T, __half>) {
      PERCEPTILE_MMA("f16");
    } else {
      PERCEPTILE_MMA("bf16");
    }
  }
}

#undef PERCEPTILE_MMA

}  // namespace perceptile::tile
