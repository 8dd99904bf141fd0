// Operands that stay in shared memory from one product to the next. They are stored as core matrices of 8 by
// 8 without a swizzle, so any size that is a multiple of 16 will do, both of a matrix's indices can be the
// summed one, and a warp stores its fragments without a bank conflict.
#pragma once

#include "tile/cluster.cuh"
#include "tile/mma.cuh"
#include "tile/wgmma.cuh"

namespace perceptile::tile {

/// With `Major::depth` a product sums along its rows, and with `Major::extent` down its columns.
template <Half T, Major Order = Major::depth>
struct Cores {
  using Element = T;
  static constexpr Major order = Order;

  std::uint32_t address;
  int rows;

  /// Where the eight elements from `col` on lie, which is a multiple of 8.
  [[nodiscard]] __device__ std::uint32_t at(int row, int col) const {
    return address + 2 * col * rows + 16 * row;
  }

  [[nodiscard]] __device__ std::uint32_t piece(int index, int depth) const {
    return Order == Major::depth ? at(index, depth) : at(depth, index);
  }
  [[nodiscard]] __device__ Cores from(int index, int depth = 0) const { return {piece(index, depth), rows}; }
  [[nodiscard]] __device__ Cores<T, Major::extent> turned() const { return {address, rows}; }

  /// wgmma's matrix descriptor (PTX ISA) of the 16 elements of depth that start at `depth`.
  [[nodiscard]] __device__ std::uint64_t descriptor(int depth) const {
    const std::uint32_t to_next_depth = Cores{0, rows}.piece(0, 8) / 16;
    const std::uint64_t to_next_index = Cores{0, rows}.piece(8, 0) / 16;
    return ((address & 0x3ffffU) / 16 + depth / 8 * to_next_depth + (to_next_depth << 16U)) | to_next_index
                                                                                                  << 32U;
  }
};

/// The first of this warp's 16 rows among its warpgroup's 64.
__device__ inline int row_in_group() { return static_cast<int>(threadIdx.x / 32 % 4 * 16); }

/// A warp's 16 rows of a left operand.
template <Half T, int Depth>
struct Operand {
  Fragment<T, Side::left> fragments[Depth / 16];

  /// The word that holds what a `Strip` has in its values `i` and `i` + 1.
  __device__ std::uint32_t& word(int i) { return fragments[i / 8].words[i / 2 % 4]; }

  __device__ void load(Cores<T> tile) {
#pragma unroll
    for (int k = 0; k < Depth; k += 16) fragments[k / 16].load(tile.from(0, k), row_in_group(), 0);
  }

  __device__ void store(Cores<T> tile) const {
#pragma unroll
    for (int k = 0; k < Depth; k += 16) {
      const std::uint32_t (&words)[4] = fragments[k / 16].words;
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
      asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(
                       tile.from(0, k).at(row_in_group() + lane() % 16, lane() / 16 * 8)),
                   "r"(words[0]), "r"(words[1]), "r"(words[2]), "r"(words[3])
                   : "memory");
#else
      for (int i = 0; i < 4; ++i) {
        const std::uint32_t core = tile.at(row_in_group() + i % 2 * 8, k + i / 2 * 8);
        asm volatile("st.shared.b32 [%0], %1;" ::"r"(core + 4 * lane()), "r"(words[i]) : "memory");
      }
#endif
    }
  }
};

/// A warpgroup adds a * b to its warps' `sums`.
template <bool Wgmma, int Cols, Half T, int Depth, Major Order>
__device__ void add_product(Strip<Cols>& sums, const Operand<T, Depth>& a, Cores<T, Order> b) {
  if constexpr (Wgmma) {
    pin(sums);
    begin_products();
#pragma unroll
    for (int k = 0; k < Depth; k += 16) wgmma<T, Order>(sums, a.fragments[k / 16].words, b.descriptor(k));
    commit_products();
    await_products(sums);
  } else {
#pragma unroll
    for (int i = 0; i < Depth / 16 * Cols; i += 16) {
      Fragment<T, Side::right> right;
      right.load(b.from(i % Cols, i / Cols * 16), 0, 0);
      mma(sums, i % Cols, a.fragments[i / Cols], right);
    }
  }
}

/// The same with `a` in shared memory, for `count` pairs of operands that lie `stride` bytes apart. A warp
/// whose rows lie past the end of `a` is not `wanted`: its sums are undefined, and wgmma reads the memory
/// there all the same.
template <bool Wgmma, int Depth, int Cols, Half T, Major OrderA, Major OrderB>
__device__ void add_products(Strip<Cols>& sums, Cores<T, OrderA> a, Cores<T, OrderB> b, int count, int stride,
                             bool wanted) {
  if constexpr (Wgmma) pin(sums);
#pragma unroll 1
  do {
    if constexpr (Wgmma) {
      begin_products();
#pragma unroll
      for (int k = 0; k < Depth; k += 16)
        wgmma<Cols, T, OrderA, OrderB>(sums, a.descriptor(k), b.descriptor(k));
      commit_products();
    } else {
#pragma unroll 1
      for (int k = 0; wanted && k < Depth; k += 16) {
        Operand<T, 16> left;
        left.fragments[0].load(a, row_in_group(), k);
        add_product<false>(sums, left, b.from(0, k));
      }
    }
    a.address += stride;
    b.address += stride;
  } while (--count > 0);
  if constexpr (Wgmma) await_products(sums);
}

/// After this and a barrier, products may read what the thread has stored.
template <bool Wgmma>
__device__ void publish_operands() {
  if constexpr (Wgmma) fence_for_copies();
}

}  // namespace perceptile::tile
