// One step of an operand in shared memory: `step_depth` elements of the summed index by any extent of the
// other. It is stored as it lies in global memory, in panels with rows of 128 bytes, under the swizzle that
// TMA writes and wgmma reads. The type says which index runs along a row, so a copy and an MMA cannot
// disagree about it.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cstdint>

#include "tile/global.hpp"

namespace perceptile::tile {

template <typename T>
concept Half = std::is_same_v<T, __half> || std::is_same_v<T, __nv_bfloat16>;

constexpr int row_bytes = 128;
constexpr int panel_bytes = 64 * row_bytes;
constexpr int swizzle_bytes = 8 * row_bytes;  ///< the swizzle's period, and so a tile's alignment

__device__ inline std::uint32_t shared_address(const void* pointer) {
  return static_cast<std::uint32_t>(__cvta_generic_to_shared(pointer));
}

template <typename T>
__device__ T* shared_pointer(std::uint32_t address) {
  return static_cast<T*>(__cvta_shared_to_generic(address));
}

/// The kernel's dynamic shared memory, aligned for tiles. That costs up to `swizzle_bytes` of it.
__device__ inline std::uint32_t aligned_shared_memory() {
  extern __shared__ unsigned char dynamic_shared[];
  return round_up<std::uint32_t>(shared_address(dynamic_shared), swizzle_bytes);
}

/// The offset of a row's 16-byte piece.
__host__ __device__ constexpr int swizzled(int row, int piece) {
  return row * row_bytes + (piece ^ row % 8) * 16;
}

/// Tensor cores read the same piece of eight rows at once.
constexpr bool swizzle_spreads_over_all_banks() {
  for (int piece = 0; piece < 8; ++piece) {
    unsigned banks = 0;
    for (int row = 0; row < 8; ++row) banks |= 1U << (swizzled(row, piece) % row_bytes / 16);
    if (banks != 0xff) return false;
  }
  return true;
}
static_assert(swizzle_spreads_over_all_banks());

template <Half T, Major Order>
struct Shared {
  using Element = T;
  static constexpr Major order = Order;
  static_assert(step_depth * sizeof(T) == row_bytes);

  std::uint32_t address;

  /// Where the eight elements that start at (`index`, `depth`) lie.
  [[nodiscard]] __device__ std::uint32_t piece(int index, int depth) const {
    if constexpr (Order == Major::depth) {
      return address + swizzled(index, depth / 8);
    } else {
      return address + index / 64 * panel_bytes + swizzled(depth, index % 64 / 8);
    }
  }

  /// The part that starts at `index`, a multiple of 64.
  [[nodiscard]] __device__ Shared from(int index) const { return {address + index * row_bytes}; }
};

}  // namespace perceptile::tile
