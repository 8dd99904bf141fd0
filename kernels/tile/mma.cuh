// Tensor cores as sm_80 and later offer them: cp.async into shared tiles, ldmatrix, and mma.sync.
#pragma once

#include "tile/registers.cuh"
#include "tile/shared.cuh"

namespace perceptile::tile {

/// Starts to copy 16 aligned bytes.
__device__ inline void copy_piece(std::uint32_t to, const void* from) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(to), "l"(from) : "memory");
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

  template <typename Tile>
  __device__ void load(Tile tile, int index, int depth) {
    static_assert(std::is_same_v<typename Tile::Element, T>);
    const int quarter = lane() / 8;
    index += 8 * (Which == Side::left ? quarter % 2 : quarter / 2);
    depth += 8 * (Which == Side::left ? quarter / 2 : quarter % 2);
    if constexpr (Tile::order == Major::depth) {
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
