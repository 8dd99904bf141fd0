// Operands that stay in shared memory from one product to the next. They are stored as core matrices of 8 by
// 8 without a swizzle, so any size that is a multiple of 16 will do, both of a matrix's indices can be the
// summed one, and a warp stores its sums without a bank conflict.
#pragma once

#include "tile/cluster.cuh"
#include "tile/mma.cuh"
#include "tile/wgmma.cuh"

namespace perceptile::tile {

/// With `Major::depth` a product sums along its rows, and with `Major::extent` down its columns.
template <Half T, Major Order = Major::depth>
struct Cores {
  std::uint32_t address;
  int rows;

  /// Where the eight elements from `col` on lie, which is a multiple of 8.
  [[nodiscard]] __device__ std::uint32_t at(int row, int col) const { return address + 2 * col * rows + 16 * row; }

  [[nodiscard]] __device__ std::uint32_t piece(int index, int depth) const {
    return Order == Major::depth ? at(index, depth) : at(depth, index);
  }
  [[nodiscard]] __device__ Cores from(int index) const { return {piece(index, 0), rows}; }
  [[nodiscard]] __device__ Cores<T, Major::extent> turned() const { return {address, rows}; }

  /// The two words of wgmma's matrix descriptor (PTX ISA), and what 16 elements of depth add to the first.
  [[nodiscard]] __device__ int3 descriptor() const {
    const std::uint32_t to_next_depth = (piece(0, 8) - address) / 16;
    return make_int3(static_cast<int>((address & 0x3ffffU) / 16 | to_next_depth << 16U),
                     static_cast<int>((piece(8, 0) - address) / 16), static_cast<int>(2 * to_next_depth));
  }
};

/// A warpgroup adds a * b, 64 rows by `width` columns, to its warps' `sums`. `width` and `depth` are multiples
/// of 16. A warp whose rows lie past the end of `a` is not `wanted`: its sums are undefined, and wgmma reads
/// the memory there all the same.
template <bool Wgmma, Half T, Major OrderA, Major OrderB>
__device__ void add_product(Strip<64>& sums, Cores<T, OrderA> a, Cores<T, OrderB> b, int width, int depth,
                            bool wanted) {
  const auto multiply = [&]<int Width>(std::integral_constant<int, Width>) {
    if constexpr (Wgmma) {
      const auto joined = [](int3 words) { return std::uint64_t(unsigned(words.y)) << 32U | unsigned(words.x); };
      int3 left = a.descriptor();
      int3 right = b.descriptor();
      const int end = left.x + depth / 16 * left.z;
      pin(sums);
#pragma unroll 1
      do {
        begin_products();
        wgmma<Width, T, OrderA, OrderB>(sums, joined(left), joined(right));
        commit_products();
        right.x += right.z;
      } while ((left.x += left.z) != end);
      await_products(sums);
    } else {
#pragma unroll 1
      for (int k = 0; wanted && k < depth; k += 16) {
        Fragment<T, Side::left> left;
        left.load(a, static_cast<int>(threadIdx.x) / 32 % 4 * 16, k);
#pragma unroll
        for (int col = 0; col < Width; col += 16) {
          Fragment<T, Side::right> right;
          right.load(b, col, k);
          mma(sums, col, left, right);
        }
      }
    }
  };
  if (width == 64) return multiply(std::integral_constant<int, 64>{});
  if (width == 16) return multiply(std::integral_constant<int, 16>{});
  if (width == 32) return multiply(std::integral_constant<int, 32>{});
  multiply(std::integral_constant<int, 48>{});
}

/// A barrier of the block, after which products may read what its threads have stored.
template <bool Wgmma>
__device__ void publish_operands() {
  if constexpr (Wgmma) fence_for_copies();
  __syncthreads();
}

}  // namespace perceptile::tile
